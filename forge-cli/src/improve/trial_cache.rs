//! Gives the gate of proposals its trials, and pays for none twice.

use std::{collections::HashMap, fs, path::PathBuf, sync::Arc};

use anyhow::{Context, Result};
use forge_harness_gate::{
    Measurement, Planned, Side, TrialId,
    proposal::{ProposalStep, TrialSource},
};
use forge_harness_store::{journal::Outcome, loops::files};

use super::executor::Executor;

/// By the case's id and the trial's number.
type Measurements = HashMap<(Arc<str>, u32), Measurement>;

/// The trials of one iteration. Those that are in its journals are not run again.
pub struct TrialCache<'a> {
    executor: &'a mut Executor,
    /// The iteration whose spec is on trial.
    candidate: usize,
    /// The iteration whose spec it has to beat.
    baseline: usize,
    steps: HashMap<(ProposalStep, Side), Measurements>,
}

impl<'a> TrialCache<'a> {
    pub fn new(executor: &'a mut Executor, candidate: usize, baseline: usize) -> Self {
        Self { executor, candidate, baseline, steps: HashMap::new() }
    }

    fn key(&self, id: TrialId) -> (Arc<str>, u32) {
        (self.executor.suite.description.cases[id.case].id.clone(), id.number)
    }

    /// Runs those of one side's trials that have not run before.
    fn fill(&mut self, step: ProposalStep, side: Side, trials: &[Planned]) -> Result<()> {
        let folder = self.executor.folder.iteration(self.candidate).join(step_name(step, side));
        let mut known = self.steps.remove(&(step, side)).unwrap_or_default();
        if known.is_empty() {
            self.read(files::journals(&folder), &mut known)?;
            // A trial that ended in an error before the loop was resumed gets another chance.
            known.retain(|_, measurement| *measurement != Measurement::Error);
        }
        let is_missing =
            |it: &&Planned| it.id.side == side && !known.contains_key(&self.key(it.id));
        // Both specs run on the suite's candidate agent.
        let as_candidate =
            |it: &Planned| Planned { id: TrialId { side: Side::Candidate, ..it.id }, ..*it };
        let missing: Vec<_> = trials.iter().filter(is_missing).map(as_candidate).collect();
        if !missing.is_empty() {
            let batches = fs::read_dir(&folder).map_or(0, Iterator::count);
            let batch = folder.join(format!("{batches:04}"));
            let is_baseline = side == Side::Baseline || step == ProposalStep::Control;
            let iteration = if is_baseline { self.baseline } else { self.candidate };
            self.executor.show(self.candidate, step_name(step, side));
            self.executor.run(iteration, missing, &batch)?;
            self.read(Vec::from_iter(files::journal_in(&batch)), &mut known)?;
        }
        self.steps.insert((step, side), known);
        Ok(())
    }

    fn read(&mut self, journals: Vec<PathBuf>, known: &mut Measurements) -> Result<()> {
        Ok(files::for_each_trial(journals, |trial| {
            if let (Outcome::Error, Some(stop)) = (trial.outcome, &trial.stop) {
                self.executor.last_error = format!("{}: {}", trial.case, stop.why());
            }
            known.insert((trial.case.clone(), trial.number), trial.measurement());
        })?)
    }
}

impl TrialSource for TrialCache<'_> {
    type Error = anyhow::Error;

    fn run(&mut self, step: ProposalStep, trials: &[Planned]) -> Result<Vec<Measurement>> {
        for side in [Side::Baseline, Side::Candidate] {
            if trials.iter().any(|trial| trial.id.side == side) {
                self.fill(step, side, trials)?;
            }
        }
        let measurement = |trial: &Planned| {
            let found = self.steps[&(step, trial.id.side)].get(&self.key(trial.id)).cloned();
            found.context("an agent or a task ended the suite's process before its last trial")
        };
        trials.iter().map(measurement).collect()
    }
}

/// The name of the step's folder.
fn step_name(step: ProposalStep, side: Side) -> &'static str {
    match (step, side) {
        (_, Side::Baseline) => "gate-baseline",
        (ProposalStep::Probe, _) => "probe",
        (ProposalStep::Gate, _) => "gate",
        (ProposalStep::Control, _) => "control",
        (ProposalStep::Record, _) => files::RECORD,
    }
}
