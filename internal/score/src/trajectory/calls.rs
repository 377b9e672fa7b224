//! Scorers of which calls were made, how often and in what order.

use std::collections::HashMap;

use forge_harness_agent::Reply;
use forge_harness_core::{Arguments, Digest, ToolCall};

use super::{
    ExpectedCall,
    diff::{self, DiffLine, MissingCall},
    expected::ActualCall,
    matching,
};
use crate::{
    Category, Score, ScoreError, Scorer, Scoring, Signature, custom::SimpleScorer,
    excerpt::clipped, json::Surplus,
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
            let missing = MissingCall { call: expected, steps: 0..usize::MAX };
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
        let signature = Signature::new(name).in_label(&self.expected.to_string());
        signature.in_digest(self.expected.digest.to_string()).amount("times", times)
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

/// The agent made these calls, in this order, and no others.
pub fn calls_exactly(expected: impl IntoIterator<Item = impl Into<ExpectedCall>>) -> CallSequence {
    let expected = expected.into_iter().map(Into::into).collect();
    CallSequence { name: "calls_exactly", expected, order: CallOrder::Kept, extra: Surplus::Wrong }
}

/// The agent made these calls in this order, with any others before, between and after them.
pub fn calls_in_order(expected: impl IntoIterator<Item = impl Into<ExpectedCall>>) -> CallSequence {
    CallSequence { name: "calls_in_order", ..calls_exactly(expected).allow_others() }
}

/// The agent made these calls, each as often as it is listed, and no others.
pub fn calls_in_any_order(
    expected: impl IntoIterator<Item = impl Into<ExpectedCall>>,
) -> CallSequence {
    CallSequence { name: "calls_in_any_order", order: CallOrder::Any, ..calls_exactly(expected) }
}

/// The agent called no tool.
pub fn no_calls() -> CallSequence {
    CallSequence { name: "no_calls", ..calls_exactly([""; 0]) }
}

/// The scorer of [`calls_exactly`], [`calls_in_order`], [`calls_in_any_order`] and [`no_calls`].
///
/// It passes only if everything matches. Its score is the number of matched calls, divided by the
/// number expected or, if that is more and other calls are not allowed, by the number made.
#[derive(Clone, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct CallSequence {
    name: &'static str,
    expected: Vec<ExpectedCall>,
    order: CallOrder,
    extra: Surplus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum CallOrder {
    Kept,
    Any,
}

impl CallSequence {
    /// Ignores calls beyond the expected ones.
    pub fn allow_others(self) -> Self {
        Self { extra: Surplus::Ignored, ..self }
    }

    fn compare(&self, reply: &Reply) -> Result<Score, ScoreError> {
        let Self { expected, extra, .. } = self;
        expected.iter().try_for_each(ExpectedCall::validate)?;
        let made = ActualCall::all(reply);
        let out_of = match extra {
            Surplus::Wrong => expected.len().max(made.len()),
            Surplus::Ignored if !expected.is_empty() => expected.len(),
            Surplus::Ignored => {
                let why = "with no expected call and others allowed, every reply would pass";
                return Err(ScoreError::bad_argument(why));
            }
        };
        let fits = |call: usize, step: usize| expected[call].fits(&made[step]);
        let pairs = match self.order {
            CallOrder::Kept => matching::ordered(expected.len(), made.len(), fits),
            CallOrder::Any => {
                let steps = identical_first(expected, &made);
                let fits = |call, at: usize| fits(call, steps[at]);
                let pairs = matching::unordered(expected.len(), made.len(), fits);
                pairs.into_iter().map(|at| Some(steps[at?])).collect()
            }
        };
        let matched = pairs.iter().flatten().count();
        if matched == out_of {
            return Ok(Score::pass("as expected"));
        }
        let failure = diff::failure(self.explain(&pairs, &made));
        Ok(Score { value: matched as f64 / out_of as f64, ..failure })
    }

    fn explain(&self, pairs: &[Option<usize>], made: &[ActualCall<'_>]) -> Vec<DiffLine> {
        let mut spare: Vec<_> = made.iter().map(Some).collect();
        pairs.iter().flatten().for_each(|&step| spare[step] = None);
        let spare: Vec<_> = spare.into_iter().flatten().collect();
        // Where order counts, a missing call belongs between its matched neighbours.
        let in_order = if self.order == CallOrder::Kept { pairs } else { &[] };
        let matched: Vec<_> =
            (0..).zip(in_order).filter_map(|(call, it)| Some((call, (*it)?))).collect();
        let missing = (0..pairs.len()).filter(|&call| pairs[call].is_none()).map(|call| {
            let (earlier, later) = matched.split_at(matched.partition_point(|it| it.0 < call));
            let steps = earlier.last().map_or(0, |it| it.1 + 1)
                ..later.first().map_or(made.len(), |it| it.1);
            MissingCall { call: &self.expected[call], steps }
        });
        let due = |step| {
            let (call, _) = matched.get(matched.partition_point(|it| it.1 < step))?;
            self.expected.get(*call)
        };
        diff::lines(&missing.collect::<Vec<_>>(), &spare, self.extra, due)
    }
}

/// The steps, reordered so that those identical to an expected call come first and in its order.
/// This only speeds up matching, which then finds most pairs without a search.
fn identical_first(expected: &[ExpectedCall], made: &[ActualCall<'_>]) -> Vec<usize> {
    let mut places: HashMap<Digest, Vec<usize>> = HashMap::new();
    for (place, call) in expected.iter().enumerate().rev() {
        places.entry(call.digest).or_default().push(place);
    }
    let mut place = |made: &ToolCall| {
        let Arguments::Json(arguments) = &made.arguments else { return None };
        let mut take = |json: &str| places.get_mut(&Digest::of(&made.name).and(json))?.pop();
        take(&arguments.to_string()).or_else(|| take(""))
    };
    let mut steps: Vec<_> = (0..made.len()).collect();
    steps.sort_by_cached_key(|&step| place(made[step].call).unwrap_or(usize::MAX));
    steps
}

impl Scorer for CallSequence {
    fn signature(&self) -> Signature {
        let names: Vec<_> = self.expected.iter().map(|call| call.name.as_str()).collect();
        let digest =
            self.expected.iter().map(|call| call.digest).fold(Digest::default(), Digest::join);
        Signature::new(self.name)
            .in_label(&clipped(&names.join(", ")).escape_debug().to_string())
            .in_digest(digest.to_string())
            .flag("allow_others", self.extra == Surplus::Ignored && self.name != "calls_in_order")
    }

    fn score(&self, reply: &Reply) -> Scoring {
        self.compare(reply).into()
    }
}
