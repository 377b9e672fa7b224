//! Ends a run: leaves its snapshot and other files, has the gate conclude it, and saves the report.

use std::{io, mem};

use forge_harness_agent::__private::RunContext;
use forge_harness_core::{Spend, redact, whole_file};
use forge_harness_gate::{Circumstances, Gate, NewSnapshot, Verdict};
use forge_harness_store::{
    report::{CheckoutQuery, PairwiseReport, Report, VariantReport},
    shards::ShardIdentity,
    snapshot::Snapshot,
    trials::{TrialNotes, snapshot_passes_nothing},
    view::html::Transcripts,
};

use super::{
    advice::{advise_on_snapshot, is_all_measured, suggest_runs},
    config::RunConfig,
    origin::{OpenRun, Origin},
    place,
    recording::Judged,
    resume::FileWatcher,
    shard,
    snapshot_file::{SnapshotFile, WrittenSnapshot},
};
use crate::{capture, run::EarlyStop};

/// What a run gathers besides its verdict. It outlasts an early stop.
#[derive(Default)]
pub struct Extras {
    pub variants: Vec<VariantReport>,
    pub pairwise: Option<PairwiseReport>,
    /// What the report should say about how the run was resumed.
    pub note: Option<String>,
    pub watcher: Option<FileWatcher>,
}

/// A run whose last trial has ended.
pub struct FinishedRun {
    pub judged: Result<Judged, EarlyStop>,
    pub gate: Gate,
    pub notes: TrialNotes,
    pub calls: RunContext,
    pub extras: Extras,
    pub identity: Option<ShardIdentity>,
    pub checkout: CheckoutQuery,
}

impl FinishedRun {
    pub fn report(self, config: &RunConfig, run: &OpenRun) -> Report {
        let Self { judged, gate, mut notes, calls, extras, identity, checkout } = self;
        let RunConfig { package, settings, request, snapshots, .. } = config;
        let set_up = !matches!(judged, Err(EarlyStop::Setup(..)));
        let stop = judged.as_ref().err().map(|stop| redact(&stop.to_string()).into_owned());
        let judged = judged.unwrap_or_else(|_| Judged::without_snapshot(&gate));
        let mut facts = Circumstances { stops: Vec::from_iter(stop.clone()), ..Default::default() };
        if let Some(note) = identity.and_then(|it| shard::note(config, it, &gate, stop)) {
            note_error(&mut facts, "write shard.json", note.write(&run.folder));
        }
        let observed = mem::take(&mut notes.observed);
        let changes = snapshots.changes(request, &observed);
        let bar_changes = settings.base.as_ref().map(|base| {
            [base.departures.clone(), snapshots.bar_changes(request, &observed)].concat()
        });
        let finished = gate.is_finished();
        // The report is as large as these, and takes their place in memory.
        drop((gate, observed));

        let mut report = Report::of(package.suite(), judged.decision);
        (report.changes, report.departures) = (changes, bar_changes);
        describe(&mut report, config, run, &calls);
        (report.checkout, report.pairwise) = (checkout.wait(), extras.pairwise);
        report.set_variants(extras.variants);
        report.notes.extend(extras.note);
        if report.spend.is_some() {
            calls.prune_cache();
        }
        let described = notes.add_to(&mut report, &run.folder.journal());
        note_error(&mut facts, "read the journal back", described);
        let written = leave_snapshot(config, run, judged.snapshot, &mut facts);
        // After the snapshot, as insta prints too.
        let printed = capture::release();
        if !printed.is_empty() && whole_file::write(run.folder.output(), printed).is_ok() {
            report.suggest("output", package.show(&run.folder.output()));
        }

        facts.passes_nothing = !settings.run.allow_no_passes
            && !config.is_shard()
            && !request.partial
            && (report.has_no_pass() || notes.pass_only_prohibitions(snapshots.accepted.as_ref()));
        // A rescoring is for trying edits out, and can't record them.
        if !run.is_rescoring() {
            facts.removed = report.changes.removed.len();
            facts.edited = report.changes.edited.len();
        }
        report.conclude(facts);
        advise_on_snapshot(&mut report, config, written);
        if set_up {
            let complete = finished && is_all_measured(&report);
            if complete {
                // If this fails, `FORGE_RESUME=last` only gives this run's verdict again.
                let _ = run.folder.mark_complete();
            } else if let Some(watcher) = extras.watcher {
                watcher.finish();
            }
            suggest_runs(&mut report, config, run, complete);
        }
        if let Some(slice) = &request.slice {
            (report.shard, report.partial, report.difference) = (Some(slice.shard), true, None);
            report.suggest("merge", "forge-harness merge <the folders of all shards>".into());
        }
        if let Err(error) = run.folder.save_report(&report, Transcripts::Of(&run.folder.journal()))
        {
            report.invalidate(format!("can't write the report: {error}"));
        }
        report
    }
}

/// Notes that the harness could not do `action`, which makes the run invalid.
fn note_error<T>(facts: &mut Circumstances, action: &str, done: io::Result<T>) -> Option<T> {
    done.map_err(|error| facts.errors.push(format!("can't {action}: {error}"))).ok()
}

/// Says which run of which agents and cases the report is of, and what it cost.
fn describe(report: &mut Report, config: &RunConfig, run: &OpenRun, calls: &RunContext) {
    report.run = Some(run.folder.name().into());
    place::locate(report, config.package);
    place::describe_cases(report, &config.request.cases, config.package);
    report.partial = config.request.partial;
    report.baseline.name = config.agents.baseline.map(|agent| agent.name.into());
    report.candidate.name = Some(config.agents.candidate.name.into());
    report.spend = Some(calls.spend()).filter(|spend| *spend != Spend::default());
    if report.partial && report.verdict != Verdict::Hold {
        report.notes.push("this run is partial".into());
    }
    if let Origin::Rescored(earlier) = &run.origin {
        report.notes.push(format!("no agent ran: these are the replies of {}", earlier.name()));
    }
    report.notes.extend(calls.warnings());
    report.suggest("report", config.package.show(&run.folder.page()));
}

/// Writes the run's snapshot, unless it passes nothing.
fn leave_snapshot(
    config: &RunConfig,
    run: &OpenRun,
    snapshot: Option<Snapshot>,
    facts: &mut Circumstances,
) -> Option<WrittenSnapshot> {
    let file = SnapshotFile::of(config.package);
    (facts.recording_requested, facts.ci) = (config.insta.record_all, config.insta.ci);
    // `cargo insta test --accept` takes whatever is pending, even after a reject.
    if config.insta.record_all && !config.request.partial {
        note_error(facts, "remove the pending snapshot", file.withdraw_pending());
    }
    let snapshot = snapshot?;
    if !config.settings.run.allow_no_passes && snapshot_passes_nothing(&snapshot) {
        facts.new_snapshot = NewSnapshot::PassesNothing;
        return None;
    }
    let written = file.write(&snapshot, config.insta, &run.folder);
    let written = note_error(facts, "write the snapshot", written)?;
    facts.new_snapshot = NewSnapshot::Written;
    Some(written)
}
