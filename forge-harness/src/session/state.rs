use forge_harness_gate::{Gate, Planned};
use forge_harness_store::trials::TrialNotes;

use crate::run::{EarlyStop, Runner};

/// A run in progress: what runs its trials, and what they have shown so far.
pub struct Session {
    pub runner: Runner,
    pub gate: Gate,
    pub notes: TrialNotes,
}

impl Session {
    /// Runs what the gate plans, until it is finished.
    pub fn drive(&mut self) -> Result<(), EarlyStop> {
        self.runner.drive(&mut self.gate, |trial| {
            self.notes.add(trial.planned.id.case, &trial.record, trial.offset)
        })
    }

    /// Runs trials before the gate has planned them.
    pub fn run_ahead(&mut self, trials: Vec<Planned>) -> Result<(), EarlyStop> {
        self.runner.run(trials, |trial| {
            self.notes.add(trial.planned.id.case, &trial.record, trial.offset);
            self.gate.observe(trial.planned.id, trial.measurement);
        })
    }
}
