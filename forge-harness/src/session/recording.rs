//! When a run leaves a snapshot, and which cases that records anew.

use std::{collections::HashSet, sync::Arc};

use forge_harness_gate::{Decision, Depth, Gate, Reason, Side, StoredCase, Tally, Verdict};
use forge_harness_store::snapshot::{ObservedCase, Snapshot, SnapshotCase, SnapshotChanges};

use super::{config::RunConfig, state::Session};
use crate::{
    run::EarlyStop,
    suite::{Agents, SuiteCase},
};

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

/// Runs the trials that a new snapshot needs, if one is due.
pub fn record(config: &RunConfig, session: &mut Session) -> Result<Judged, EarlyStop> {
    let (old, mut decision) = (config.snapshots.accepted.as_ref(), session.gate.decision());
    let Some(mut update) = update_due(config, session, &decision) else {
        return Ok(Judged { decision, snapshot: None });
    };
    let trials_before = session.gate.trials();
    update.plan(&mut session.gate);
    session.drive()?;
    // A steady agent's snapshot has too few trials to keep any line of it for a noisy one.
    let turned_noisy = old.is_some_and(|old| old.steady) && !session.gate.is_steady();
    if turned_noisy && !matches!(update, SnapshotUpdate::Whole(_)) {
        update = SnapshotUpdate::Whole(Depth::Full);
        update.plan(&mut session.gate);
        session.drive()?;
    }
    // More trials may have met a critical failure, or shown an edit to be a branch of the task.
    if session.gate.trials() > trials_before {
        decision = session.gate.decision();
    }
    let snapshot = update_due(config, session, &decision).and_then(|_| {
        let verdict =
            if decision.verdict == Verdict::Promote { Verdict::Promote } else { Verdict::Hold };
        let cases = (&config.request.cases[..], &session.notes.observed[..]);
        update.apply(old, &session.gate, cases, config.agents, verdict)
    });
    Ok(Judged { decision, snapshot: snapshot.filter(|new| old != Some(new)) })
}

fn update_due(
    config: &RunConfig,
    session: &Session,
    decision: &Decision,
) -> Option<SnapshotUpdate> {
    let harmless = |reason: &Reason| reason.verdict().passes() || *reason == Reason::NoBaseline;
    let sound = decision.measured == decision.cases.len() && decision.reasons.iter().all(harmless);
    if !config.can_record() || !sound {
        return None;
    }
    let Some(old) = config.snapshots.accepted.as_ref().filter(|_| !config.insta.record_all) else {
        // A live baseline decides alone, so a snapshot beside it is not worth many calls.
        let optional = config.agents.baseline.is_some() && !config.insta.record_all;
        return Some(match config.settings.gate.rounds {
            None if optional => SnapshotUpdate::Whole(Depth::WhileSteady),
            Some(_) if optional => SnapshotUpdate::WithoutMoreTrials,
            _ => SnapshotUpdate::Whole(Depth::Full),
        });
    };
    let changes = config.snapshots.changes(&config.request, &session.notes.observed);
    if changes.is_out_of_date() {
        return Some(SnapshotUpdate::of_changes(&changes, &config.request.cases));
    }
    // A steady agent's promotion is cheap to record. A noisy one's waits until the user asks.
    let cheap = old.steady && session.gate.is_steady();
    (decision.verdict == Verdict::Promote && cheap)
        .then(|| SnapshotUpdate::of_promotion(&session.gate))
}

/// What a run that may become the baseline records.
pub enum SnapshotUpdate {
    /// Every case.
    Whole(Depth),
    /// Every case, from the trials that have run already.
    WithoutMoreTrials,
    /// The cases at these positions. The others keep their lines.
    Cases(Vec<usize>),
    /// The cases at these positions, whose scores a steady agent's promotion moved.
    Promotion(Vec<usize>),
}

impl SnapshotUpdate {
    /// The positions of the added and edited cases.
    fn of_changes(changes: &SnapshotChanges, cases: &[Arc<SuiteCase>]) -> Self {
        let edited = changes.edited.iter().map(|(id, _)| id);
        let changed: HashSet<_> = edited.chain(&changes.added).collect();
        Self::Cases((0..cases.len()).filter(|&case| changed.contains(&cases[case].id)).collect())
    }

    /// The positions of the cases that score otherwise than in the snapshot.
    fn of_promotion(gate: &Gate) -> Self {
        let moved = |&case: &usize| {
            let both = gate.cases()[case].stored.as_ref().zip(gate.stored(case, Side::Candidate));
            !both.is_some_and(|(old, new)| same_scores(old, &new))
        };
        Self::Promotion((0..gate.cases().len()).filter(moved).collect())
    }

    /// Plans the trials that it needs.
    pub fn plan(&self, gate: &mut Gate) {
        match self {
            Self::Whole(depth) => gate.record(0..gate.cases().len(), *depth),
            Self::Cases(cases) => gate.record(cases.iter().copied(), Depth::Full),
            // No later change could be proven against a single trial, so those cases get more.
            Self::Promotion(cases) => gate.record(cases.iter().copied(), Depth::WhileSteady),
            Self::WithoutMoreTrials => {}
        }
    }

    /// The new snapshot. `None` if a case was not measured.
    pub fn apply(
        &self,
        old: Option<&Snapshot>,
        gate: &Gate,
        (cases, observed): (&[Arc<SuiteCase>], &[ObservedCase]),
        agents: Agents,
        verdict: Verdict,
    ) -> Option<Snapshot> {
        let lines = cases.iter().zip(observed).enumerate().map(|(position, (case, observed))| {
            let stored = gate.stored(position, Side::Candidate)?;
            let new = SnapshotCase {
                candidate: stored.total,
                baseline: gate.stored(position, Side::Baseline).map(|stored| stored.total),
                checks: stored.checks.into_iter().map(|check| observed.describe(check)).collect(),
                row: case.digest(),
                asked: observed.asked(),
            };
            let kept = old.and_then(|old| old.cases.get(&case.id)).filter(|_| match self {
                Self::Whole(_) | Self::WithoutMoreTrials => false,
                Self::Cases(recorded) | Self::Promotion(recorded) => {
                    recorded.binary_search(&position).is_err()
                }
            });
            Some((case.id.clone(), kept.cloned().unwrap_or(new)))
        });
        Some(Snapshot {
            verdict,
            baseline: agents.baseline.map(|agent| agent.name.into()),
            candidate: agents.candidate.name.into(),
            steady: gate.is_steady(),
            cases: lines.collect::<Option<_>>()?,
        })
    }
}

/// Whether the candidate scores the same in both, however many trials each has.
fn same_scores(old: &StoredCase, new: &StoredCase) -> bool {
    let same = |old: &Tally, new: &Tally| (old.mean - new.mean).abs() < 1e-4;
    let mut checks = old.checks.iter().zip(&new.checks);
    same(&old.total, &new.total) && checks.all(|(old, new)| same(&old.tally, &new.tally))
}
