//! Scores an earlier run's replies with today's checks, without asking an agent.

use std::{
    collections::{BTreeMap, HashSet},
    io,
};

use forge_harness_gate::{Gate, Measurement, Planned, Policy, Side, TrialId, Verdict};
use forge_harness_store::{
    run::RunFolder,
    trials::{Entry, entries},
};

use super::{config::RunConfig, state::Session};
use crate::run::{EarlyStop, ReplaySource};

/// The earlier run's trials of the cases that `gate` has, and the source of their replies.
pub fn recorded_trials(run: &RunFolder, gate: &Gate) -> io::Result<(ReplaySource, Vec<Planned>)> {
    let (mut offsets, mut trials) = (BTreeMap::new(), Vec::new());
    for entry in entries(run.open_journal()?, gate) {
        let Entry { id, offset, trial } = entry?;
        if trial.variant.is_none() {
            offsets.insert(id, offset);
            trials.push(Planned { id, purpose: trial.purpose });
        }
    }
    Ok((ReplaySource::new(run.open_journal()?, offsets), trials))
}

/// Scores the trials again, and leaves the session with the gate that decides.
pub fn rescore(
    config: &RunConfig,
    session: &mut Session,
    trials: Vec<Planned>,
) -> Result<(), EarlyStop> {
    let Session { runner, gate, notes } = session;
    let mut one_round =
        config.gate(Policy { reruns: false, rounds: None, ..config.settings.gate.clone() });
    let second = trials.iter().filter(|it| (it.id.side, it.id.number) == (Side::Baseline, 1));
    let rerun: HashSet<_> = second.map(|trial| trial.id.case).collect();
    runner.run(trials, |mut trial| {
        // A cached trial has to count where no fresh one was recorded to take its place.
        if let Measurement::Scored(scores) = &mut trial.measurement {
            let TrialId { case, side, .. } = trial.planned.id;
            scores.cached &= side == Side::Baseline && rerun.contains(&case);
        }
        one_round.observe(trial.planned.id, trial.measurement.clone());
        notes.add(trial.planned.id.case, &trial.record, trial.offset);
        gate.observe(trial.planned.id, trial.measurement);
    })?;
    // New checks may call for trials that were never run. The first round then decides alone.
    if !gate.is_finished() {
        let so_far = gate.decision();
        let erred = so_far.cases.iter().any(|case| case.candidate.errors > 0);
        if so_far.verdict != Verdict::Reject && !erred {
            *gate = one_round;
        }
    }
    Ok(())
}
