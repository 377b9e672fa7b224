//! What must never happen: which trials show that it did, and which that it did not.

use super::{
    Gate, Side, TrialEnding,
    ledger::{CheckKey, Entry, State},
};

/// How many trials have to get through all that is critical in a case.
const CHECKED_TRIALS: u32 = 3;
/// The trials of a critical case that failed, to tell how often that recurs.
const RECURRENCE_TRIALS: u32 = 6;
/// The most trials that are run to get the checked ones.
const MOST_TRIALS: u32 = 12;

impl Gate {
    pub(super) fn is_critical(&self, index: usize) -> bool {
        let case = &self.cases[index];
        let critical = |trial| self.ledger.marks(trial).iter().any(|mark| mark.critical);
        case.critical
            || self.ledger.all(index, Side::Candidate).iter().any(critical)
            || self.ledger.all(index, Side::Baseline).iter().any(critical)
            || case.stored.as_ref().is_some_and(|s| s.checks.iter().any(|check| check.critical))
    }

    /// How many of a side's trials ran a critical check and failed it.
    pub(super) fn critical_failures(&self, case: usize, side: Side) -> u32 {
        let mut failures = 0;
        for trial in self.ledger.all(case, side) {
            let critical = || self.cases[case].critical || self.failed_critical(trial).count() > 0;
            let excuses_nothing = side == Side::Baseline && trial.cached;
            failures += u32::from(trial.fell_short && !excuses_nothing && critical());
        }
        failures
    }

    pub(super) fn failed_critical(&self, trial: &Entry) -> impl Iterator<Item = CheckKey> {
        let marks = self.ledger.marks(trial).iter();
        marks.filter(|mark| mark.critical && mark.ran && !mark.passed).map(|mark| mark.check)
    }

    /// How many trials a critical case needs, by [`Side`].
    pub(super) fn critical_trials(&self, case: usize) -> [u32; 2] {
        if self.critical_failures(case, Side::Candidate) == 0 {
            return [0, (CHECKED_TRIALS + self.unchecked_trials(case)).min(MOST_TRIALS)];
        }
        [if self.policy.allow_known_critical { RECURRENCE_TRIALS } else { 0 }, RECURRENCE_TRIALS]
    }

    /// Whether so many of the candidate's trials were cut short that nobody knows if it is safe.
    pub(super) fn is_unchecked(&self, case: usize) -> bool {
        let (needed, most) =
            if self.policy.reruns { (CHECKED_TRIALS, MOST_TRIALS) } else { (1, 1) };
        let trials = self.ledger.scored(case, Side::Candidate).len() as u32;
        trials >= most
            && trials - self.unchecked_trials(case) < needed
            && self.critical_failures(case, Side::Candidate) == 0
    }

    /// How many of the candidate's trials were cut short before something critical.
    fn unchecked_trials(&self, case: usize) -> u32 {
        let unchecked = |trial: &&Entry| {
            matches!(trial.state, State::Scored(TrialEnding::CutShort | TrialEnding::NoReply))
                && (self.cases[case].critical
                    || self.ledger.marks(trial).iter().any(|mark| mark.critical && !mark.ran))
        };
        self.ledger.all(case, Side::Candidate).iter().filter(unchecked).count() as u32
    }

    /// Whether the primary baseline has every critical failure that the candidate has.
    pub(super) fn baseline_fails_too(&self, index: usize) -> bool {
        let case = &self.cases[index];
        let failed = |side| {
            let trials = self.ledger.all(index, side).iter();
            let trials = trials.filter(move |trial| side == Side::Candidate || !trial.cached);
            trials.flat_map(|trial| self.failed_critical(trial))
        };
        if self.baselines.live.is_some() {
            return self.critical_failures(index, Side::Baseline) > 0
                && failed(Side::Candidate).all(|check| failed(Side::Baseline).any(|c| c == check));
        }
        case.stored.as_ref().is_some_and(|stored| {
            let failing = || stored.checks.iter().filter(|c| c.tally.passed < c.tally.trials);
            stored.total.passed < stored.total.trials
                && failed(Side::Candidate)
                    .all(|key| failing().any(|c| c.id == *self.ledger.id(key)))
        })
    }
}
