//! Floors under the candidate's score, and limits on its latency and cost.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    Gate, Policy, Side,
    contrast::Moments,
    ledger::Entry,
    summary::{p95, percent},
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

/// Where the candidate stands to a limit, with what was measured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Standing {
    Kept,
    /// On the wrong side, by no more than noise could explain.
    Doubtful(f64),
    Broken(f64),
    Unmeasurable,
}

impl Limit {
    pub(super) fn all(policy: &Policy) -> Vec<Self> {
        let tags = policy.min_tag_score.iter().map(|(tag, &floor)| Self::Tag(tag.clone(), floor));
        let scorers =
            policy.min_scorer_score.iter().map(|(name, &floor)| Self::Scorer(name.clone(), floor));
        (policy.min_score.map(Self::Score).into_iter().chain(tags).chain(scorers))
            .chain(policy.max_p95_latency.map(|limit| Self::P95Latency(limit.as_secs_f64())))
            .chain(policy.max_cost.map(Self::Cost))
            .collect()
    }

    /// A measured value in this limit's unit.
    pub(super) fn show(&self, value: f64) -> String {
        match self {
            Self::P95Latency(_) => format!("{value:.3} s"),
            Self::Cost(_) => format!("${value:.4}"),
            _ => percent(value),
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Score(value)
        | Self::Tag(_, value)
        | Self::Scorer(_, value)
        | Self::P95Latency(value)
        | Self::Cost(value)) = self;
        let value = self.show(*value);
        match self {
            Self::Score(_) => write!(f, "the floor of {value} for the suite"),
            Self::Tag(tag, _) => write!(f, "the floor of {value} for the tag {tag:?}"),
            Self::Scorer(name, _) => write!(f, "the floor of {value} for the scorer {name:?}"),
            Self::P95Latency(_) => write!(f, "the limit of {value} on p95 latency"),
            Self::Cost(_) => write!(f, "the limit of {value} on the cost a case"),
        }
    }
}

impl Gate {
    /// Every limit is one on a mean over trials: that on p95 latency lets 5% of them be slower.
    pub(super) fn standing(&self, limit: &Limit) -> Standing {
        let (mut total, mut sum, mut variance, mut freedom) = (0.0, 0.0, 0.0, 0.0);
        let (mut step, mut heaviest) = (0.0_f64, 0.0_f64);
        for (index, case) in self.measured() {
            let weight = match limit {
                Limit::Tag(tag, _) if !case.tags.iter().any(|own| **own == **tag) => continue,
                Limit::P95Latency(_) | Limit::Cost(_) => 1.0,
                _ => case.weight,
            };
            let trials = self.ledger.first(index, Side::Candidate, self.rounds);
            let values = trials.iter().filter_map(|trial| self.value(limit, trial));
            let Some(Moments { count, mean, squares, min, max }) = Moments::of(values) else {
                continue;
            };
            total += weight;
            sum += weight * mean;
            variance += weight * weight * squares / (count * (count - 1.0).max(1.0));
            freedom += count - 1.0;
            step = step.max(weight * (max - min) / count);
            heaviest = heaviest.max(weight);
        }
        if total == 0.0 {
            return Standing::Unmeasurable;
        }
        let mean = sum / total;
        let (excess, unit) = match *limit {
            Limit::Score(floor) | Limit::Tag(_, floor) | Limit::Scorer(_, floor) => {
                (floor - mean, 1.0)
            }
            Limit::P95Latency(_) => (mean - 0.05, 1.0),
            Limit::Cost(dollars) => (mean - dollars, mean),
        };
        if excess <= 1e-6 * unit {
            return Standing::Kept;
        }
        if !self.is_last_round() {
            // A flaky case may not have shown itself yet.
            variance += (heaviest * unit / 2.0).powi(2) / f64::from(self.rounds);
        }
        let broken = if freedom == 0.0 {
            self.is_last_round()
        } else {
            // The first correction from a normal bound towards Student's.
            let z = self.bounds.higher;
            excess * total - step / 2.0
                > z * (1.0 + (z * z + 1.0) / (4.0 * freedom)) * variance.sqrt()
        };
        let measured = if let Limit::P95Latency(_) = limit { self.p95_latency() } else { mean };
        if broken { Standing::Broken(measured) } else { Standing::Doubtful(measured) }
    }

    fn value(&self, limit: &Limit, trial: &Entry) -> Option<f64> {
        match limit {
            Limit::Score(_) | Limit::Tag(..) => Some(trial.score),
            Limit::Scorer(name, _) => {
                let marks = self.ledger.marks(trial).iter();
                let marks = marks.filter(|mark| *self.ledger.id(mark.check).name == **name);
                Some(Moments::of(marks.map(|mark| mark.score.into()))?.mean)
            }
            Limit::P95Latency(seconds) => Some((trial.seconds > *seconds as f32).into()),
            Limit::Cost(_) => trial.cost.map(f64::from),
        }
    }

    fn p95_latency(&self) -> f64 {
        let trials = |(index, _)| self.ledger.first(index, Side::Candidate, self.rounds);
        let seconds = self.measured().flat_map(trials).map(|trial| trial.seconds);
        p95(&mut seconds.collect::<Vec<_>>()).unwrap_or_default()
    }
}
