//! What a report tells its reader to do next about the snapshot and the run.

use std::collections::BTreeSet;

use forge_harness_store::{
    report::{Report, run_command},
    snapshot::Snapshot,
    view::table::percent,
};

use super::{
    config::RunConfig, origin::OpenRun, snapshot_file::WrittenSnapshot, snapshots::LoweredLine,
};

/// How many lowered lines a note names.
const NAMED: usize = 3;

/// Says where the new snapshot is, why there is none, or how to record one.
pub fn on_snapshot(report: &mut Report, config: &RunConfig, written: Option<WrittenSnapshot>) {
    let package = config.package;
    let is_pending = matches!(written, Some(WrittenSnapshot::Pending(_)));
    match written {
        Some(WrittenSnapshot::Accepted(path)) => {
            report.suggest("written", package.show(&path));
            report.suggest_accepting();
        }
        Some(WrittenSnapshot::Pending(path) | WrittenSnapshot::WithRun(path)) => {
            report.suggest("pending", package.show(&path));
            let run = report.run.clone().filter(|_| !config.insta.ci);
            let run = run.unwrap_or_else(|| "<that file's folder>".into());
            report.suggest("accept", format!("forge-harness accept {run}"));
            if is_pending && package.compiled.is_some() {
                report.suggest("or", "cargo insta review   # or drop .new from its name".into());
            }
        }
        None => {
            if config.insta.scope.is_some() {
                report.notes.push(why_unrecorded(report, config).into());
            }
            report.suggest_recording(&package.target());
        }
    }
}

/// Names the lines that edits have lowered, as no `[[accept]]` entry shows those.
pub fn on_lowered_lines(report: &mut Report, lowered: &[LoweredLine]) {
    if lowered.is_empty() {
        return;
    }
    let describe = |LoweredLine { case, from, to }: &LoweredLine| {
        format!("{case} from {} to {}", percent(Some(*from)), percent(Some(*to)))
    };
    let mut named: Vec<_> = lowered.iter().take(NAMED).map(describe).collect();
    named.extend((lowered.len() > NAMED).then(|| format!("and {} more", lowered.len() - NAMED)));
    report.notes.push(format!(
        "the new snapshot lowers the scores of edited cases: {}. Keep it only if the edits or noise \
         explain that",
        named.join(", ")
    ));
}

/// Says how to resume a run that is not complete, and how to run a red case alone.
pub fn on_runs(report: &mut Report, config: &RunConfig, run: &OpenRun, complete: bool) {
    let command = run_command(&config.package.target());
    if !complete && !run.is_rescoring() && !report.partial {
        let record = config.insta.scope.map(|scope| scope.assignment() + " ").unwrap_or_default();
        report.suggest("resume", format!("{record}FORGE_RESUME={} {command}", run.folder.name()));
    }
    report.suggest_rerun(&command);
}

fn why_unrecorded(report: &Report, config: &RunConfig) -> &'static str {
    if !config.settings.gate.reruns {
        "nothing is recorded while reruns are off"
    } else if !config.can_record() && report.partial {
        "nothing is recorded unless the whole suite runs; FORGE_RECORD=selected records these cases"
    } else if !report.verdict.passes() {
        "nothing is recorded unless the run passes"
    } else if !report.is_all_measured() {
        "nothing is recorded unless every case is measured"
    } else {
        "no line is shown to have moved, so the snapshot stays as it is"
    }
}

/// Names the models where they may be why the scores have moved.
pub fn on_models(report: &mut Report, snapshot: Option<&Snapshot>, now: &BTreeSet<String>) {
    let then = snapshot.map(|snapshot| &snapshot.models).filter(|models| !models.is_empty());
    let list = |models: &BTreeSet<String>| Vec::from_iter(models.iter().cloned()).join(", ");
    match then.filter(|then| !now.is_subset(then)) {
        Some(then) => report.notes.push(format!(
            "the snapshot was recorded with {}, and this run was answered by {}",
            list(then),
            list(now)
        )),
        None if report.drifted.is_empty() || now.is_empty() => {}
        None => report.notes.push(format!("the drift is in the answers of {}", list(now))),
    }
}
