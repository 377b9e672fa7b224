//! The failures that a proposal aims at, and the cheap first test of whether it helps them.

use super::{Discard, ProposalStep, SpecScores, TrialSource};
use crate::{CaseInfo, Measurement, Planned, Purpose, Side, StoredCase, TOLERANCE, TrialId};

/// How many failures a proposal aims at.
pub const AIMS: usize = 3;
/// For each round of a probe: the z below which it fails, and the z from which it passes.
const BOUNDARIES: [(f64, f64); 3] = [(0.9, 3.5), (1.9, 3.0), (2.8, 2.8)];

/// Rotates through the worst failures as `turn` grows. A critical failure is always an aim, since
/// no proposal can pass the gate until it is fixed.
pub(super) fn choose_aims(
    cases: &[CaseInfo],
    visible: &[usize],
    current: &SpecScores,
    turn: usize,
) -> Vec<usize> {
    let lost = |case: usize| cases[case].weight * (1.0 - current.mean(case));
    let failing = visible.iter().copied().filter(|&case| lost(case) > TOLERANCE);
    let (mut aims, mut worst): (Vec<_>, Vec<_>) = failing.partition(|&case| {
        let StoredCase { total, checks } = &current.by_case[&case];
        (cases[case].critical && total.has_failures())
            || checks.iter().any(|check| check.critical && check.tally.has_failures())
    });
    worst.sort_by(|&a, &b| lost(b).total_cmp(&lost(a)));
    let near_the_worst = worst.partition_point(|&case| lost(case) >= lost(worst[0]) * 0.6);
    worst.truncate(near_the_worst.max(AIMS));
    let skipped = turn * AIMS % worst.len().max(1);
    aims.extend(worst.iter().cycle().skip(skipped).take(worst.len()));
    aims.truncate(AIMS);
    aims
}

/// A group sequential z-test of the proposal's total score on its aims, against the recorded one.
pub(super) fn run<S: TrialSource>(
    source: &mut S,
    cases: &[CaseInfo],
    current: &SpecScores,
    aims: &[usize],
) -> Result<(), S::Error> {
    let (mut gain, mut round_variance, mut recorded_variance) = (0.0, 0.0, 0.0);
    for tally in aims.iter().map(|case| current.by_case[case].total) {
        // A floor under the variance: ten failures in a row don't show that a case never passes.
        let floor = if current.steady { TOLERANCE } else { 0.2 * (1.0 - tally.mean) };
        let variance = tally.spread.powi(2) + floor.powi(2);
        round_variance += variance;
        recorded_variance += variance / f64::from(tally.trials);
    }
    for (number, (fails_below, passes_from)) in (0..).zip(BOUNDARIES) {
        let trial = |&case: &usize| Planned {
            id: TrialId { case, side: Side::Candidate, number },
            purpose: Purpose::Screen,
        };
        let plan: Vec<_> = aims.iter().map(trial).collect();
        for (&case, measurement) in aims.iter().zip(source.run(ProposalStep::Probe, &plan)?) {
            let Measurement::Scored(scores) = measurement else {
                return Err(Discard::Unmeasured.into());
            };
            gain += scores.grade(cases[case].pass_mark).score - current.mean(case);
        }
        let rounds = f64::from(number + 1);
        match gain / (rounds * round_variance + rounds * rounds * recorded_variance).sqrt() {
            z if z >= passes_from => return Ok(()),
            z if z >= fails_below => {}
            _ => break,
        }
    }
    Err(Discard::NoPromise.into())
}
