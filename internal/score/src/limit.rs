//! Scorers that limit a reply's length, or the time, tokens or money that it took.

use std::{
    ops::{Bound, RangeBounds, RangeInclusive},
    time::Duration,
};

use forge_harness_agent::Reply;

use super::{
    Category, Diagnosis, Score, ScoreError, ScoreErrorKind, Scorer, Scoring, Signature,
    custom::SimpleScorer, normalize::nfc,
};

/// The reply has this many characters, apart from white space around it: `length(1..=280)`.
pub fn length(range: impl RangeBounds<usize>) -> Length {
    // In `i128`, a bound plus or minus 1 never overflows, and digests agree across platforms.
    let least = match range.start_bound() {
        Bound::Included(&least) => least as i128,
        Bound::Excluded(&under) => under as i128 + 1,
        Bound::Unbounded => 0,
    };
    let most = match range.end_bound() {
        Bound::Included(&most) => most as i128,
        Bound::Excluded(&over) => over as i128 - 1,
        Bound::Unbounded => i128::MAX,
    };
    Length { range: least..=most, unit: Unit::Characters }
}

/// The scorer of [`length`].
#[derive(Clone, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct Length {
    range: RangeInclusive<i128>,
    unit: Unit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Unit {
    Characters,
    Words,
}

impl Length {
    /// Counts words, which white space separates.
    pub fn in_words(self) -> Self {
        Self { unit: Unit::Words, ..self }
    }
}

impl Scorer for Length {
    fn signature(&self) -> Signature {
        let range = match (self.range.start(), self.range.end()) {
            (least, &i128::MAX) => format!("{least}.."),
            (least, most) => format!("{least}..={most}"),
        };
        let signature = Signature::new("length").in_label(&range).in_digest(&range);
        match self.range.is_empty() {
            true => signature.invalid(format!("no length is in {range}")),
            false => signature.flag("in_words", self.unit == Unit::Words),
        }
    }

    fn score(&self, reply: &Reply) -> Scoring {
        let (count, unit) = match self.unit {
            Unit::Characters => (nfc(reply.text.trim()).chars().count() as i128, "characters"),
            Unit::Words => (reply.text.split_whitespace().count() as i128, "words"),
        };
        let hint = if count < *self.range.start() { "say more" } else { "say less" };
        Score::new(self.range.contains(&count), format!("{count} {unit}"))
            .diagnosed(Diagnosis::new(Category::WrongLength, hint))
            .into()
    }
}

/// The reply took no longer than this.
pub fn max_latency(limit: Duration) -> SimpleScorer {
    let signature = Signature::new("max_latency").in_label(&format!("{limit:?}"));
    SimpleScorer::new(signature.in_digest(limit.as_nanos().to_le_bytes()), move |reply| {
        let took = reply.transcript.latency;
        limit_score(took <= limit, format!("took {took:.1?}"), "answer sooner")
    })
}

/// The reply took no more tokens than this, input and output together. Unknown usage is an error.
pub fn max_tokens(limit: u64) -> SimpleScorer {
    SimpleScorer::new(Signature::new("max_tokens").argument(&limit), move |reply| {
        let used = reply.transcript.usage().map(|usage| usage.total());
        used.ok_or_else(|| unknown("usage")).map(|used| {
            limit_score(used <= limit, format!("used {used} tokens"), "read and write fewer tokens")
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
            limit_score(within, format!("cost ${cost:.6}"), "make fewer or cheaper model calls")
        })
    })
}

fn limit_score(within: bool, why: String, hint: &'static str) -> Score {
    Score::new(within, why).diagnosed(Diagnosis::new(Category::OverLimit, hint))
}

fn unknown(what: &str) -> ScoreError {
    let message = format!("the reply's {what} is unknown; report it with `Reply::with_{what}`");
    ScoreError::new(ScoreErrorKind::Unmeasured, message)
}
