//! The cases, and every trial that has been planned or observed.
//!
//! Trials are kept by number, and all that the gate concludes is derived from them. That is why the
//! order in which results arrive can't matter.

mod case;
mod checks;
mod trials;

pub use self::{
    case::CaseView,
    checks::CheckKey,
    trials::{ObservedTrial, TrialState},
};
use self::{checks::CheckTable, trials::CaseTrials};
use crate::{CaseInfo, Measurement, Side, TrialId};

#[derive(Debug)]
pub struct Observations {
    cases: Vec<CaseInfo>,
    /// In the order of `cases`.
    trials: Vec<CaseTrials>,
    table: CheckTable,
    /// How many whole rounds count. Screening is the first.
    pub rounds: u32,
}

impl Observations {
    pub fn new(cases: Vec<CaseInfo>) -> Self {
        let trials = cases.iter().map(|_| CaseTrials::default()).collect();
        Self { cases, trials, table: CheckTable::default(), rounds: 1 }
    }

    pub fn infos(&self) -> &[CaseInfo] {
        &self.cases
    }

    pub fn case(&self, index: usize) -> CaseView<'_> {
        let (info, trials) = (&self.cases[index], &self.trials[index]);
        CaseView { index, info, trials, table: &self.table, rounds: self.rounds }
    }

    pub fn cases(&self) -> impl ExactSizeIterator<Item = CaseView<'_>> + Clone {
        (0..self.cases.len()).map(|index| self.case(index))
    }

    /// The cases that were screened and met no error.
    pub fn measured(&self) -> impl Iterator<Item = CaseView<'_>> {
        self.cases().filter(|case| case.is_measured())
    }

    /// `None` for a trial that was never planned.
    pub fn state(&self, id: TrialId) -> Option<TrialState> {
        Some(self.trials.get(id.case)?.sides[id.side as usize].get(id.number as usize)?.state)
    }

    pub fn add_pending(&mut self, case: usize, side: Side) -> TrialId {
        TrialId { case, side, number: self.trials[case].add_pending(side) }
    }

    /// Enters the result of a pending trial.
    pub fn enter(&mut self, id: TrialId, result: &Measurement) {
        self.trials[id.case].enter(id, result, &self.cases[id.case], &mut self.table);
    }

    pub fn mark_screened(&mut self, case: usize) {
        self.trials[case].screened = true;
    }
}
