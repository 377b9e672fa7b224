//! Where a spec's trials come from, and the scores that are recorded from them.

use std::collections::{HashMap, HashSet};

use super::Discard;
use crate::{
    Baselines, Depth, Finding, Gate, Measurement, Planned, Policy, Side, SnapshotInfo, StoredCase,
};

/// What trials are run for. The trials of one step are never evidence in another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ProposalStep {
    /// The proposal, on its aims.
    Probe,
    /// The proposal, on the visible cases.
    Gate,
    /// The current spec, on the proposal's aims, where it should still fail.
    Control,
    /// Recording a spec's scores, and comparing them with earlier ones. The comparisons ask for the
    /// recorded trials again, which a source should answer without running them twice.
    Record,
}

/// Runs trials: a test binary in the command, and a random number generator in the simulation.
/// The candidate has the proposed spec, except in [`ProposalStep::Control`]. There it has the
/// current spec, which the baseline always has.
pub trait TrialSource {
    /// What ends the tests of a proposal: a [`Discard`], or the source's own failure.
    type Error: From<Discard>;

    /// One measurement for each trial, in their order. A case is a position in the whole suite.
    fn run(
        &mut self,
        step: ProposalStep,
        plan: &[Planned],
    ) -> Result<Vec<Measurement>, Self::Error>;
}

/// Runs all that a gate plans. `among` has the position in the suite of each of the gate's cases.
pub(super) fn run_to_end<S: TrialSource>(
    gate: &mut Gate,
    among: &[usize],
    source: &mut S,
    step: ProposalStep,
) -> Result<(), S::Error> {
    while !gate.is_finished() {
        let plan = gate.plan();
        let mut in_suite = plan.clone();
        in_suite.iter_mut().for_each(|trial| trial.id.case = among[trial.id.case]);
        for (trial, measurement) in plan.iter().zip(source.run(step, &in_suite)?) {
            gate.observe(trial.id, measurement);
        }
    }
    Ok(())
}

/// A spec's scores. They come from trials that played no part in selecting it, and so are unbiased.
#[derive(Clone, Debug, PartialEq)]
pub struct SpecScores {
    pub(super) by_case: HashMap<usize, StoredCase>,
    pub(super) steady: bool,
    /// The cases with a critical failure.
    pub(super) critical: HashSet<usize>,
}

/// The scores that a proposal must not fall below.
#[derive(Clone, Copy, Debug)]
pub struct EarlierScores<'a> {
    /// Those of the spec that it would replace.
    pub current: &'a SpecScores,
    /// Those of the spec that the loop started with, so that small losses can't add up.
    pub start: &'a SpecScores,
    /// Those of the committed snapshot, which merging the loop's branch will replace.
    pub snapshot: Option<&'a SpecScores>,
}

impl SpecScores {
    /// Takes a snapshot's scores for each case of the suite in order, `None` where it has none.
    pub fn of_snapshot(cases: impl IntoIterator<Item = Option<StoredCase>>, steady: bool) -> Self {
        let by_case = (0..).zip(cases).filter_map(|(case, stored)| Some((case, stored?))).collect();
        Self { by_case, steady, critical: HashSet::new() }
    }

    /// Runs a gate that was made [for recording](Gate::for_recording) the cases `among`.
    pub(super) fn record<S: TrialSource>(
        mut gate: Gate,
        among: &[usize],
        source: &mut S,
    ) -> Result<Option<Self>, S::Error> {
        run_to_end(&mut gate, among, source, ProposalStep::Record)?;
        gate.record(0..among.len(), Depth::Full);
        run_to_end(&mut gate, among, source, ProposalStep::Record)?;
        let stored = |(index, &case)| Some((case, gate.stored(index, Side::Candidate)?));
        let by_case: Option<_> = (0..).zip(among).map(stored).collect();
        let critical = (among.iter().zip(gate.decision().cases))
            .filter(|(_, result)| matches!(result.finding, Finding::CriticalFailure(_)))
            .map(|(&case, _)| case)
            .collect();
        Ok(by_case.map(|by_case| Self { by_case, steady: gate.is_steady(), critical }))
    }

    /// These scores as a snapshot. They have no latency or cost, so a trade runs their spec too.
    pub(super) fn as_baselines(&self, policy: &Policy) -> Baselines {
        let snapshot = Some(SnapshotInfo { steady: self.steady, ..SnapshotInfo::default() });
        Baselines { live: policy.trades().then(|| "the spec to beat".into()), snapshot, base: None }
    }

    pub(super) fn mean(&self, case: usize) -> f64 {
        self.by_case[&case].total.mean
    }

    pub(super) fn fewest_trials(&self) -> Option<u32> {
        self.by_case.values().map(|stored| stored.total.trials).min()
    }
}
