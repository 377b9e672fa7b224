//! Ends a run: leaves its snapshot and other files, has the gate conclude it, and saves the report.

use std::{env, io, mem, path::Path, sync::Arc};

use forge_harness_agent::__private::RunContext;
use forge_harness_core::{Spend, redact, whole_file};
use forge_harness_gate::{CaseInfo, Circumstances, NewSnapshot, Verdict};
use forge_harness_store::{
    report::{CaseMark, Checkout, ReplayReport, Report, place::split},
    shards::ShardIdentity,
    snapshot::Snapshot,
    trials::snapshot_passes_nothing,
    view::html::Transcripts,
};

use super::{
    advice,
    config::RunConfig,
    origin::{OpenRun, Origin},
    shard,
    snapshot_file::{SnapshotFile, WrittenSnapshot},
    snapshot_trials::Judged,
    state::{Explanation, Session},
};
use crate::{
    capture,
    run::EarlyStop,
    suite::{Package, SuiteCase},
};

/// Ends a session whose last trial has ended.
pub fn finish(
    config: &RunConfig,
    run: &OpenRun,
    session: Session,
    judged: Result<Judged, EarlyStop>,
    identity: Option<ShardIdentity>,
    checkout: Option<Checkout>,
) -> Report {
    let Session { runner, gate, mut notes, extras } = session;
    let calls = runner.calls().clone();
    let first_divergence = runner.context().replays.as_ref().map(|it| it.first_divergence.clone());
    drop(runner);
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
    let of_settings = settings.base.as_ref().map(|base| base.departures.clone());
    let bar_changes =
        of_settings.map(|it| [it, snapshots.bar_changes(request, &observed)].concat());
    let finished = gate.is_finished();
    let passes_nothing = notes.pass_nothing(gate.cases());
    let no_trial_passes = notes.pass_nothing(&[]);
    let lowered = judged.snapshot.as_ref().map(|new| snapshots.lowered_by_edits(&changes, new));
    let lowered = lowered.unwrap_or_default();
    // The report is as large as these, and takes their place in memory.
    drop((gate, observed));

    let mut report = Report::of(package.suite(), judged.decision);
    (report.changes, report.departures) = (changes, bar_changes);
    config.base.iter().flat_map(|base| base.agent.warnings()).for_each(|it| calls.warn(&it));
    describe(&mut report, config, run, &calls);
    if let Some(base) = &config.base {
        report.set_base(base.report(notes.has_baseline_trials), config.base_judges_alone());
    }
    (report.checkout, report.pairwise) = (checkout, extras.pairwise);
    report.set_variants(extras.variants);
    report.notes.extend(extras.note);
    if report.spend.is_some() {
        calls.prune_cache();
    }
    let described = notes.add_to(&mut report, &run.folder.journal());
    note_error(&mut facts, "read the journal back", described);
    if config.judges_a_change && (config.recording.is_some() || report.spend.is_some()) {
        let divergence = notes.divergence().or(first_divergence.as_ref().and_then(|it| it.get()));
        let name = config.recording.as_ref().map(|recording| recording.found.name());
        report.replay = Some(ReplayReport::new(name, divergence.cloned()));
    }
    explain(&mut report, extras.explanations);
    advice::on_models(&mut report, snapshots.bar(), &notes.models);
    // The base shares a bad key or address, so the gate takes its failures for those of the edits.
    let may_be_outage = no_trial_passes && !lowered.is_empty();
    let written = leave_snapshot(config, run, judged.snapshot, may_be_outage, &mut facts);
    if written.is_some() {
        advice::on_lowered_lines(&mut report, &lowered);
    } else if may_be_outage && request.partial {
        let note = "if these cases are meant to fail, FORGE_RECORD=changed records them: it runs \
                    the others too, which shows that the agent works";
        report.notes.push(note.into());
    }
    // After the snapshot, as insta prints too.
    let printed = capture::release();
    if !printed.is_empty() && whole_file::write(run.folder.output(), printed).is_ok() {
        report.suggest("output", package.show(&run.folder.output()));
    }

    facts.passes_nothing =
        !settings.run.allow_no_passes && !config.is_shard() && !request.partial && passes_nothing;
    // A rescoring is for trying edits out, and can't record them.
    if !run.is_rescoring() {
        facts.removed = snapshots.count_removed(request, &report.changes.removed);
        facts.edited = report.changes.edited.len();
    }
    report.conclude(facts);
    advice::on_snapshot(&mut report, config, written);
    if set_up {
        let complete = finished && report.is_all_measured();
        if complete {
            // If this fails, `FORGE_RESUME=last` only gives this run's verdict again.
            let _ = run.folder.mark_complete();
        } else if let Some(watcher) = extras.watcher {
            watcher.finish();
        }
        advice::on_runs(&mut report, config, run, complete);
    }
    if let Some(slice) = &request.slice {
        (report.shard, report.partial, report.difference) = (Some(slice.shard), true, None);
        report.suggest("merge", "forge-harness merge <the folders of all shards>".into());
    }
    if let Err(error) = run.folder.save_report(&report, Transcripts::Of(&run.folder.journal())) {
        report.invalidate(format!("can't write the report: {error}"));
    }
    report
}

