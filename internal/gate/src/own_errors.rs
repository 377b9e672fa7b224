//! Whether the candidate ends in more errors of its own than its baseline does.
//!
//! Such a trial is attempted again, since the cause may be an outage that nobody recognised, and
//! only the last attempt is scored. Without this test an agent could fail one call in five unseen.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Against, Gate, Side, bounds::MAX_ROUNDS, ledger::Entry};

/// An excess of this share of the trials is worth another round, however few errors that is.
const WORTH_A_ROUND: f64 = 0.02;

/// How many of an agent's trials met an error of its own before they were scored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OwnErrors {
    /// The trials that met one.
    pub erred: u32,
    /// All trials.
    pub trials: u32,
}

impl OwnErrors {
    fn add(&mut self, trials: &[Entry]) {
        // A cached reply is one that got through.
        for trial in trials.iter().filter(|trial| trial.erred || !trial.cached) {
            self.trials += 1;
            self.erred += u32::from(trial.erred);
        }
    }

    fn rate(self) -> f64 {
        f64::from(self.erred) / f64::from(self.trials.max(1))
    }
}

impl fmt::Display for OwnErrors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} trials", self.erred, self.trials)
    }
}

/// The candidate has more errors than a baseline.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Excess {
    pub against: Against,
    pub baseline: OwnErrors,
    pub candidate: OwnErrors,
    pub standing: ExcessStanding,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ExcessStanding {
    /// More rounds could prove it.
    Doubtful,
    Shown,
    /// The accept entry at this position covers it.
    Accepted(usize),
}

impl Gate {
    pub(super) fn excess_errors(&self, against: Against) -> Option<Excess> {
        let (mut baseline, mut candidate) = (OwnErrors::default(), OwnErrors::default());
        for (index, case) in self.measured() {
            match (against, &case.stored) {
                (Against::Live, _) if self.baselines.live.is_none() => return None,
                (Against::Live, _) => {
                    baseline.add(self.ledger.first(index, Side::Baseline, self.rounds));
                }
                (Against::Snapshot, Some(stored)) => {
                    baseline.trials += stored.total.trials;
                    baseline.erred += stored.total.erred;
                }
                (Against::Snapshot, None) => continue,
            }
            candidate.add(self.ledger.first(index, Side::Candidate, self.rounds));
        }
        let excess = candidate.rate() - baseline.rate();
        if excess <= 0.0 {
            return None;
        }
        let (p, level) = (fisher(baseline, candidate), self.bounds.errors);
        // A real excess gains as much evidence in each round as in the last.
        let on_course = p <= level.powf(f64::from(self.rounds + 1) / f64::from(MAX_ROUNDS + 1));
        let may_be_shown =
            on_course || (excess >= WORTH_A_ROUND && baseline.erred * 4 < candidate.erred);
        let standing = match self.suite_entry(against) {
            _ if p > level && !may_be_shown => return None,
            Some(position) => ExcessStanding::Accepted(position),
            None if p <= level => ExcessStanding::Shown,
            None => ExcessStanding::Doubtful,
        };
        Some(Excess { against, baseline, candidate, standing })
    }
}

/// Fisher's exact test: were the agents alike, how often would the baseline get this few of all
/// the errors? In logarithms, as a suite may have any number of trials.
fn fisher(baseline: OwnErrors, candidate: OwnErrors) -> f64 {
    let ln = |count: u32| f64::from(count).ln();
    let erred = baseline.erred + candidate.erred;
    let (mut ln_ways, mut all_ways) = (0.0, vec![0.0]);
    let fewest = erred.saturating_sub(candidate.trials);
    // The ways to give the baseline each number of the errors, relative to the fewest.
    for own in fewest..erred.min(baseline.trials) {
        ln_ways += ln(baseline.trials - own) + ln(erred - own);
        ln_ways -= ln(own + 1) + ln(candidate.trials + own + 1 - erred);
        all_ways.push(ln_ways);
    }
    let most = all_ways.iter().copied().fold(0.0, f64::max);
    let sum = |ways: &[f64]| ways.iter().map(|ways| (ways - most).exp()).sum::<f64>();
    sum(&all_ways[..=(baseline.erred - fewest) as usize]) / sum(&all_ways)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fishers_test_gives_the_textbook_figures() {
        let errors = |erred, trials| OwnErrors { erred, trials };
        assert!((fisher(errors(0, 4), errors(4, 4)) - 1.0 / 70.0).abs() < 1e-12);
        assert!((fisher(errors(1, 4), errors(3, 4)) - 17.0 / 70.0).abs() < 1e-12);
        assert!((fisher(errors(50_000, 100_000), errors(50_000, 100_000)) - 0.5).abs() < 0.01);
    }
}
