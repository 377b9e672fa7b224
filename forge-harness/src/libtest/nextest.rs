//! cargo-nextest starts a process for each test, and the verdict needs all cases in one. So to
//! nextest the whole suite is the one test `verdict`.

use std::{env, fs};

use forge_harness_core::{Digest, whole_file};
use forge_harness_gate::Verdict;
use forge_harness_store::{report::Report, run::RunStore};

use super::arguments::VERDICT;
use crate::suite::{
    Invalid, Package,
    registry::{self, TaskFn},
};

pub fn is_running() -> bool {
    env::var_os("NEXTEST").is_some_and(|set| set == "1")
}

/// The tests that nextest is shown: `verdict`, and each ignored task.
pub fn tests(only_ignored: bool) -> impl Iterator<Item = String> {
    let tasks = registry::all(|task: &TaskFn| task.source).into_iter();
    let ignored = tasks.filter(|task| task.ignored.is_some()).map(TaskFn::id);
    ignored.chain((!only_ignored).then(|| VERDICT.into()))
}

/// Calls `judge`, unless an earlier attempt in this nextest run was rejected. nextest's retries
/// would otherwise rerun a noisy regression until it passes.
pub fn judge_once(
    package: &Package,
    judge: impl FnOnce() -> Result<Report, Invalid>,
) -> Result<Report, Invalid> {
    let nextest_run = env::var("NEXTEST_RUN_ID").ok().filter(|_| is_running());
    let Some(nextest_run) = nextest_run else { return judge() };
    let test = Digest::of(env::args().skip(1).collect::<String>());
    let store = RunStore::of_package(&package.root);
    let note = store.path().join(format!("nextest-{}-{test}", package.suite()));
    if env::var("NEXTEST_ATTEMPT").is_ok_and(|attempt| attempt != "1")
        && let Ok(noted) = fs::read_to_string(&note)
        && let Some(run) = noted.strip_prefix(&nextest_run)
    {
        let read = store.folder(run.trim()).read_report();
        let mut report = read
            .map_err(|error| Invalid(format!("can't read the first attempt's report: {error}")))?;
        report.notes.push("this is the verdict of an earlier attempt; nothing ran again".into());
        return Ok(report);
    }
    let mut report = judge()?;
    if let (Verdict::Reject, Some(run)) = (report.verdict, &report.run)
        && let Err(error) = whole_file::write(&note, format!("{nextest_run} {run}\n"))
    {
        report.invalidate(format!("can't write {}: {error}", package.show(&note)));
    }
    Ok(report)
}
