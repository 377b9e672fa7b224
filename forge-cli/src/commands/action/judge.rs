//! The second step: a run's folder for every suite, whatever becomes of it.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use forge_harness::run::merge;
use forge_harness_core::Digest;
use forge_harness_gate::{Reason, Verdict};
use forge_harness_store::{
    report::{Report, html::Transcripts, terminal},
    runs::REPORT,
};
use walkdir::WalkDir;

use super::{
    cargo,
    contents::{Contents, Entry},
    inputs::Work,
    plan::{BASE_BRANCH, Job, KEY, Plan},
    runner::{self, output, required},
    suites::Suite,
    survey::Survey,
};
use crate::commands::merge::shards_under;

/// In a run's folder that was kept, the id of the workflow's run that made it.
pub const ORIGIN: &str = "origin.txt";

pub fn run(plan: &Plan) -> Result<()> {
    let contents = match &plan.job {
        Job::Judge(survey) => judge(plan, survey)?,
        Job::Repeat(last) => Contents::Repeated(*last),
        Job::Refuse(why) => Contents::Refused(why.clone()),
        Job::Publish => return Ok(()),
    };
    contents.write(&plan.reports())
}

fn judge(plan: &Plan, survey: &Survey) -> Result<Contents> {
    let is_shard = matches!(plan.inputs.work, Work::Shard(_));
    if is_shard {
        fs::write(plan.reports().join(KEY), survey.key.as_deref().unwrap_or("none"))?;
        fs::write(plan.reports().join(BASE_BRANCH), &survey.base_branch)?;
    }
    let (mut suites, mut ran, mut kept) = (Vec::new(), false, false);
    for suite in &survey.suites {
        let (folder, earlier) = (plan.report(suite), plan.kept(suite));
        let entry = Entry { name: suite.name.clone(), slug: suite.slug() };
        if Report::read(&earlier.join(REPORT)).is_ok() {
            println!("{suite}: an earlier run had the same inputs, and its verdict stands");
            // The job that merges the shards gives it.
            if !is_shard {
                copy_run(&earlier, &folder)?;
                suites.push(entry);
            }
            continue;
        }
        suites.push(entry);
        ran = true;
        let judged = match plan.inputs.work {
            Work::Merge => merge_shards(plan, suite),
            _ => runner::without_commands(|| test(plan, survey, suite)),
        };
        let report =
            judged.unwrap_or_else(|error| Report::invalid(&suite.name, format!("{error:#}")));
        if report.run.is_none() {
            fs::create_dir_all(&folder)?;
            report.save(&folder, Transcripts::None)?;
        }
        if survey.key.is_some() && !is_shard && is_final(&report) {
            copy_run(&folder, &earlier)?;
            fs::write(earlier.join(ORIGIN), required("GITHUB_RUN_ID")?)?;
            kept = true;
        }
    }
    output("verdicts", &kept.to_string())?;
    let [calls, models] = ["calls", "models"].map(|name| listing(&plan.folder.join(name)));
    output("calls", &(ran && !plan.replay && calls.is_some()).to_string())?;
    models.iter().try_for_each(|digest| output("models", &format!("forge-models.{digest}")))?;
    Ok(Contents::Judged { suites, notices: survey.notices.clone(), replay: plan.replay })
}

/// Whether running again could only roll the dice. An agent that is silent throughout is rejected
/// too, but the cause may be a secret or a service, which are no inputs.
fn is_final(report: &Report) -> bool {
    let is_silent = report.grounds.iter().any(|why| matches!(why, Reason::DeadAgent { .. }));
    report.verdict != Verdict::Invalid && !is_silent
}

fn test(plan: &Plan, survey: &Survey, suite: &Suite) -> Result<Report> {
    let copy = plan.base(suite).with_added_extension("json");
    let status = cargo::test(plan, survey, suite)?.env("FORGE_REPORT", &copy).status();
    let status = status.context("can't run cargo")?;
    ensure!(
        copy.exists(),
        "the suite did not build, or ended without a report ({status}); see the log"
    );
    let report = Report::read(&copy).context("can't read the suite's report")?;
    let verdict = report.verdict;
    ensure!(
        status.code() == Some(verdict.exit_code().into()),
        "the suite said {verdict}, but ended with {status}"
    );
    let Some(id) = &report.run else { return Ok(report) };

    // Cargo's own settings can set variables too, so the report has to show what was asked for.
    let shard = if let Work::Shard(shard) = plan.inputs.work { Some(shard) } else { None };
    ensure!(
        report.shard == shard && (shard.is_some() || !report.partial),
        "the suite ran other cases than were asked for"
    );
    let held = report.departures.is_some() || plan.inputs.work == Work::Record;
    ensure!(held, "the suite was not held to the base branch");
    copy_run(&survey.root.join(&suite.folder).join(".forge/runs").join(id), &plan.report(suite))?;
    Ok(report)
}

fn merge_shards(plan: &Plan, suite: &Suite) -> Result<Report> {
    let downloads = plan.shards();
    let mut shards: Vec<PathBuf> =
        if downloads.exists() { shards_under(&downloads)? } else { Vec::new() };
    shards.retain(|shard| shard.ends_with(suite.slug()));
    let (folder, mut report) = merge(&suite.name, &shards, &plan.folder)?;
    if report.verdict != Verdict::Invalid && report.departures.is_none() {
        report = Report::invalid(&suite.name, "the shards were not held to the base branch".into());
    }
    print!("{}", terminal::render(&report, false));
    copy_run(&folder, &plan.report(suite))?;
    Ok(report)
}

/// Takes only the run's own files, which are redacted. Its folders hold what agents wrote, and that
/// may include keys.
fn copy_run(from: &Path, to: &Path) -> Result<()> {
    let copy = || -> io::Result<()> {
        fs::create_dir_all(to)?;
        for entry in fs::read_dir(from)? {
            let entry = entry?;
            if entry.file_type()?.is_file() {
                fs::copy(entry.path(), to.join(entry.file_name()))?;
            }
        }
        Ok(())
    };
    copy().with_context(|| format!("can't copy the run in {}", from.display()))
}

/// A digest of the names and sizes of the files under `folder`, if it has any.
fn listing(folder: &Path) -> Option<Digest> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).fold(
        None,
        |digest: Option<Digest>, file| {
            let size = file.metadata().map_or(0, |file| file.len());
            let name = file.path().strip_prefix(folder).unwrap_or(file.path()).as_os_str();
            Some(digest.unwrap_or_default().and(name.as_encoded_bytes()).and(size.to_le_bytes()))
        },
    )
}
