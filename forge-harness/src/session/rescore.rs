//! Scoring an earlier run's replies with today's checks, without asking an agent.

use std::{
    collections::{BTreeMap, HashSet},
    io,
    path::Path,
};

use forge_harness_gate::{Measurement, Planned, Policy, Side, TrialId, Verdict};
use forge_harness_store::journal::Journal;

use super::{Session, new_gate};
use crate::run::{Halt, Recording, Runner};

impl Session<'_> {
    /// Finds the trials in the journal at `path` that this run's cases and agents have.
    pub(super) fn recording(&self, path: &Path) -> io::Result<(Recording, Vec<Planned>)> {
        let positions = self.positions();
        let (mut offsets, mut plan) = (BTreeMap::new(), Vec::new());
        for entry in Journal::open(path)? {
            let (offset, trial) = entry?;
            if let Some(&case) = positions.get(&trial.case)
                && trial.variant.is_none()
            {
                let id = TrialId { case, side: trial.side, number: trial.number };
                offsets.insert(id, offset);
                plan.push(Planned { id, purpose: trial.purpose });
            }
        }
        Ok((Recording::new(Journal::open(path)?, offsets), plan))
    }

    pub(super) fn rescore(&mut self, runner: &mut Runner, plan: Vec<Planned>) -> Result<(), Halt> {
        let once = Policy { reruns: false, rounds: None, ..self.settings.gate.clone() };
        let mut fallback =
            new_gate(&self.request, self.agents, self.accepted.as_ref(), None, &once, self.mode);
        let second = plan.iter().filter(|it| (it.id.side, it.id.number) == (Side::Baseline, 1));
        let rerun: HashSet<_> = second.map(|trial| trial.id.case).collect();
        runner.run(plan, |mut trial| {
            // A cached trial has to stand where no fresh one was recorded to take its place.
            if let Measurement::Scored(scores) = &mut trial.measurement {
                let TrialId { case, side, .. } = trial.planned.id;
                scores.cached &= side == Side::Baseline && rerun.contains(&case);
            }
            fallback.observe(trial.planned.id, trial.measurement.clone());
            self.notes.add(trial.planned.id.case, &trial.record, trial.offset);
            self.gate.observe(trial.planned.id, trial.measurement);
        })?;
        // New checks raise new doubts, and there are no fresh trials to settle them with.
        if !self.gate.is_finished() {
            let so_far = self.gate.decision();
            let erred = so_far.cases.iter().any(|case| case.candidate.errors > 0);
            if so_far.verdict != Verdict::Reject && !erred {
                self.gate = fallback;
            }
        }
        Ok(())
    }
}
