//! The step `publish`, which gives one verdict for all suites in the summary, the comment and the exit code.

use std::{cmp::Reverse, fs, path::Path};

use anyhow::Result;
use forge_harness_gate::Verdict;
use forge_harness_store::{
    escape,
    report::Report,
    run::RunFolder,
    view::{
        github,
        markdown::{self, code, prose},
    },
};

use super::{
    api::{LastRun, put_comment},
    folder::{ArtifactIndex, IndexedSuite, ORIGIN},
    inputs::JobMode,
    plan::JobPlan,
    runner::{self, output, required, variable},
};
use crate::exit::Exit;

/// GitHub limits a comment to 65,536 characters.
const MAX_BYTES: usize = 64_000;
/// How much of a comment the changes to the bar may take.
const CHANGE_BYTES: usize = 7_000;

pub fn run(plan: &JobPlan) -> Result<Exit> {
    let (mode, artifact) = (plan.inputs.mode, plan.folder.artifact());
    let (mut changes, mut reports) = (Vec::new(), Vec::new());
    match ArtifactIndex::read(&artifact) {
        Ok(ArtifactIndex::Judged { suites, notices, replay }) => {
            changes.extend(notices.iter().map(|notice| prose(&escape::clip(notice, 600))));
            for suite in &suites {
                let mut report = read(&artifact, suite, replay);
                for departure in report.departures.take().into_iter().flatten() {
                    let departure = prose(&escape::clip(&departure.to_string(), 400));
                    changes.push(format!("{}: {departure}", code(&suite.name)));
                }
                reports.push(report);
            }
        }
        Ok(ArtifactIndex::Refused(why)) => reports.push(Report::invalid(&plan.inputs.name, why)),
        Ok(ArtifactIndex::Repeated(last)) => return repeat(last, mode),
        Err(error) if mode == JobMode::Publish => return withdraw_comment(plan, &error),
        Err(error) => return Err(error.context("can't read what was judged")),
    }
    reports.sort_by_key(|report| Reverse(severity(report.verdict)));
    let verdict = reports.first().map_or(Verdict::Hold, |report| report.verdict);
    if let JobMode::Shard(_) = mode {
        output("verdict", "shard")?;
        // The job that merges the shards can't tell why a shard left no run.
        let invalid = reports.iter().filter(|report| report.run.is_none());
        invalid.for_each(|report| print!("{}", github::annotations(report)));
        return Ok(Exit::Judged(verdict));
    }
    output("verdict", &verdict.to_string())?;
    println!("verdict: {verdict}");
    if mode == JobMode::Publish {
        let link = format!("[Download the full report]({}#artifacts)\n", this_run()?);
        leave_comment(plan, &render(&changes, &reports, &link));
        return Ok(Exit::Done);
    }
    reports.iter().for_each(|report| print!("{}", github::annotations(report)));
    let link = variable("ARTIFACT_URL").map(|url| format!("[Download the full report]({url})\n"));
    let text = render(&changes, &reports, &link.unwrap_or_default());
    runner::append("GITHUB_STEP_SUMMARY", &text)?;
    leave_comment(plan, &text);
    Ok(Exit::Judged(verdict))
}

/// Repeats an earlier workflow run's result, and leaves its comment as it is.
fn repeat(LastRun { id, passed }: LastRun, mode: JobMode) -> Result<Exit> {
    output("verdict", "unchanged")?;
    let text = format!(
        "Only the title or description was edited, so nothing ran. [The last run]({}) {}.\n",
        runner::run_url(id)?,
        if passed { "passed" } else { "failed" },
    );
    print!("{text}");
    runner::append("GITHUB_STEP_SUMMARY", &text)?;
    Ok(if passed || mode == JobMode::Publish { Exit::Done } else { Exit::Judged(Verdict::Reject) })
}

/// Without an artifact the verdict is unknown here, and an older commit's must not stay on show.
fn withdraw_comment(plan: &JobPlan, error: &anyhow::Error) -> Result<Exit> {
    println!("the artifact can't be read: {}", escape::line(&format!("{error:#}")));
    let (name, run) = (code(&plan.inputs.name), this_run()?);
    leave_comment(plan, &format!("No report was uploaded for {name}. See [the run]({run}).\n"));
    Ok(Exit::Done)
}

fn this_run() -> Result<String> {
    runner::run_url(required("GITHUB_RUN_ID")?)
}

fn leave_comment(plan: &JobPlan, text: &str) {
    if let Some(number) = plan.pull_request.filter(|_| plan.inputs.comment)
        && let Err(error) = put_comment(number, &plan.inputs.name, text)
    {
        // As with a fork's token, which may only read. The summary says the same.
        runner::log_refusal("no comment was left", &error, "pull-requests: write");
    }
}

/// The most severe verdict is the job's, so a promotion never hides another suite's failure.
fn severity(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Hold => 0,
        Verdict::Promote => 1,
        Verdict::Invalid => 2,
        Verdict::Reject => 3,
    }
}

/// Reads a suite's report, and adapts it to a reader of the pull request.
fn read(artifact: &Path, suite: &IndexedSuite, replay: bool) -> Report {
    let folder = RunFolder::at(artifact.join(&suite.slug));
    let mut report = folder.read_report().unwrap_or_else(|error| {
        Report::invalid(&suite.name, format!("it left no report: {error}"))
    });
    // These steps name paths on the runner, which is gone when somebody reads them.
    report.next.retain(|step| !["report", "output", "pending", "resume"].contains(&&*step.label));
    for step in report.next.iter_mut().filter(|step| step.label == "accept") {
        step.text = format!("forge-harness accept <the downloaded artifact>/{}", suite.slug);
    }
    if let Ok(run) = fs::read_to_string(folder.path().join(ORIGIN)) {
        report.notes.insert(
            0,
            format!("nothing ran: this is the verdict of run {run}, which had the same inputs"),
        );
    }
    if replay {
        let note = "this pull request gets no keys, so no model was called";
        report.notes.insert(0, note.into());
    }
    report
}

/// The text of the summary and the comment. `reports` has the most severe verdict first.
fn render(changes: &[String], reports: &[Report], link: &str) -> String {
    let mut bar = String::new();
    if !changes.is_empty() {
        bar.push_str("> [!IMPORTANT]\n> **This change moves the bar.** Review that it:\n");
        for (shown, change) in changes.iter().enumerate() {
            if bar.len() + change.len() > CHANGE_BYTES {
                bar += &format!(
                    "> - makes **{} more** such changes, listed in `report.json`\n",
                    changes.len() - shown
                );
                break;
            }
            bar += &format!("> - {change}\n");
        }
        bar.push('\n');
    }
    let mut text = String::new();
    for (shown, report) in reports.iter().enumerate() {
        let (brief, whole) = (markdown::verdict(report), markdown::render(report));
        let room = MAX_BYTES.saturating_sub(text.len() + bar.len() + link.len());
        if brief.len() > room {
            text +=
                &format!("**{} more** suites are in the full report.\n\n", reports.len() - shown);
            break;
        }
        let rest = whole.strip_prefix(&brief).filter(|_| whole.len() < room).unwrap_or_default();
        // The changes to the bar go right under the first verdict.
        text.extend([&brief, &std::mem::take(&mut bar), rest, "\n"]);
    }
    text + link
}
