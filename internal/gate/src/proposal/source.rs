//! Where the trials of a proposal come from: a test binary in the command, and a random number
//! generator in the simulation.

use super::Discard;
use crate::{Gate, Measurement, Planned};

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

/// Runs trials. The candidate has the proposed spec, except in [`ProposalStep::Control`]. There it
/// has the current spec, which the baseline always has.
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
