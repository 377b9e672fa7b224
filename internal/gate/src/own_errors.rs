//! Tests whether the candidate ends in more errors of its own than its baseline does.
//!
//! Such a trial is attempted again, since the cause may be an outage that nobody recognised, and
//! only the last attempt is scored. Without this test an agent could fail one call in five unseen.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    Against, Side,
    design::MAX_ROUNDS,
    experiment::{Experiment, ObservedTrial},
    stats::fisher,
};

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
    fn add(&mut self, trials: &[ObservedTrial]) {
        // The cache holds only calls that succeeded, so counting those would bias the rate down.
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

/// The candidate has a higher rate of errors than a baseline.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ErrorExcess {
    pub against: Against,
    pub baseline: OwnErrors,
    pub candidate: OwnErrors,
    pub status: ExcessStatus,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ExcessStatus {
    /// It is not significant, but more rounds could make it so.
    InDoubt,
    Shown,
    /// The accept entry at this position in the policy covers it.
    Accepted(usize),
}

impl ErrorExcess {
    /// Fisher's exact test over the whole rounds, against a baseline that the run has.
    pub fn test(experiment: &Experiment, against: Against) -> Option<Self> {
        let (mut baseline, mut candidate) = (OwnErrors::default(), OwnErrors::default());
        for case in experiment.reached() {
            match (against, case.stored()) {
                (Against::Live, _) => baseline.add(case.in_rounds(Side::Baseline)),
                (Against::Snapshot, Some(stored)) => {
                    baseline.trials += stored.total.trials;
                    baseline.erred += stored.total.erred;
                }
                (Against::Snapshot, None) => continue,
            }
            candidate.add(case.in_rounds(Side::Candidate));
        }
        let excess = Some(candidate.rate() - baseline.rate()).filter(|&excess| excess > 0.0)?;
        let p =
            fisher::p_large((baseline.erred, baseline.trials), (candidate.erred, candidate.trials));
        let level = experiment.design.thresholds.own_errors_level;
        // For a real excess, log p falls by about as much in each round.
        let on_course =
            p <= level.powf(f64::from(experiment.rounds + 1) / f64::from(MAX_ROUNDS + 1));
        let may_be_shown =
            on_course || (excess >= WORTH_A_ROUND && baseline.erred * 4 < candidate.erred);
        let status = match experiment.design.suite_accepts(against).next() {
            _ if p > level && !may_be_shown => return None,
            Some((position, _)) => ExcessStatus::Accepted(position),
            None if p <= level => ExcessStatus::Shown,
            None => ExcessStatus::InDoubt,
        };
        Some(Self { against, baseline, candidate, status })
    }
}
