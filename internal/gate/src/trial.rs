//! A trial as the gate plans it, and as it comes back.

use std::{fmt, time::Duration};

use forge_harness_core::Digest;
use serde::{Deserialize, Serialize};

use crate::CheckId;

/// Which agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    /// The agent to beat.
    Baseline,
    /// The agent under test.
    Candidate,
}

impl Side {
    pub(super) const BOTH: [Self; 2] = [Self::Baseline, Self::Candidate];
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
    /// The agent.
    pub side: Side,
    /// Counts this agent's trials on this case, from 0.
    pub number: u32,
}

/// Why a trial is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// The first look at a case.
    Screen,
    /// To prove or give up a change in one case, or to try a critical case again.
    Confirm,
    /// Part of another whole round.
    Extend,
    /// For a snapshot.
    Record,
}

/// A trial that can start now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Planned {
    /// Which trial.
    pub id: TrialId,
    /// Why.
    pub purpose: Purpose,
}

/// What came of a trial.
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
    /// A cache gave a screening trial its reply or a judge's. It may raise a doubt, but decides and
    /// excuses nothing. Leave it unset where the whole run is replayed.
    pub cached: bool,
    /// An earlier attempt at it ended in an error of the agent's own.
    pub erred: bool,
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

/// A trial's score, and whether it passed.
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
    /// A trial that was cut short fails, and what it missed counts as one failed check. The gate
    /// puts the checks that it knows the case to have in that one's place.
    pub fn grade(&self, pass_mark: Option<f64>) -> Grade {
        self.sum().grade(self.ending, 0.0, pass_mark)
    }

    /// Whether the checks that ran fall short by themselves, however the trial ended.
    pub(super) fn checks_fall_short(&self, pass_mark: Option<f64>) -> bool {
        !self.sum().grade(TrialEnding::Finished, 0.0, pass_mark).passed
    }

    fn sum(&self) -> GradeSum {
        let mut sum = GradeSum::default();
        for check in &self.checks {
            sum.add(check.weight, check.score, check.passed, check.critical);
        }
        sum
    }

    /// Whether every number is one that can go into a mean.
    pub(super) fn is_sound(&self) -> bool {
        let sound = |number: f64| number.is_finite() && number >= 0.0;
        self.cost.is_none_or(sound)
            && self.checks.iter().all(|check| sound(check.score) && sound(check.weight))
    }
}

/// The checks that ran, added up.
#[derive(Default)]
pub(super) struct GradeSum {
    count: f64,
    weight: f64,
    earned: f64,
    failed: bool,
    failed_critical: bool,
}

impl GradeSum {
    pub fn add(&mut self, weight: f64, score: f64, passed: bool, critical: bool) {
        self.count += 1.0;
        self.weight += weight;
        self.earned += weight * score;
        self.failed |= !passed;
        self.failed_critical |= critical && !passed;
    }

    /// `missed` is the weight of the checks that an early ending is known to have kept from running.
    pub fn grade(&self, ending: TrialEnding, missed: f64, pass_mark: Option<f64>) -> Grade {
        let finished = matches!(ending, TrialEnding::Finished | TrialEnding::Mute);
        let score = if self.weight == 0.0 {
            f64::from(finished && !self.failed)
        } else if finished {
            self.earned / self.weight
        } else {
            let missed = if missed > 0.0 { missed } else { self.weight / self.count };
            self.earned / (self.weight + missed)
        };
        let enough = match pass_mark {
            // A sum of tenths can land a hair under the mark that it should meet.
            Some(mark) => score >= mark - 1e-9 && !self.failed_critical,
            None => !self.failed,
        };
        Grade { score, passed: finished && enough }
    }
}
