//! The step `judge`, which runs or merges the suites.

use std::{fs, io, path::Path};

use anyhow::{Context, Result, ensure};
use forge_harness_core::Digest;
use forge_harness_gate::{Reason, Verdict};
use forge_harness_store::{
    report::Report,
    run::{RunFolder, RunStore},
    shards::merge,
    view::{html::Transcripts, terminal},
};
use walkdir::WalkDir;

use super::{
    bar::Bar,
    folder::{ArtifactIndex, BASE_BRANCH, IndexedSuite, KEY, ORIGIN},
    inputs::JobMode,
    plan::{JobKind, JobPlan},
    runner::{self, output, required},
    scope::JobScope,
    suite::run_command,
};
use crate::driver::CommittedSuite;

/// Leaves a run's folder for every suite, even for one that fails to build.
pub fn run(plan: &JobPlan) -> Result<()> {
    let index = match &plan.job {
        JobKind::Judge(scope) => judge(plan, scope)?,
        JobKind::Repeat(last) => ArtifactIndex::Repeated(*last),
        JobKind::Refuse(why) => ArtifactIndex::Refused(why.clone()),
        JobKind::Publish => return Ok(()),
    };
    index.write(&plan.folder.artifact())
}

fn judge(plan: &JobPlan, scope: &JobScope) -> Result<ArtifactIndex> {
    let is_shard = matches!(plan.inputs.mode, JobMode::Shard(_));
    if is_shard {
        fs::write(plan.folder.artifact().join(KEY), scope.key.as_deref().unwrap_or("none"))?;
        fs::write(plan.folder.artifact().join(BASE_BRANCH), &scope.base_branch)?;
    }
    let (mut suites, mut ran, mut kept) = (Vec::new(), false, false);
    for suite in &scope.suites {
        let (folder, earlier) = (plan.folder.uploaded(suite), plan.folder.kept(suite));
        let entry = IndexedSuite { name: suite.name.clone(), slug: suite.slug() };
        if earlier.read_report().is_ok() {
            println!("{suite}: an earlier run had the same inputs, and its verdict stands");
            // Of a sharded run, the job that merges the shards reports the kept verdict.
            if !is_shard {
                copy_run(&earlier, &folder)?;
                suites.push(entry);
            }
            continue;
        }
        suites.push(entry);
        ran = true;
        let judged = match plan.inputs.mode {
            JobMode::Merge => merge_shards(plan, suite),
            _ => runner::without_commands(|| test(plan, scope, suite)),
        };
        let report =
            judged.unwrap_or_else(|error| Report::invalid(&suite.name, format!("{error:#}")));
        if report.run.is_none() {
            fs::create_dir_all(folder.path())?;
            folder.save_report(&report, Transcripts::None)?;
        }
        if scope.key.is_some() && !is_shard && is_reusable(&report) {
            copy_run(&folder, &earlier)?;
            fs::write(earlier.path().join(ORIGIN), required("GITHUB_RUN_ID")?)?;
            kept = true;
        }
    }
    output("verdicts", &kept.to_string())?;
    let [calls, models, recordings] =
        ["calls", "models", "recordings"].map(|name| digest_of_listing(&plan.folder.0.join(name)));
    output("recordings", &(ran && scope.is_merged && recordings.is_some()).to_string())?;
    output("calls", &(ran && !plan.replay && calls.is_some()).to_string())?;
    models.iter().try_for_each(|digest| output("models", &format!("forge-models.{digest}")))?;
    Ok(ArtifactIndex::Judged { suites, notices: scope.notices.clone(), replay: plan.replay })
}

/// Whether a verdict may be reused, because a second run could differ only by chance. The cause of an
/// agent that never answers may be a secret or a service, which the key of the inputs leaves out.
fn is_reusable(report: &Report) -> bool {
    let is_silent = report.grounds.iter().any(|why| matches!(why, Reason::DeadAgent { .. }));
    report.verdict != Verdict::Invalid && !is_silent
}

fn test(plan: &JobPlan, scope: &JobScope, suite: &CommittedSuite) -> Result<Report> {
    let copy = plan.folder.base(suite).with_added_extension("json");
    let status = run_command(plan, scope, suite)?.env("FORGE_REPORT", &copy).status();
    let status = status.context("can't start the suite")?;
    let bar = Bar::read(&plan.folder.base(suite))?;
    if plan.inputs.mode == JobMode::Record {
        bar.undo_lowering(&scope.root.join(&suite.snapshot))?;
    }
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
    let shard = if let JobMode::Shard(shard) = plan.inputs.mode { Some(shard) } else { None };
    ensure!(
        report.shard == shard && (shard.is_some() || !report.partial),
        "the suite ran other cases than were asked for"
    );
    let held = report.departures.is_some() || plan.inputs.mode == JobMode::Record;
    ensure!(held, "the suite was not held to the base branch");
    if !plan.inputs.retired.iter().any(|word| suite.is_called(word)) {
        bar.ensure_held(&report)?;
    }
    let run = RunStore::of_package(&scope.root.join(&suite.folder)).folder(id);
    copy_run(&run, &plan.folder.uploaded(suite))?;
    Ok(report)
}

fn merge_shards(plan: &JobPlan, suite: &CommittedSuite) -> Result<Report> {
    let downloads = plan.folder.shards();
    let mut shards = Vec::new();
    if downloads.exists() {
        let all = RunFolder::under(&downloads, RunFolder::is_shard)?;
        shards.extend(all.iter().filter(|it| it.name() == suite.slug()).map(|it| it.path().into()));
    }
    let (folder, mut report) = merge(&suite.name, &shards, &plan.folder.0)?;
    if report.verdict != Verdict::Invalid && report.departures.is_none() {
        report = Report::invalid(&suite.name, "the shards were not held to the base branch".into());
    }
    print!("{}", terminal::render(&report, false));
    copy_run(&RunFolder::at(folder), &plan.folder.uploaded(suite))?;
    Ok(report)
}

/// Copies only the run's own files, which are redacted. Its subfolders hold what agents wrote, and that
/// may include keys.
fn copy_run(from: &RunFolder, to: &RunFolder) -> Result<()> {
    let (from, to) = (from.path(), to.path());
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
fn digest_of_listing(folder: &Path) -> Option<Digest> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    let mut files = entries.filter(|entry| entry.file_type().is_file()).peekable();
    files.peek()?;
    Some(files.fold(Digest::default(), |digest, file| {
        let size = file.metadata().map_or(0, |file| file.len());
        let name = file.path().strip_prefix(folder).unwrap_or(file.path()).as_os_str();
        digest.and(name.as_encoded_bytes()).and(size.to_le_bytes())
    }))
}
