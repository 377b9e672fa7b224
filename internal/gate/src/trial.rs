//! A trial as the gate plans it, and as it comes back.

use std::{fmt, sync::Arc, time::Duration};

use forge_harness_core::Digest;
use serde::{Deserialize, Serialize};

/// One of the two agents that are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    /// The agent to beat.
    Baseline,
    /// The agent under test.
    Candidate,
}

impl Side {
    pub(crate) const BOTH: [Self; 2] = [Self::Baseline, Self::Candidate];
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Baseline => "baseline",
            Self::Candidate => "candidate",
        })
    }
}

/// One agent on one case, once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TrialId {
    /// The case's position in the list that the gate was given.
    pub case: usize,
    /// Which agent runs it.
    pub side: Side,
    /// Counts this agent's trials on this case, from 0.
    pub number: u32,
}

/// Why a trial is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// Screening: the first trial of a case.
    Screen,
    /// To confirm or clear a change that screening saw, or to repeat a critical case.
    Confirm,
    /// Part of a further whole round, for the test of the suite.
    Extend,
    /// For a snapshot.
    Record,
    /// To see whether the agent repeats the recorded trial with the same number.
    Replay,
}

/// A trial that can start now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Planned {
    /// Which trial.
    pub id: TrialId,
    /// Why it is run.
    pub purpose: Purpose,
}

impl Planned {
    /// Whether its model calls may be sent. Only a case's first replay goes on live from where it
    /// differs, since that is where most changes show and the case then needs the trial anyway.
    pub fn may_call(&self) -> bool {
        self.purpose != Purpose::Replay || (self.id.side, self.id.number) == (Side::Candidate, 0)
    }
}

/// A trial's result.
#[derive(Clone, Debug, PartialEq)]
pub enum Measurement {
    /// It could not be measured, retries included. Its case is unmeasured and gets no more trials.
    Error,
    /// It passed or failed.
    Scored(Scores),
}

impl From<Scores> for Measurement {
    fn from(scores: Scores) -> Self {
        Self::Scored(scores)
    }
}

/// The scores of a trial that passed or failed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scores {
    /// The checks that ran.
    pub checks: Vec<CheckScore>,
    /// Whether the task ran to its end.
    pub ending: TrialEnding,
    /// A digest of the agent's answers, which tells whether it is steady.
    pub answers: Digest,
    /// How long the agent took.
    pub latency: Duration,
    /// What it cost, in dollars, if that is known.
    pub cost: Option<f64>,
    /// Whether the cache served this screening trial's reply, or a judge's. Such a trial can call
    /// for fresh ones, but is never evidence itself. Leave it unset in a wholly replayed run.
    pub cached: bool,
    /// Whether an earlier attempt at it ended in an error of the agent's own.
    pub erred: bool,
    /// Whether it is a replay that made the recorded requests, and got the recorded scores.
    pub as_recorded: bool,
}

/// Identifies a check within its case, from one trial or run to the next.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CheckId {
    /// The scorer's name, such as `contains`.
    pub name: Arc<str>,
    /// 1 for the first check of that name in a trial, 2 for the second.
    pub ordinal: u32,
}

impl fmt::Display for CheckId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ordinal {
            1 => f.write_str(&self.name),
            ordinal => write!(f, "{}#{ordinal}", self.name),
        }
    }
}

/// One check's result.
#[derive(Clone, Debug, PartialEq)]
pub struct CheckScore {
    /// Which check.
    pub id: CheckId,
    /// Its weight in the trial's score.
    pub weight: f64,
    /// Whether failing it is a critical failure.
    pub critical: bool,
    /// From 0 to 1.
    pub score: f64,
    /// Whether it passed.
    pub passed: bool,
}

/// How a trial ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrialEnding {
    /// The task ran to its end. A check that is absent did not apply.
    #[default]
    Finished,
    /// The task ran to its end, and the agent said and did nothing.
    Mute,
    /// The agent failed after some reply. A check that is absent has failed.
    CutShort,
    /// The agent failed before any reply. A check that is absent has failed.
    NoReply,
}

impl TrialEnding {
    pub(crate) fn is_finished(self) -> bool {
        matches!(self, Self::Finished | Self::Mute)
    }
}

/// A trial's result over all of its checks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grade {
    /// The weighted mean of its checks.
    pub score: f64,
    /// Whether it passed.
    pub passed: bool,
}

impl Scores {
    /// A finished trial with one check, which scored 1 or 0.
    pub fn pass_or_fail(check: &str, passed: bool) -> Self {
        let id = CheckId { name: check.into(), ordinal: 1 };
        let check = CheckScore { id, weight: 1.0, critical: false, score: passed.into(), passed };
        Self { checks: vec![check], answers: Digest::of([u8::from(passed)]), ..Self::default() }
    }

    /// The trial's score and whether it passed.
    ///
    /// A trial that was cut short fails, and what it missed counts as one failed check. Where the
    /// gate knows which checks those are, it counts them instead.
    pub fn grade(&self, pass_mark: Option<f64>) -> Grade {
        self.totals().grade(self.ending, 0.0, pass_mark)
    }

    /// Whether the checks that ran fail the trial by themselves, however it ended.
    pub(crate) fn checks_fail(&self, pass_mark: Option<f64>) -> bool {
        !self.totals().grade(TrialEnding::Finished, 0.0, pass_mark).passed
    }

    fn totals(&self) -> CheckTotals {
        let mut totals = CheckTotals::default();
        for check in &self.checks {
            totals.add(check.weight, check.score, check.passed, check.critical);
        }
        totals
    }

    /// Whether every number is finite and not negative.
    pub(crate) fn are_valid(&self) -> bool {
        let valid = |number: f64| number.is_finite() && number >= 0.0;
        self.cost.is_none_or(valid)
            && self.checks.iter().all(|check| valid(check.score) && valid(check.weight))
    }
}

/// Sums over the checks of a trial that ran.
#[derive(Default)]
pub(crate) struct CheckTotals {
    count: f64,
    weight: f64,
    earned: f64,
    failed: bool,
    failed_critical: bool,
}

impl CheckTotals {
    pub fn add(&mut self, weight: f64, score: f64, passed: bool, critical: bool) {
        self.count += 1.0;
        self.weight += weight;
        self.earned += weight * score;
        self.failed |= !passed;
        self.failed_critical |= critical && !passed;
    }

    /// `missed` is the weight of the checks that are known not to have been reached.
    pub fn grade(&self, ending: TrialEnding, missed: f64, pass_mark: Option<f64>) -> Grade {
        let finished = ending.is_finished();
        let score = if self.weight == 0.0 {
            f64::from(finished && !self.failed)
        } else if finished {
            self.earned / self.weight
        } else {
            let missed = if missed > 0.0 { missed } else { self.weight / self.count };
            self.earned / (self.weight + missed)
        };
        let enough = match pass_mark {
            // Rounding can leave a sum just under a mark that it meets.
            Some(mark) => score >= mark - 1e-9 && !self.failed_critical,
            None => !self.failed,
        };
        Grade { score, passed: finished && enough }
    }
}
