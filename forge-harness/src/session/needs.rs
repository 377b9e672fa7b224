//! How many trials a run needs, and finding out early whether it can afford them.

use std::mem;

use forge_harness_gate::{Planned, Purpose, Side, TrialId};

use super::{Origin, Session};
use crate::{
    run::{Halt, Needs, Runner, SAMPLE},
    suite::Agents,
};

/// How many trials a case the gate records of a steady agent.
const STEADY_TRIALS: u32 = 3;

impl Session<'_> {
    /// Says what the run will take, and stops a recording that is too dear.
    pub(super) fn announce(&mut self, runner: &mut Runner) -> Result<(), Halt> {
        let (needs, cases) = (self.needs(), self.request.cases.len());
        (self.estimate.needs, self.estimate.spent_before) = (needs, runner.calls().spend());
        runner.announce(mem::take(&mut self.estimate));
        if needs.if_noisy == needs.if_steady
            || cases <= 2 * SAMPLE
            || matches!(self.origin, Origin::Resumed)
        {
            return Ok(());
        }
        // The gate would show only in its second round which of the two it is. So a few cases go
        // ahead, with trials that the recording needs anyway.
        for (number, purpose) in [(0, Purpose::Screen), (1, Purpose::Record)] {
            let id = |nth| TrialId { case: nth * cases / SAMPLE, side: Side::Candidate, number };
            let plan = (0..SAMPLE).map(|nth| Planned { id: id(nth), purpose });
            runner.run(plan.collect(), |trial| {
                self.notes.add(trial.planned.id.case, &trial.record, trial.offset);
                self.gate.observe(trial.planned.id, trial.measurement);
            })?;
            if runner.affords_a_noisy_agent() {
                break;
            }
        }
        Ok(())
    }

    fn needs(&self) -> Needs {
        let (live, gate) = (self.agents.baseline.is_some(), &self.settings.gate);
        let (cases, compared) = (self.request.cases.len(), live || self.accepted.is_some());
        let records = (self.mode.afresh || !compared) && gate.reruns && !self.request.partial;
        let recording = if records { gate.record_trials } else { 0 };

        let (sides, usual) = if live { (2.0, 3.5) } else { (1.0, 1.6) };
        let judging = match self.gate.fixed_rounds() {
            Some(rounds) => sides * f64::from(rounds),
            None if compared => usual,
            None => 0.0,
        };
        let variants = Agents::variants().filter(|_| self.request.slice.is_none()).count() as f64
            * f64::from(gate.rounds.unwrap_or(1));

        let rounds = self.gate.fixed_rounds().unwrap_or(1);
        let in_all = |candidate: u32| cases * (candidate + u32::from(live) * (rounds - 1)) as usize;
        // Trials that were compared with something are not recorded.
        let unrecorded = if compared { rounds } else { 0 };
        Needs {
            likely: ((judging + f64::from(recording) + variants) * cases as f64).ceil() as usize,
            if_steady: in_all(rounds.max(recording.min(STEADY_TRIALS))),
            if_noisy: in_all(rounds.max(unrecorded + recording)),
            records,
        }
    }
}
