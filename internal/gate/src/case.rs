//! What the gate is told before any trial: the cases, and their stored scores.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    CheckId,
    stats::{odds::Passes, stratified::Moments},
};

/// A case, as far as the gate needs to know it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CaseInfo {
    /// Unique in the suite.
    pub id: Arc<str>,
    /// Its weight in the suite's score.
    pub weight: f64,
    /// Whether one failed trial of the candidate rejects.
    pub critical: bool,
    /// Whether it rejects when it mostly fails, whatever the baseline did.
    pub must_pass: bool,
    /// Whether it is hidden from `improve`'s proposer, and summarised separately.
    pub held_out: bool,
    /// The groups that it is reported in.
    pub tags: Vec<Arc<str>>,
    /// The score from which a trial passes. Without one, every check has to pass.
    pub pass_mark: Option<f64>,
    /// Its scores in the snapshot.
    pub stored: Option<StoredCase>,
    /// Set if it was edited since those were recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edit: Option<Box<Edit>>,
    /// How many trials of it a recording holds. Each agent's first trial numbers are their replays.
    #[serde(default)]
    pub replays: u32,
    /// Whether those are known to be the base's. Others count only if the base replays them too.
    #[serde(default)]
    pub recorded_by_base: bool,
}

/// What is left of an edited case's line in the snapshot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    /// The checks that are as they were, of the same question. Their stored scores still hold.
    pub same_checks: Vec<CheckId>,
}

impl CaseInfo {
    /// An ordinary case of weight 1 that no snapshot holds.
    pub fn new(id: impl Into<Arc<str>>) -> Self {
        Self {
            id: id.into(),
            weight: 1.0,
            critical: false,
            must_pass: false,
            held_out: false,
            tags: Vec::new(),
            pass_mark: None,
            stored: None,
            edit: None,
            replays: 0,
            recorded_by_base: false,
        }
    }

    pub(crate) fn has_tag(&self, tag: &str) -> bool {
        self.tags.iter().any(|own| **own == *tag)
    }
}

/// One agent's scores on one case, as a snapshot stores them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredCase {
    /// The trials' scores.
    pub total: Tally,
    /// Each check's scores, over the trials that it applied to.
    pub checks: Vec<StoredCheck>,
}

/// The stored scores of one check.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredCheck {
    /// Which check.
    pub id: CheckId,
    /// Its weight, which a trial loses if it is cut short before the check.
    pub weight: f64,
    /// Whether failing it is a critical failure.
    pub critical: bool,
    /// Its scores.
    pub tally: Tally,
}

impl StoredCheck {
    /// Finds a check in a list that is sorted by id.
    pub(crate) fn find<'a>(sorted: &'a [Self], id: &CheckId) -> Option<&'a Self> {
        sorted.get(sorted.binary_search_by(|check| check.id.cmp(id)).ok()?)
    }
}

/// Summary statistics of some scores. Rounding them to 4 decimals never looks like a change.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// How many scores, at least 1.
    pub trials: u32,
    /// How many of them passed.
    pub passed: u32,
    /// How many of them needed another attempt after an error of the agent's own.
    #[serde(default)]
    pub erred: u32,
    /// Their mean.
    pub mean: f64,
    /// The lowest.
    pub min: f64,
    /// The highest.
    pub max: f64,
    /// Their standard deviation, dividing by `trials`.
    pub spread: f64,
}

impl Tally {
    /// The tally of scores, each with whether it passed. `None` if there are none.
    pub fn of(scores: impl IntoIterator<Item = (f64, bool)>) -> Option<Self> {
        let mut passed = 0;
        let moments = Moments::of(scores.into_iter().map(|(score, pass)| {
            passed += u32::from(pass);
            score
        }))?;
        let Moments { count, mean, squares, min, max } = moments;
        let spread = (squares / count).sqrt();
        Some(Self { trials: count as u32, passed, erred: 0, mean, min, max, spread })
    }

    /// The tally of scores that are 1 for a pass and 0 for a fail. A snapshot stores such a
    /// tally as its two counts alone.
    pub fn pass_or_fail(passed: u32, trials: u32) -> Self {
        let mean = f64::from(passed) / f64::from(trials.max(1));
        let (min, max) = (f64::from(passed == trials), f64::from(passed > 0));
        Self { trials, passed, erred: 0, mean, min, max, spread: (mean * (1.0 - mean)).sqrt() }
    }

    pub(crate) fn has_failures(&self) -> bool {
        self.passed < self.trials
    }

    pub(crate) fn passes(&self) -> Passes {
        Passes { passed: self.passed, trials: self.trials }
    }

    pub(crate) fn moments(&self) -> Moments {
        let count = f64::from(self.trials);
        let squares = count * self.spread * self.spread;
        Moments { count, mean: self.mean, squares, min: self.min, max: self.max }
    }
}
