//! Scorers that limit the time, tokens or money that a reply took.

use std::time::Duration;

use super::{
    Category, Diagnosis, Score, ScoreError, ScoreErrorKind, Signature, simple::SimpleScorer,
};

/// The reply took no longer than this.
pub fn max_latency(limit: Duration) -> SimpleScorer {
    let signature = Signature::new("max_latency").in_label(&format!("{limit:?}"));
    SimpleScorer::new(signature.in_digest(limit.as_nanos().to_le_bytes()), move |reply| {
        let took = reply.transcript.latency;
        score(took <= limit, format!("took {took:.1?}"), "answer sooner")
    })
}

/// The reply took no more tokens than this, input and output together. Unknown usage is an error.
pub fn max_tokens(limit: u64) -> SimpleScorer {
    SimpleScorer::new(Signature::new("max_tokens").argument(&limit), move |reply| {
        let used = reply.transcript.usage().map(|usage| usage.total());
        used.ok_or_else(|| unknown("usage")).map(|used| {
            score(used <= limit, format!("used {used} tokens"), "read and write fewer tokens")
        })
    })
}

/// The reply cost no more dollars than this. An unknown cost is an error.
pub fn max_cost(dollars: f64) -> SimpleScorer {
    SimpleScorer::new(Signature::new("max_cost").amount("dollars", Some(dollars)), move |reply| {
        let cost = reply.transcript.cost().filter(|cost| cost.is_finite() && *cost >= 0.0);
        cost.ok_or_else(|| unknown("cost")).map(|cost| {
            // Allow for rounding: costs of 0.1 and 0.2 add up to just over 0.3.
            let within = cost <= dollars * (1.0 + 1e-12);
            score(within, format!("cost ${cost:.6}"), "make fewer or cheaper model calls")
        })
    })
}

fn score(within: bool, why: String, hint: &'static str) -> Score {
    Score::new(within, why).diagnosed(Diagnosis::new(Category::OverLimit, hint))
}

fn unknown(what: &str) -> ScoreError {
    let message = format!("the reply's {what} is unknown; report it with `Reply::with_{what}`");
    ScoreError::new(ScoreErrorKind::Unmeasured, message)
}
