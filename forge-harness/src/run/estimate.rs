//! Estimates what a run will spend, and whether its budget covers the trials that it must run.

use std::fmt;

use forge_harness_agent::{
    __private::{Budget, RunContext},
    ProviderError,
};
use forge_harness_core::{Digest, Spend};
use forge_harness_gate::{Measurement, Side, TrialId};
use forge_harness_store::journal::TrialRecord;

/// How many finished trials it takes to estimate the cost of one.
pub const SAMPLE: usize = 8;

/// How many trials a run takes.
#[derive(Clone, Copy, Debug, Default)]
pub struct TrialCounts {
    /// The expected number, for an unchanged agent with typical noise.
    pub likely: usize,
    /// The minimum if the candidate always gives the same answers. The baseline's first round is
    /// not counted, because the cache may serve it.
    pub if_steady: usize,
    /// The minimum if the candidate's answers vary.
    pub if_noisy: usize,
    /// Whether the run records a snapshot, which is useless unless it is complete.
    pub records: bool,
}

/// A run's trial counts, and their cost extrapolated from the finished trials.
#[derive(Clone, Debug, Default)]
pub struct Estimate {
    pub counts: TrialCounts,
    /// What the run had spent when it was resumed.
    pub spent_before: Spend,
    /// How many of the minimum trials are done.
    done: usize,
    /// A digest of the candidate's first answers in each case, to detect that they vary.
    answers: Vec<Option<Digest>>,
    noisy: bool,
    /// How many trials the totals below are of.
    sampled: usize,
    calls: usize,
    tokens: u64,
    dollars: f64,
    unpriced: bool,
}

impl Estimate {
    /// Counts a trial as done, including one from before the run was resumed.
    pub fn count(&mut self, id: TrialId, measurement: &Measurement) {
        self.done += usize::from(id.side == Side::Candidate || id.number > 0);
        if let (Side::Candidate, Measurement::Scored(scores), false) =
            (id.side, measurement, self.noisy)
        {
            self.answers.resize(self.answers.len().max(id.case + 1), None);
            self.noisy = *self.answers[id.case].get_or_insert(scores.answers) != scores.answers;
        }
    }

    /// Adds a trial's model calls to the sample.
    pub fn add_cost(&mut self, trial: &TrialRecord) {
        self.sampled += 1;
        let calls = trial.transcript.calls.iter().chain(&trial.other_calls);
        for call in calls.filter(|call| !call.cached) {
            self.calls += 1;
            self.tokens = self.tokens.saturating_add(call.usage.unwrap_or_default().total());
            self.dollars += call.cost.unwrap_or_default();
            self.unpriced |= call.cost.is_none();
        }
    }

    /// Whether the sample is large enough. Cached trials and offline agents finish first, so it
    /// also has to hold some model calls.
    pub fn is_informed(&self) -> bool {
        self.sampled >= SAMPLE && self.calls >= SAMPLE / 2
    }

    /// The minimum number of trials that are still to run.
    pub fn fewest_left(&self) -> usize {
        let fewest = if self.noisy { self.counts.if_noisy } else { self.counts.if_steady };
        fewest.saturating_sub(self.done)
    }

    pub fn left_if_noisy(&self) -> usize {
        self.counts.if_noisy.saturating_sub(self.done)
    }

    /// Fails if the budget can't pay for `trials` more trials. A limit on calls that the user set
    /// is spent to its end instead, unless the run records a snapshot.
    pub fn fits(&self, trials: usize, run: &RunContext) -> Result<(), ProviderError> {
        let (now, budget) = (run.spend(), run.settings().budget);
        let budget = match budget.calls {
            _ if now.calls == 0 || !self.is_informed() => return Ok(()),
            _ if self.counts.records => budget,
            None => Budget::default(),
            Some(_) => return Ok(()),
        };
        // Extrapolate from the start, because `now` includes an unknown share of running trials.
        let (calls, mut then) = (self.calls_for(self.sampled + trials), self.spent_before);
        let scale = (self.sampled + trials) as f64 / self.sampled as f64;
        then.tokens = then.tokens.saturating_add((self.tokens as f64 * scale) as u64);
        then.dollars += self.dollars * scale;
        budget.admits(&then, calls, calls * now.remote_calls / now.calls)
    }

    pub fn calls_for(&self, trials: usize) -> u64 {
        (trials * self.calls / self.sampled.max(1)) as u64
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let trials = self.counts.likely;
        write!(f, "estimate: about {trials} trials")?;
        if self.calls > 0 {
            write!(f, ", {} model calls", self.calls_for(trials))?;
        }
        if self.calls > 0 && !self.unpriced {
            write!(f, ", ${:.2}", self.dollars * trials as f64 / self.sampled as f64)?;
        }
        Ok(())
    }
}
