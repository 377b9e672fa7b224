//! Says, step by step, how the calls that were made differ from those expected.

use std::{iter, ops::Range};

use forge_harness_core::{Arguments, ToolCall};

use super::{ExpectedCall, made::Made, matching::unordered};
use crate::score::{Category, Score, signature::clipped};

/// How many lines a diff shows, and how many differences a line.
const LINES: usize = 12;
const DIFFERENCES: usize = 4;

/// One thing that is wrong.
pub(super) struct Line {
    /// `None` for a call that was never made.
    pub step: Option<usize>,
    pub category: Category,
    pub what: String,
}

impl Line {
    pub fn unexpected(made: &Made<'_>) -> Self {
        let what = format!("unexpected {}", shown(made));
        Self { step: Some(made.step), category: Category::UnexpectedCall, what }
    }
}

/// Whether calls beyond the expected ones are wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ExtraCalls {
    Wrong,
    Ignored,
}

/// An expected call that was not made, and the steps at which it could have been.
pub(super) struct Missing<'a> {
    pub call: &'a ExpectedCall,
    pub steps: Range<usize>,
}

/// Explains what matching left over on either side, pairing what was probably meant to be a pair.
/// `due` gives the call that was expected next at a step, where there is an order.
pub(super) fn lines<'a>(
    missing: &[Missing<'_>],
    spare: &[&Made<'_>],
    extra: ExtraCalls,
    due: impl Fn(usize) -> Option<&'a ExpectedCall>,
) -> Vec<Line> {
    let fits = |call: usize, at: usize| missing[call].call.fits(spare[at]);
    let moved = unordered(missing.len(), spare.len(), fits);
    let mut spare: Vec<_> = spare.iter().copied().map(Some).collect();
    let (mut lines, mut absent) = (Vec::new(), Vec::new());
    let moved: Vec<_> = moved.into_iter().map(|at| spare[at?].take()).collect();
    for (missing, moved) in missing.iter().zip(moved) {
        let line = match moved {
            Some(made) => {
                let what = format!("{} is out of order", shown(made));
                Some(Line { step: Some(made.step), category: Category::CallOrder, what })
            }
            None => nearest(missing.call, &mut spare),
        };
        match line {
            Some(line) => lines.push(line),
            None => absent.push(missing),
        }
    }
    let mut spare = spare.into_iter().flatten().filter(|_| extra == ExtraCalls::Wrong).peekable();
    let extra_call = |made: &Made<'_>| match due(made.step) {
        Some(due) => {
            let what = format!("expected {due}, got an extra {}", shown(made));
            Line { step: Some(made.step), category: Category::UnexpectedCall, what }
        }
        None => Line::unexpected(made),
    };
    for Missing { call, steps } in absent {
        lines.extend(
            iter::from_fn(|| spare.next_if(|made| made.step < steps.start)).map(extra_call),
        );
        lines.push(match spare.next_if(|made| steps.contains(&made.step)) {
            Some(made) => Line {
                step: Some(made.step),
                category: Category::WrongTool,
                what: format!("expected {call}, got {}", shown(made)),
            },
            None => Line { step: None, category: Category::MissingCall, what: call.to_string() },
        });
    }
    lines.extend(spare.map(extra_call));
    lines
}

/// Takes the spare call of the same tool that differs least, among the first few.
fn nearest(expected: &ExpectedCall, spare: &mut [Option<&Made<'_>>]) -> Option<Line> {
    let same = spare.iter_mut().filter(|it| it.is_some_and(|made| made.call.name == expected.name));
    let compared = same.take(LINES).filter_map(|it| Some((expected.differences((*it)?), it)));
    let (mut differences, slot) = compared.min_by_key(|(differences, _)| differences.len())?;
    if differences.len() > DIFFERENCES {
        let rest = differences.split_off(DIFFERENCES);
        differences.push(format!("and {} more", rest.len()));
    }
    let what = format!("{} {}", expected.name.escape_debug(), differences.join("; "));
    Some(Line { step: slot.take().map(|made| made.step), category: Category::WrongArguments, what })
}

/// A failure that lists the lines by step. The first gives the diagnosis, as the rest may follow.
pub(super) fn failure(mut lines: Vec<Line>) -> Score {
    lines.sort_by_key(|line| line.step.unwrap_or(usize::MAX));
    let text = |line: &Line| match (line.step, line.category) {
        (Some(step), _) => format!("step {}: {}", step + 1, line.what),
        (None, Category::MissingCall) => format!("missing: {}", line.what),
        (None, _) => format!("answer: {}", line.what),
    };
    let more = (lines.len() > LINES).then(|| format!("and {} more", lines.len() - LINES));
    let why: Vec<_> = lines.iter().take(LINES).map(text).chain(more).collect();
    Score::fail(why.join("\n")).diagnosed(lines.first().map_or(Category::Other, |it| it.category))
}

/// A call on one line, with the model's control characters escaped.
fn shown(made: &Made<'_>) -> String {
    let ToolCall { name, arguments, .. } = made.call;
    let arguments = match arguments {
        Arguments::Json(_) => made.call.arguments_text(),
        Arguments::Malformed(text) => format!("{text:?}").into(),
    };
    format!("{} {}", clipped(name).escape_debug(), clipped(&arguments))
}
