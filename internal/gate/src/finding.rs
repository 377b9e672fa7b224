//! What the gate found in one case.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{Against, Tally};

/// One case's finding, and the trials behind it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CaseResult {
    /// The case's id.
    pub id: Arc<str>,
    /// What was found.
    pub finding: Finding,
    /// Whether this case is a reason that the run fails.
    pub red: bool,
    /// The live baseline's trials or, without one, the snapshot's.
    pub baseline: Option<Counts>,
    /// The snapshot's, where there is a live baseline too.
    pub snapshot: Option<Counts>,
    /// The candidate's.
    pub candidate: Counts,
    /// Whether the candidate replays the base's recording of it. The counts are then those trials'.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub not_reached: bool,
}

/// Counts of all of one side's trials of one case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    /// How many passed.
    pub passed: u32,
    /// How many passed or failed.
    pub trials: u32,
    /// How many more could not be measured.
    pub errors: u32,
    /// The mean score of those that passed or failed.
    pub score: Option<f64>,
}

impl From<&Tally> for Counts {
    fn from(tally: &Tally) -> Self {
        Self { passed: tally.passed, trials: tally.trials, errors: 0, score: Some(tally.mean) }
    }
}

/// What was found in a case. Where several apply, it is the most severe.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Finding {
    /// It passed, and is no different.
    Passed,
    /// It failed, and is not shown to be worse than its baseline, if it has one.
    KnownFailure,
    /// It is proven to score higher, and passes.
    Fixed,
    /// It scored higher in screening, which was not proven.
    Improved,
    /// It passes some trials and fails others.
    Flaky,
    /// It looks worse, which was not proven.
    Suspected,
    /// It is proven to be worse. Its line is red unless the policy allows that.
    Regressed(Box<Regression>),
    /// It is proven to be worse, and an accept entry covers that.
    Accepted,
    /// It must pass, and mostly fails.
    MustPassBroken,
    /// A critical case or check failed.
    CriticalFailure(Box<CriticalFailure>),
    /// A trial met an error, or the run stopped before the case was screened.
    Unmeasured,
}

/// A proven regression of one case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Regression {
    /// The baseline that it is proven against. Where both show it, the live one.
    pub against: Against,
    /// The checks that are proven worse. Empty where only the case's total is.
    pub checks: Vec<String>,
}

/// The failure of a critical case or check.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CriticalFailure {
    /// How many of the candidate's trials had it.
    pub failed: u32,
    /// The critical checks that failed. Empty where only the case is critical.
    pub checks: Vec<String>,
    /// Whether the case is also proven to be worse than its baseline.
    pub regressed: bool,
}

impl Finding {
    /// The name of its variant, as stored. Unlike its `Display`, this names no check.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::KnownFailure => "known_failure",
            Self::Fixed => "fixed",
            Self::Improved => "improved",
            Self::Flaky => "flaky",
            Self::Suspected => "suspected",
            Self::Regressed(_) => "regressed",
            Self::Accepted => "accepted",
            Self::MustPassBroken => "must_pass_broken",
            Self::CriticalFailure(_) => "critical_failure",
            Self::Unmeasured => "unmeasured",
        }
    }

    /// Whether the case is proven to be worse than a baseline, and no entry accepts that.
    pub fn is_regression(&self) -> bool {
        match self {
            Self::Regressed(_) => true,
            Self::CriticalFailure(failure) => failure.regressed,
            _ => false,
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::KnownFailure => "known failure",
            Self::Improved => "improved, not proven",
            Self::Suspected => "suspected, not proven",
            Self::MustPassBroken => "must pass, but mostly fails",
            Self::CriticalFailure(_) => "critical failure",
            _ => self.kind(),
        })?;
        let checks = match self {
            Self::Regressed(regression) => &regression.checks[..],
            Self::CriticalFailure(failure) => &failure.checks,
            _ => &[],
        };
        if checks.is_empty() { Ok(()) } else { write!(f, " in {}", checks.join(", ")) }
    }
}

/// The finding with its evidence, such as `regressed: baseline passed 6/6, candidate 0/6`.
impl fmt::Display for CaseResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let candidate = &self.candidate;
        let baseline = match &self.finding {
            Finding::CriticalFailure(failure) => {
                write!(f, "{}: {} of {} trials", self.finding, failure.failed, candidate.trials)?;
                if failure.failed < candidate.trials {
                    f.write_str("; if it may flake, mark it must_pass instead of critical")?;
                }
                return Ok(());
            }
            Finding::Regressed(regression) if regression.against == Against::Snapshot => {
                self.snapshot.or(self.baseline).map(|counts| ("snapshot", counts))
            }
            _ => self.baseline.map(|counts| ("baseline", counts)),
        };
        match &self.finding {
            Finding::Regressed(_) => f.write_str("regressed: ")?,
            finding => write!(f, "{finding}: ")?,
        }
        match baseline {
            Some((name, counts)) => write!(f, "{name} passed {counts}, candidate {candidate}"),
            None => write!(f, "candidate passed {candidate}"),
        }
    }
}

/// `3/4`, with the score where that differs from the pass rate, and any errors.
impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.passed, self.trials)?;
        let rate = f64::from(self.passed) / f64::from(self.trials);
        if let Some(score) = self.score.filter(|score| (score - rate).abs() > 1e-3) {
            write!(f, " (score {score:.2})")?;
        }
        match self.errors {
            0 => Ok(()),
            1 => f.write_str(" with 1 error"),
            errors => write!(f, " with {errors} errors"),
        }
    }
}
