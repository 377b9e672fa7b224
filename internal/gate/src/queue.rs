//! Trials on their way out to be run, and results on their way back.

use std::collections::HashMap;

use crate::{
    Measurement, Planned, Purpose, Side, TrialId,
    experiment::{Experiment, Reach, TrialStatus},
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
    /// Plans the trials that a case lacks to have `wanted` in all, by [`Side`]. A side with no
    /// agent gets none, and so does a case that met an error or that the change does not reach.
    pub fn top_up(
        &mut self,
        experiment: &mut Experiment,
        index: usize,
        wanted: [u32; 2],
        purpose: Purpose,
    ) {
        let case = experiment.case(index);
        if wanted == [0, 0] || case.has_error() || case.reach() != Reach::Reached {
            return;
        }
        let lacks = |side| wanted[side as usize].saturating_sub(case.all(side).len() as u32);
        let runs_baseline = case.design.has_live() && !case.base_failed();
        let baseline = if runs_baseline { lacks(Side::Baseline) } else { 0 };
        let lacking = [baseline, lacks(Side::Candidate)];
        // Whether the base replays the recording tells drift from a cause that both agents share.
        if baseline > 0 && case.design.has_base_and_snapshot() {
            self.top_up_replays(experiment, index, [case.info.replays, 0]);
        }
        self.add_in_turns(experiment, index, lacking, purpose);
    }

    /// Plans the replays that a case lacks to have `wanted` in all, by [`Side`].
    pub fn top_up_replays(&mut self, experiment: &mut Experiment, index: usize, wanted: [u32; 2]) {
        let case = experiment.case(index);
        let lacks = |side| wanted[side as usize].saturating_sub(case.replays(side).len() as u32);
        self.add_in_turns(experiment, index, Side::BOTH.map(lacks), Purpose::Replay);
    }

    /// The sides take turns to go first, so that neither always meets the warmer server.
    fn add_in_turns(
        &mut self,
        experiment: &mut Experiment,
        case: usize,
        mut counts: [u32; 2],
        purpose: Purpose,
    ) {
        let mut side = case % 2;
        while counts[0] + counts[1] > 0 {
            if counts[side] > 0 {
                counts[side] -= 1;
                let id = experiment.add_pending(case, Side::BOTH[side], purpose);
                self.add(Planned { id, purpose });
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
    pub fn take_plan(&mut self, experiment: &Experiment) -> Vec<Planned> {
        let mut plan = std::mem::take(&mut self.planned);
        plan.retain(|trial| experiment.status(trial.id) == Some(TrialStatus::Pending));
        plan
    }

    pub fn receive(&mut self, experiment: &Experiment, id: TrialId, result: Measurement) {
        match experiment.status(id) {
            Some(TrialStatus::Pending) => self.ready.push((id, result)),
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
