//! Which cases a new snapshot records.

use std::{collections::HashSet, sync::Arc};

use forge_harness_gate::{Depth, Gate, Side, StoredCase, Tally, Verdict};
use forge_harness_store::snapshot::{ObservedCase, Snapshot, SnapshotCase, SnapshotChanges};

use crate::suite::{Agents, SuiteCase};

/// What a run that may become the baseline records.
#[derive(Clone, Debug, PartialEq)]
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
    pub fn of_changes(changes: &SnapshotChanges, cases: &[Arc<SuiteCase>]) -> Self {
        let edited = changes.edited.iter().map(|(id, _)| id);
        let changed: HashSet<_> = edited.chain(&changes.added).collect();
        Self::Cases((0..cases.len()).filter(|&case| changed.contains(&cases[case].id)).collect())
    }

    /// The positions of the cases that score otherwise than in the snapshot.
    pub fn of_promotion(gate: &Gate) -> Self {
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
