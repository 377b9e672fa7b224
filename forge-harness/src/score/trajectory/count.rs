//! Scorers of how often tools were called.

use forge_harness_agent::Reply;

use super::{
    ExpectedCall,
    actual::ActualCall,
    diff::{self, DiffLine},
};
use crate::score::{
    Category, Score, ScoreError, Scorer, Scoring, Signature, json_diff::Surplus,
    simple::SimpleScorer,
};

/// The agent made this call at least once: a tool's name, or a [`call`](super::call).
pub fn called(expected: impl Into<ExpectedCall>) -> Called {
    Called { expected: expected.into(), times: None }
}

/// The agent never made this call. A call of that tool with malformed arguments counts as one.
pub fn never_called(expected: impl Into<ExpectedCall>) -> Called {
    called(expected).times(0)
}

/// The scorer of [`called`] and [`never_called`].
#[derive(Clone, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct Called {
    expected: ExpectedCall,
    times: Option<usize>,
}

impl Called {
    /// Exactly this many times.
    pub fn times(self, times: usize) -> Self {
        Self { times: Some(times), ..self }
    }

    fn count(&self, reply: &Reply) -> Result<Score, ScoreError> {
        let Self { expected, times } = self;
        expected.validate()?;
        let fits = if *times == Some(0) { ExpectedCall::may_fit } else { ExpectedCall::fits };
        let made = ActualCall::all(reply);
        let (found, others): (Vec<_>, _) = made.iter().partition(|made| fits(expected, made));
        let (count, wanted) = (found.len(), times.unwrap_or(1));
        let lines = if count < wanted {
            let missing = diff::MissingCall { call: expected, steps: 0..usize::MAX };
            diff::lines(&[missing], &others, Surplus::Ignored, |_| None)
        } else if count > wanted && times.is_some() {
            found[wanted..].iter().copied().map(DiffLine::unexpected).collect()
        } else {
            return Ok(Score::pass(format!("{count} such {}", calls(count))));
        };
        let failure = diff::failure(lines);
        Ok(match wanted {
            0 | 1 => failure,
            _ => Score {
                why: format!("{count} of {wanted} calls\n{}", failure.why).into(),
                ..failure
            },
        })
    }
}

impl Scorer for Called {
    fn signature(&self) -> Signature {
        let name = if self.times == Some(0) { "never_called" } else { "called" };
        let times = self.times.filter(|&times| times > 0).map(|times| times as f64);
        self.expected.sign(Signature::new(name)).amount("times", times)
    }

    fn score(&self, reply: &Reply) -> Scoring {
        self.count(reply).into()
    }
}

/// The agent made at most this many tool calls.
pub fn max_steps(limit: usize) -> SimpleScorer {
    SimpleScorer::new(Signature::new("max_steps").argument(&limit), move |reply| {
        let steps = reply.transcript.tool_calls().count();
        let score = Score::new(steps <= limit, format!("{steps} {}", calls(steps)));
        score.diagnosed(Category::TooManySteps)
    })
}

fn calls(count: usize) -> &'static str {
    if count == 1 { "call" } else { "calls" }
}
