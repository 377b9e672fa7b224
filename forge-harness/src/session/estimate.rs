//! How many trials a run needs, and finding out early whether it can afford them.

use forge_harness_gate::{Effort, Gate, Planned, Purpose, Side, TrialId};

use super::{config::RunConfig, state::Session};
use crate::run::{EarlyStop, Estimate, SAMPLE, TrialCounts};

/// How many trials of each case the gate records of a steady agent.
const STEADY_TRIALS: u32 = 3;

/// Prints how many trials the run will take. From now on the runner stops it if they can't fit.
pub fn announce(config: &RunConfig, session: &mut Session, mut estimate: Estimate) -> TrialCounts {
    // What such a run takes depends on how many cases the change reaches.
    if let Some(recording) = &config.recording {
        session.runner.println(format_args!("replaying {}", recording.found.name()));
        return TrialCounts::default();
    }
    let counts = trial_counts(config, &session.gate);
    (estimate.counts, estimate.spent_before) = (counts, session.runner.calls().spend());
    session.runner.announce(estimate);
    counts
}

/// Finds out early whether the candidate is noisy, where the budget covers only the recording of a
/// steady one. The gate would show that in its second round, so a few cases get theirs now.
pub fn sample_for_noise(session: &mut Session, counts: TrialCounts) -> Result<(), EarlyStop> {
    let Session { runner, gate, notes, .. } = session;
    let cases = gate.cases().len();
    if counts.if_noisy == counts.if_steady || cases <= 2 * SAMPLE {
        return Ok(());
    }
    for (number, purpose) in [(0, Purpose::Screen), (1, Purpose::Record)] {
        let id = |nth| TrialId { case: nth * cases / SAMPLE, side: Side::Candidate, number };
        runner.run((0..SAMPLE).map(|nth| Planned { id: id(nth), purpose }).collect(), |trial| {
            notes.add(trial.planned.id.case, &trial.record, trial.offset);
            gate.observe(trial.planned.id, trial.measurement);
        })?;
        if runner.affords_a_noisy_agent() {
            break;
        }
    }
    Ok(())
}

fn trial_counts(config: &RunConfig, gate: &Gate) -> TrialCounts {
    let (live, policy) = (gate.runs_baseline_in_rounds(), &config.settings.gate);
    let (cases, compared) = (gate.cases().len(), config.has_baseline());
    let records = (config.insta.records_all() || !compared) && config.can_record();
    let recording = if records { policy.record_trials } else { 0 };

    let judging = match gate.fixed_rounds() {
        Some(rounds) => f64::from(rounds) * if live { 2.0 } else { 1.0 },
        None if compared => usual_per_case(config, live),
        None => 0.0,
    };
    let variants = config.variants().filter(|_| !config.is_shard()).count() as f64
        * f64::from(policy.rounds.unwrap_or(1));

    let rounds = gate.fixed_rounds().unwrap_or(1);
    let in_all = |candidate: u32| cases * (candidate + u32::from(live) * (rounds - 1)) as usize;
    // A recording takes the candidate's trials that were judged, and adds to them.
    let of_baseline = if live { judging / 2.0 } else { 0.0 };
    let per_case = judging.max(of_baseline + f64::from(recording)) + variants;
    TrialCounts {
        likely: (per_case * cases as f64).ceil() as usize,
        if_steady: in_all(rounds.max(recording.min(STEADY_TRIALS))),
        if_noisy: in_all(rounds.max(recording)),
        records,
    }
}

/// The trials that judging a case takes, as simulated for an unchanged agent with typical noise.
fn usual_per_case(config: &RunConfig, baseline_in_rounds: bool) -> f64 {
    let is_steady = config.snapshots.bar().is_some_and(|snapshot| snapshot.steady);
    match (config.settings.gate.effort, baseline_in_rounds) {
        (Effort::Thorough, true) => 10.5,
        (Effort::Normal, true) => 5.5,
        (Effort::Quick, true) => 3.6,
        (Effort::Thorough, false) => 4.0,
        _ if is_steady => 1.0,
        (Effort::Normal, false) if config.live_base().is_some() => 3.8,
        (_, false) => 1.6,
    }
}
