//! Floors under the candidate's score, and limits on its latency and cost.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    Policy, Side,
    experiment::{CaseData, Experiment, ObservedTrial},
    stats::{p95, stratified::Moments},
};

/// A floor or a limit of the policy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    /// The floor under the suite's score.
    Score(f64),
    /// The floor under a tag's score.
    Tag(String, f64),
    /// The floor under a scorer's score.
    Scorer(String, f64),
    /// The limit on p95 latency, in seconds.
    P95Latency(f64),
    /// The limit on the mean cost a case, in dollars.
    Cost(f64),
}

/// The result of testing a limit. Where it is missed, this has the measured value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum LimitStatus {
    Met,
    /// Missed by no more than noise could explain.
    InDoubt(f64),
    Broken(f64),
    Unmeasurable,
}

impl Limit {
    pub(crate) fn all(policy: &Policy) -> impl Iterator<Item = Self> {
        let tags = policy.min_tag_score.iter().map(|(tag, &floor)| Self::Tag(tag.clone(), floor));
        let scorers =
            policy.min_scorer_score.iter().map(|(name, &floor)| Self::Scorer(name.clone(), floor));
        (policy.min_score.map(Self::Score).into_iter().chain(tags).chain(scorers))
            .chain(policy.max_p95_latency.map(|limit| Self::P95Latency(limit.as_secs_f64())))
            .chain(policy.max_cost.map(Self::Cost))
    }

    /// A one-sided t-test of the mean of the trials' [values](Self::value), stratified by case.
    pub(crate) fn test(&self, experiment: &Experiment) -> LimitStatus {
        let (mut weights, mut sum, mut variance, mut freedom) = (0.0, 0.0, 0.0, 0.0);
        // The most that one trial can move `sum`, for the continuity correction.
        let (mut step, mut max_weight) = (0.0_f64, 0.0_f64);
        for case in experiment.measured() {
            let weight = match self {
                Self::Tag(tag, _) if !case.info.has_tag(tag) => continue,
                Self::P95Latency(_) | Self::Cost(_) => 1.0,
                _ => case.info.weight,
            };
            let values =
                case.in_rounds(Side::Candidate).iter().filter_map(|it| self.value(&case, it));
            let Some(Moments { count, mean, squares, min, max }) = Moments::of(values) else {
                continue;
            };
            weights += weight;
            sum += weight * mean;
            variance += weight * weight * squares / (count * (count - 1.0).max(1.0));
            freedom += count - 1.0;
            step = step.max(weight * (max - min) / count);
            max_weight = max_weight.max(weight);
        }
        if weights == 0.0 {
            return LimitStatus::Unmeasurable;
        }
        let mean = sum / weights;
        let (miss, scale) = match *self {
            Self::Score(floor) | Self::Tag(_, floor) | Self::Scorer(_, floor) => {
                (floor - mean, 1.0)
            }
            Self::P95Latency(_) => (mean - 0.05, 1.0),
            Self::Cost(dollars) => (mean - dollars, mean),
        };
        if miss <= 1e-6 * scale {
            return LimitStatus::Met;
        }
        let last_round = experiment.is_last_round();
        if !last_round {
            // Allows for one flaky case that has not varied yet.
            variance += (max_weight * scale / 2.0).powi(2) / f64::from(experiment.rounds);
        }
        // The first term of the Cornish–Fisher expansion of Student's t.
        let z = experiment.design.thresholds.higher_z;
        let t = z * (1.0 + (z * z + 1.0) / (4.0 * freedom));
        // One trial a case gives no variance, so the mean itself decides if no round can follow.
        let broken = if freedom == 0.0 {
            last_round
        } else {
            miss * weights - step / 2.0 > t * variance.sqrt()
        };
        let measured = if let Self::P95Latency(_) = self { p95_latency(experiment) } else { mean };
        if broken { LimitStatus::Broken(measured) } else { LimitStatus::InDoubt(measured) }
    }

    /// What a trial adds to the mean. For p95 latency it is 1 if too slow, as 5% of trials may be.
    fn value(&self, case: &CaseData, trial: &ObservedTrial) -> Option<f64> {
        match self {
            Self::Score(_) | Self::Tag(..) => Some(trial.score),
            Self::Scorer(name, _) => {
                let own =
                    case.checks(trial).iter().filter(|it| *case.check_id(it.key).name == **name);
                Some(Moments::of(own.map(|check| check.score.into()))?.mean)
            }
            Self::P95Latency(seconds) => Some((trial.seconds > *seconds as f32).into()),
            Self::Cost(_) => trial.cost.map(f64::from),
        }
    }

    /// Formats a value in this limit's unit.
    pub(crate) fn show(&self, value: f64) -> String {
        match self {
            Self::P95Latency(_) => format!("{value:.3} s"),
            Self::Cost(_) => format!("${value:.4}"),
            _ => format!("{:.1}%", value * 100.0),
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, value, subject) = match self {
            Self::Score(floor) => ("floor", floor, "for the suite".to_owned()),
            Self::Tag(tag, floor) => ("floor", floor, format!("for the tag {tag:?}")),
            Self::Scorer(name, floor) => ("floor", floor, format!("for the scorer {name:?}")),
            Self::P95Latency(limit) => ("limit", limit, "on p95 latency".to_owned()),
            Self::Cost(limit) => ("limit", limit, "on the cost a case".to_owned()),
        };
        write!(f, "the {kind} of {} {subject}", self.show(*value))
    }
}

fn p95_latency(experiment: &Experiment) -> f64 {
    let trials = experiment.measured().flat_map(|case| case.in_rounds(Side::Candidate));
    p95(&mut trials.map(|trial| trial.seconds).collect::<Vec<_>>()).unwrap_or_default()
}
