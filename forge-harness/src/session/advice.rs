//! What a report tells the user to do next.

use forge_harness_gate::{Finding, Reason, Verdict};
use forge_harness_store::report::Report;

use super::{config::RunConfig, origin::OpenRun, snapshot_file::WrittenSnapshot};

/// Says where the new snapshot is, why there is none, or how to record one.
pub fn advise_on_snapshot(
    report: &mut Report,
    config: &RunConfig,
    written: Option<WrittenSnapshot>,
) {
    let package = config.package;
    match written {
        Some(WrittenSnapshot::Accepted(path)) => report.suggest("written", package.show(&path)),
        Some(WrittenSnapshot::Pending(path)) => {
            report.suggest("pending", package.show(&path));
            report.suggest("accept", "cargo insta review   # or drop .new from its name".into());
        }
        Some(WrittenSnapshot::WithRun(path)) => {
            report.suggest("pending", package.show(&path));
            report.suggest("accept", "forge-harness accept <that file's folder>".into());
        }
        None => {
            if config.insta.record_all {
                report.notes.extend(why_unrecorded(report, config).map(String::from));
            }
            if needs_recording(report, config) {
                report.suggest_recording(&package.command("cargo test"));
            }
        }
    }
}

/// Says how to resume a run that is not complete, and how to run a red case alone.
pub fn suggest_runs(report: &mut Report, config: &RunConfig, run: &OpenRun, complete: bool) {
    let command = config.package.command("cargo test");
    if !complete && !run.is_rescoring() && !report.partial {
        let record = if config.insta.record_all { "INSTA_UPDATE=always " } else { "" };
        report.suggest("resume", format!("{record}FORGE_RESUME={} {command}", run.folder.name()));
    }
    report.suggest_rerun(&command);
}

/// `None` where the recording came out the same as the snapshot.
fn why_unrecorded(report: &Report, config: &RunConfig) -> Option<&'static str> {
    if !config.settings.gate.reruns {
        Some("nothing is recorded while reruns are off")
    } else if report.partial {
        Some("nothing is recorded unless the whole suite runs")
    } else if !report.verdict.passes() {
        Some("nothing is recorded unless the run passes")
    } else if !is_all_measured(report) {
        Some("nothing is recorded unless every case is measured")
    } else {
        None
    }
}

fn needs_recording(report: &Report, config: &RunConfig) -> bool {
    // Against a live baseline, every run of a better candidate is a promotion.
    let promotion_is_recorded = config.agents.baseline.is_some()
        && config.snapshots.accepted.as_ref().is_some_and(|old| old.verdict == Verdict::Promote);
    report.grounds.contains(&Reason::NoBaseline)
        || report.changes.is_out_of_date()
        || !report.changes.added.is_empty()
        || (report.verdict == Verdict::Promote && !promotion_is_recorded)
}

pub fn is_all_measured(report: &Report) -> bool {
    report.cases.iter().all(|case| case.result.finding != Finding::Unmeasured)
}
