//! Trials on their way out to be run, and results on their way back.

use std::collections::HashMap;

use crate::{
    Measurement, Planned, Purpose, Side, TrialId,
    observations::{Observations, TrialState},
};

#[derive(Debug, Default)]
pub struct TrialQueue {
    /// Planned, and not yet handed out.
    planned: Vec<Planned>,
    /// How many planned trials have not had their result taken.
    outstanding: usize,
    /// Results that were replayed before their trials were planned.
    early: HashMap<TrialId, Measurement>,
    /// Results of planned trials.
    ready: Vec<(TrialId, Measurement)>,
}

impl TrialQueue {
    /// Plans the trials that a case lacks to have `wanted` in all, by [`Side`].
    pub fn top_up(
        &mut self,
        observed: &mut Observations,
        index: usize,
        wanted: [u32; 2],
        purpose: Purpose,
    ) {
        let case = observed.case(index);
        if case.has_error() {
            return;
        }
        let lacks =
            |side: Side| (wanted[side as usize] as usize).saturating_sub(case.all(side).len());
        let mut lacking = Side::BOTH.map(lacks);
        // The sides take turns to go first, so that neither always meets the warmer server.
        let mut side = index % 2;
        while lacking[0] + lacking[1] > 0 {
            if lacking[side] > 0 {
                lacking[side] -= 1;
                self.add(Planned { id: observed.add_pending(index, Side::BOTH[side]), purpose });
            }
            side = 1 - side;
        }
    }

    fn add(&mut self, trial: Planned) {
        self.outstanding += 1;
        // `remove` would hash the id even if the map is empty, as it nearly always is.
        match if self.early.is_empty() { None } else { self.early.remove(&trial.id) } {
            Some(result) => self.ready.push((trial.id, result)),
            None => self.planned.push(trial),
        }
    }

    /// Hands out the planned trials that still have no result.
    pub fn take_plan(&mut self, observed: &Observations) -> Vec<Planned> {
        let mut plan = std::mem::take(&mut self.planned);
        plan.retain(|trial| observed.state(trial.id) == Some(TrialState::Pending));
        plan
    }

    pub fn receive(&mut self, observed: &Observations, id: TrialId, result: Measurement) {
        match observed.state(id) {
            Some(TrialState::Pending) => self.ready.push((id, result)),
            Some(_) => {}
            None => drop(self.early.entry(id).or_insert(result)),
        }
    }

    pub fn take_result(&mut self) -> Option<(TrialId, Measurement)> {
        self.ready.pop().inspect(|_| self.outstanding -= 1)
    }

    /// Whether every planned trial's result has been taken.
    pub fn is_drained(&self) -> bool {
        self.outstanding == 0
    }
}
