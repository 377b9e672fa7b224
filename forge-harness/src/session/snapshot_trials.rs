//! When a run leaves a snapshot, and which cases it records for that.

use std::collections::HashSet;

use forge_harness_gate::{Decision, Depth, Gate, Reason, Side, Tally, Verdict};
use forge_harness_store::snapshot::{Snapshot, SnapshotChanges};

use super::{
    config::RunConfig, new_snapshot, record_choice::AcceptedDrops, record_scope::RecordScope,
    state::Session,
};
use crate::run::EarlyStop;

/// What the scores show, and the snapshot that the run leaves.
pub struct Judged {
    pub decision: Decision,
    pub snapshot: Option<Snapshot>,
}

impl Judged {
    pub fn without_snapshot(gate: &Gate) -> Self {
        Self { decision: gate.decision(), snapshot: None }
    }
}

/// Tells the gate which cases their trials have shown to be edited, and runs what that calls for.
pub fn mark_edits(config: &RunConfig, session: &mut Session) -> Result<(), EarlyStop> {
    session.gate.mark_edited(config.snapshots.edited(&config.request, &session.notes.observed));
    session.drive()
}

/// Runs the trials that a new snapshot needs, if one is due.
pub fn record(config: &RunConfig, session: &mut Session) -> Result<Judged, EarlyStop> {
    let (old, mut decision) = (config.snapshots.accepted.as_ref(), session.gate.decision());
    let due = is_sound(config, &decision).then(|| Recording::due(config, session, &decision));
    let Some(mut recording) = due.flatten() else {
        return Ok(Judged { decision, snapshot: None });
    };
    if !recording.cases.is_empty() {
        recording.run(session)?;
        // A steady agent's snapshot has too few trials to keep any line of it for a noisy one.
        let turned_noisy = old.is_some_and(|old| old.steady) && !session.gate.is_steady();
        let all = config.request.cases.len();
        if turned_noisy && recording.cases.len() < all && !config.request.partial {
            recording = Recording::full(0..all);
            recording.run(session)?;
        }
        // These trials are evidence too, and may show an edit to be a branch of the task.
        mark_edits(config, session)?;
        decision = session.gate.decision();
        let cases = &config.request.cases;
        let recorded: HashSet<_> = recording.cases.iter().map(|&case| &cases[case].id).collect();
        decision.risen.retain(|id| !recorded.contains(id));
    }
    if !is_sound(config, &decision) {
        return Ok(Judged { decision, snapshot: None });
    }
    let snapshot = new_snapshot::of_run(config, session, decision.verdict);
    Ok(Judged { decision, snapshot: snapshot.filter(|new| old != Some(new)) })
}

/// Whether the run may become the baseline.
fn is_sound(config: &RunConfig, decision: &Decision) -> bool {
    let harmless = |reason: &Reason| reason.verdict().passes() || *reason == Reason::NoBaseline;
    config.can_record()
        && decision.measured == decision.cases.len()
        && decision.reasons.iter().all(harmless)
}

/// The trials that a new snapshot needs.
struct Recording {
    /// The positions of the cases that get more trials. There may be none.
    cases: Vec<usize>,
    depth: Depth,
}

impl Recording {
    fn full(cases: impl Iterator<Item = usize>) -> Self {
        Self { cases: cases.collect(), depth: Depth::Full }
    }

    /// `None` if the run leaves no snapshot.
    fn due(config: &RunConfig, session: &Session, decision: &Decision) -> Option<Self> {
        let (cases, scope) = (&config.request.cases, config.insta.scope);
        let Some(old) = &config.snapshots.accepted else {
            return Self::first(config, decision);
        };
        let changes = config.snapshots.changes(&config.request, &session.notes.observed);
        let SnapshotChanges { added, edited, renamed, .. } = &changes;
        let changed: HashSet<_> = edited.iter().map(|(id, _)| id).chain(added).collect();
        let is_changed = |case: usize| changed.contains(&cases[case].id);
        let accepted = AcceptedDrops::of(&config.settings.gate.accepts, old);
        let with_accepted = |is_due: &dyn Fn(usize) -> bool| {
            Self::full((0..cases.len()).filter(|&at| is_due(at) || accepted.cover(&cases[at].id)))
        };
        // A steady agent's promotion is cheap to record. A noisy one's waits until the user asks.
        let gate = &session.gate;
        let is_cheap = decision.verdict == Verdict::Promote && old.steady && gate.is_steady();
        let has_old_digests = || {
            cases.iter().any(|it| old.cases.get(&it.id).is_some_and(|line| line.row != it.digest()))
        };
        match scope {
            Some(RecordScope::All | RecordScope::Selected) => Some(Self::full(0..cases.len())),
            Some(RecordScope::New | RecordScope::Changed) => Some(with_accepted(&is_changed)),
            None if changes.is_out_of_date() => Some(with_accepted(&is_changed)),
            // No later change could be proven against a single trial, so those cases get a few more.
            None if is_cheap => {
                Some(Self { depth: Depth::WhileSteady, ..with_accepted(&|at| has_moved(gate, at)) })
            }
            // New ids and digests are offered only where they cost nothing.
            None if accepted.are_none() && (!renamed.is_empty() || has_old_digests()) => {
                Some(Self::full(0..0))
            }
            None => None,
        }
    }

    /// For a suite without a snapshot.
    fn first(config: &RunConfig, decision: &Decision) -> Option<Self> {
        let all = 0..config.request.cases.len();
        if config.insta.scope.is_some() || decision.reasons.contains(&Reason::NoBaseline) {
            return Some(Self::full(all));
        }
        // The base needs no snapshot. A `#[baseline]` decides alone, so one beside it is not worth
        // many calls.
        config.agents.baseline?;
        let cases = all.filter(|_| config.settings.gate.rounds.is_none()).collect();
        Some(Self { cases, depth: Depth::WhileSteady })
    }

    fn run(&self, session: &mut Session) -> Result<(), EarlyStop> {
        session.gate.record(self.cases.iter().copied(), self.depth);
        session.drive()
    }
}

/// Whether the candidate scores otherwise than the case's line, however many trials each has.
fn has_moved(gate: &Gate, case: usize) -> bool {
    let both = gate.cases()[case].stored.as_ref().zip(gate.stored(case, Side::Candidate));
    let Some((old, new)) = both else { return true };
    let differ = |old: &Tally, new: &Tally| (old.mean - new.mean).abs() >= 1e-4;
    let mut checks = old.checks.iter().zip(&new.checks);
    differ(&old.total, &new.total) || checks.any(|(old, new)| differ(&old.tally, &new.tally))
}
