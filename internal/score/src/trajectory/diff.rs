//! Says, step by step, how the calls that were made differ from those expected.

use std::{iter, ops::Range};

use forge_harness_core::{Arguments, ToolCall};

use super::{ExpectedCall, expected::ActualCall, matching::unordered};
use crate::{Category, Score, excerpt::clipped, json::Surplus};

/// How many lines a diff shows, and how many differing arguments a line shows.
const LINES: usize = 12;
const DIFFERENCES: usize = 4;

/// One mistake: a line of the diff.
pub(super) struct DiffLine {
    /// `None` for a call that was never made.
    pub step: Option<usize>,
    pub category: Category,
    pub what: String,
}

impl DiffLine {
    pub fn unexpected(made: &ActualCall<'_>) -> Self {
        let what = format!("unexpected {}", shown(made));
        Self { step: Some(made.step), category: Category::UnexpectedCall, what }
    }
}

/// An expected call that was not made, and the steps at which it could have been.
pub(super) struct MissingCall<'a> {
    pub call: &'a ExpectedCall,
    pub steps: Range<usize>,
}

/// Explains the expected and the actual calls that matching left unpaired, and pairs up those that
/// were probably meant for each other. Where order counts, `due` gives the call that was expected
/// at a step.
pub(super) fn lines<'a>(
    missing: &[MissingCall<'_>],
    spare: &[&ActualCall<'_>],
    extra: Surplus,
    due: impl Fn(usize) -> Option<&'a ExpectedCall>,
) -> Vec<DiffLine> {
    let fits = |call: usize, at: usize| missing[call].call.fits(spare[at]);
    let moved = unordered(missing.len(), spare.len(), fits);
    let mut spare: Vec<_> = spare.iter().copied().map(Some).collect();
    let (mut lines, mut absent) = (Vec::new(), Vec::new());
    let moved: Vec<_> = moved.into_iter().map(|at| spare[at?].take()).collect();
    for (missing, moved) in missing.iter().zip(moved) {
        let line = match moved {
            Some(made) => {
                let what = format!("{} is out of order", shown(made));
                Some(DiffLine { step: Some(made.step), category: Category::CallOrder, what })
            }
            None => nearest(missing.call, &mut spare),
        };
        match line {
            Some(line) => lines.push(line),
            None => absent.push(missing),
        }
    }
    let mut spare = spare.into_iter().flatten().filter(|_| extra == Surplus::Wrong).peekable();
    let extra_call = |made: &ActualCall<'_>| match due(made.step) {
        Some(due) => {
            let what = format!("expected {due}, got an extra {}", shown(made));
            DiffLine { step: Some(made.step), category: Category::UnexpectedCall, what }
        }
        None => DiffLine::unexpected(made),
    };
    for MissingCall { call, steps } in absent {
        lines.extend(
            iter::from_fn(|| spare.next_if(|made| made.step < steps.start)).map(extra_call),
        );
        lines.push(match spare.next_if(|made| steps.contains(&made.step)) {
            Some(made) => DiffLine {
                step: Some(made.step),
                category: Category::WrongTool,
                what: format!("expected {call}, got {}", shown(made)),
            },
            None => {
                DiffLine { step: None, category: Category::MissingCall, what: call.to_string() }
            }
        });
    }
    lines.extend(spare.map(extra_call));
    lines
}

/// Removes from `spare` the call of the same tool whose arguments differ least, and says how they
/// do. Only the first few calls are compared.
fn nearest(expected: &ExpectedCall, spare: &mut [Option<&ActualCall<'_>>]) -> Option<DiffLine> {
    let same = spare.iter_mut().filter(|it| it.is_some_and(|made| made.call.name == expected.name));
    let compared = same.take(LINES).filter_map(|it| Some((expected.differences((*it)?), it)));
    let (mut differences, slot) = compared.min_by_key(|(differences, _)| differences.len())?;
    if differences.len() > DIFFERENCES {
        let rest = differences.split_off(DIFFERENCES);
        differences.push(format!("and {} more", rest.len()));
    }
    let what = format!("{} {}", expected.name.escape_debug(), differences.join("; "));
    Some(DiffLine {
        step: slot.take().map(|made| made.step),
        category: Category::WrongArguments,
        what,
    })
}

/// A failure that lists the lines by step. The first, which may have caused the rest, is diagnosed.
pub(super) fn failure(mut lines: Vec<DiffLine>) -> Score {
    lines.sort_by_key(|line| line.step.unwrap_or(usize::MAX));
    let text = |line: &DiffLine| match (line.step, line.category) {
        (Some(step), _) => format!("step {}: {}", step + 1, line.what),
        (None, Category::MissingCall) => format!("missing: {}", line.what),
        (None, _) => format!("answer: {}", line.what),
    };
    let more = (lines.len() > LINES).then(|| format!("and {} more", lines.len() - LINES));
    let why: Vec<_> = lines.iter().take(LINES).map(text).chain(more).collect();
    Score::fail(why.join("\n")).diagnosed(lines.first().map_or(Category::Other, |it| it.category))
}

/// A call on one line, with the model's control characters escaped.
fn shown(made: &ActualCall<'_>) -> String {
    let ToolCall { name, arguments, .. } = made.call;
    let arguments = match arguments {
        Arguments::Json(_) => made.call.arguments_text(),
        Arguments::Malformed(text) => format!("{text:?}").into(),
    };
    format!("{} {}", clipped(name).escape_debug(), clipped(&arguments))
}
