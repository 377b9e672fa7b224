//! Limits on what a reply took.

use std::time::Duration;

use forge_harness_core::Transcript;

use super::{Category, Diagnosis, Score, ScoreError, ScoreErrorKind, Scorer, Scoring, Signature};
use crate::agent::Reply;

/// The reply took no longer than this.
pub fn max_latency(limit: Duration) -> Limit {
    Limit(Most::Latency(limit))
}

/// The reply took no more tokens than this, input and output together. Unknown usage is an error.
pub fn max_tokens(limit: u64) -> Limit {
    Limit(Most::Tokens(limit))
}

/// The reply cost no more dollars than this. An unknown cost is an error.
pub fn max_cost(dollars: f64) -> Limit {
    Limit(Most::Dollars(dollars))
}

/// The scorer of [`max_latency`], [`max_tokens`] and [`max_cost`].
#[derive(Clone, Copy, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct Limit(Most);

#[derive(Clone, Copy, Debug)]
enum Most {
    Latency(Duration),
    Tokens(u64),
    Dollars(f64),
}

impl Scorer for Limit {
    fn signature(&self) -> Signature {
        match self.0 {
            Most::Latency(limit) => Signature::new("max_latency")
                .shown(&format!("{limit:?}"))
                .hidden(limit.as_nanos().to_le_bytes()),
            Most::Tokens(limit) => Signature::new("max_tokens").argument(&limit),
            Most::Dollars(limit) => Signature::new("max_cost").amount("dollars", Some(limit)),
        }
    }

    fn score(&self, reply: &Reply) -> Scoring {
        self.0.score(&reply.transcript).into()
    }
}

impl Most {
    fn score(self, transcript: &Transcript) -> Result<Score, ScoreError> {
        let unknown = |what, method| {
            let message =
                format!("the reply's {what} is unknown; report it with `Reply::{method}`");
            ScoreError::new(ScoreErrorKind::Unmeasured, message)
        };
        let (within, why, hint) = match self {
            Self::Latency(limit) => {
                let took = transcript.latency;
                (took <= limit, format!("took {took:.1?}"), "answer sooner")
            }
            Self::Tokens(limit) => {
                let used =
                    transcript.usage().ok_or_else(|| unknown("usage", "with_usage"))?.total();
                (used <= limit, format!("used {used} tokens"), "read and write fewer tokens")
            }
            Self::Dollars(limit) => {
                let cost = transcript.cost().filter(|cost| cost.is_finite() && *cost >= 0.0);
                let cost = cost.ok_or_else(|| unknown("cost", "with_cost"))?;
                // A sum of floats can overshoot: 0.1 + 0.2 is within 0.3.
                let within = cost <= limit * (1.0 + 1e-12);
                (within, format!("cost ${cost:.6}"), "make fewer or cheaper model calls")
            }
        };
        Ok(Score::new(within, why).diagnosed(Diagnosis::new(Category::OverLimit, hint)))
    }
}