fn explain(report: &mut Report, explanations: Vec<Explanation>) {
    let is_all_drift = !explanations.is_empty() && explanations.iter().all(|it| it.has_drifted);
    for Explanation { case, baseline, divergence, has_drifted } in explanations {
        let case = &mut report.cases[case];
        case.explain(baseline, divergence);
        // Where only the suite's score fell, a case that the change left alone may be low by chance.
        if has_drifted && (case.result.red || is_all_drift) {
            report.drifted.push(case.result.id.clone());
        }
    }
    if is_all_drift {
        let note = "drift: the agent replays its recording, so the model has changed and the code \
                    has not";
        report.notes.push(note.into());
    }
}

/// Notes that the harness could not do `action`, which makes the run invalid.
fn note_error<T>(facts: &mut Circumstances, action: &str, done: io::Result<T>) -> Option<T> {
    done.map_err(|error| facts.errors.push(format!("can't {action}: {error}"))).ok()
}

/// Says which run of which agents and cases the report is of, and what it cost.
fn describe(report: &mut Report, config: &RunConfig, run: &OpenRun, calls: &RunContext) {
    report.run = Some(run.folder.name().into());
    locate(report, config.package);
    describe_cases(report, &config.request.cases, config.package);
    report.partial = config.request.partial;
    report.baseline.name = config.agents.baseline.map(|agent| agent.name.into());
    report.notes.extend(config.why_no_base.clone());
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
    may_be_outage: bool,
    facts: &mut Circumstances,
) -> Option<WrittenSnapshot> {
    let file = SnapshotFile::of(config.package);
    (facts.recording_requested, facts.ci) = (config.insta.scope.is_some(), config.insta.ci);
    // `cargo insta test --accept` takes whatever is pending, even after a reject. It would also undo
    // what is recorded now.
    if facts.recording_requested && (snapshot.is_some() || !config.request.partial) {
        note_error(facts, "remove the pending snapshot", file.withdraw_pending());
    }
    let snapshot = snapshot?;
    if !config.settings.run.allow_no_passes && (may_be_outage || snapshot_passes_nothing(&snapshot))
    {
        facts.new_snapshot = NewSnapshot::PassesNothing;
        return None;
    }
    let written = file.write(&snapshot, config.insta, &run.folder);
    let written = note_error(facts, "write the snapshot", written)?;
    facts.new_snapshot = NewSnapshot::Written;
    Some(written)
}

/// `folder` from `base`, as a prefix with forward slashes: `crates/bot/`, or nothing.
fn prefix(base: &Path, folder: &Path) -> String {
    let parts = folder.strip_prefix(base).into_iter().flatten();
    parts.map(|part| format!("{}/", part.to_string_lossy())).collect()
}

/// Gives each case of the report the place, tags and marks of its source.
fn describe_cases(report: &mut Report, sources: &[Arc<SuiteCase>], package: &Package) {
    let folder = prefix(&package.workspace, &package.root);
    for (case, source) in report.cases.iter_mut().zip(sources) {
        case.place = source.place();
        // A dataset's path starts at the package, and a source file's at the workspace.
        if !case.place.starts_with(source.task.source.file) && !case.place.starts_with('/') {
            case.place.insert_str(0, &folder);
        }
        let CaseInfo { tags, weight, critical, must_pass, held_out, .. } = source.for_gate();
        (case.tags, case.weight) = (tags, (weight != 1.0).then_some(weight));
        let marks = [
            (critical, CaseMark::Critical),
            (must_pass, CaseMark::MustPass),
            (held_out, CaseMark::HeldOut),
        ];
        case.marks.extend(marks.into_iter().filter_map(|(marked, mark)| marked.then_some(mark)));
    }
}

/// Sets the report's `package`, `workspace` and `place`.
pub fn locate(report: &mut Report, package: &Package) {
    report.package = package.name.into();
    // Without git, GitHub's checkout unpacks an archive.
    let checkout = env::var_os("GITHUB_WORKSPACE").unwrap_or_default();
    let is_root = |folder: &&Path| folder.join(".git").exists() || *folder == checkout;
    let root = package.workspace.ancestors().find(is_root);
    report.workspace = prefix(root.unwrap_or(&package.workspace), &package.workspace);

    // An error in a dataset, the settings or the snapshot starts with its place.
    let reason = report.reasons.first().filter(|_| report.run.is_none());
    let phrases = reason.into_iter().flat_map(|reason| reason.split(": "));
    let named = phrases.take(4).find_map(|phrase| {
        let mut folders = [&package.root, &package.workspace].into_iter();
        let folder = folders.find(|folder| folder.join(split(phrase).0).is_file())?;
        Some(package.show(&folder.join(phrase)))
    });
    report.place = named.unwrap_or_else(|| package.file.into());
}
