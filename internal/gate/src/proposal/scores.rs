//! The recorded scores of a spec, which later proposals are compared with.

use std::collections::{HashMap, HashSet};

use super::{ProposalStep, TrialSource, source::run_to_end};
use crate::{Depth, Finding, Gate, Side, StoredCase};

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

    pub(super) fn mean(&self, case: usize) -> f64 {
        self.by_case[&case].total.mean
    }

    pub(super) fn fewest_trials(&self) -> Option<u32> {
        self.by_case.values().map(|stored| stored.total.trials).min()
    }
}
