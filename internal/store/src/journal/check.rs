//! A scorer's finding, and the kinds of mistake that it can name.

use std::{borrow::Cow, fmt, sync::Arc};

use forge_harness_core::Digest;
use serde::{Deserialize, Serialize};

/// One scorer's finding on one reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Check {
    /// Such as `contains` or `json_fields.total`. With an ordinal, it identifies the check.
    pub name: Arc<str>,
    /// The name and arguments for people, such as `contains("busy_timeout")`.
    pub label: String,
    /// A digest of the arguments, options, weight, pass mark and `critical`, which shows an edit.
    pub digest: Digest,
    /// How much it counts in the case's score; above 0.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub weight: f64,
    /// Whether one failure by the candidate rejects the run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub critical: bool,
    /// From 0 to 1.
    pub score: f64,
    /// Whether the score is good enough.
    pub passed: bool,
    /// What the scorer saw. Like the label, it may quote the expected value.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub why: Cow<'static, str>,
    /// What is wrong, if the check failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diagnosis: Option<Diagnosis>,
}

fn one() -> f64 {
    1.0
}

fn is_one(weight: &f64) -> bool {
    *weight == 1.0
}

impl Check {
    /// A check of weight 1 that passed.
    #[doc(hidden)]
    pub fn passed(name: Arc<str>, label: String, digest: Digest) -> Self {
        let (why, diagnosis) = (Cow::default(), None);
        Self {
            name,
            label,
            digest,
            weight: 1.0,
            critical: false,
            score: 1.0,
            passed: true,
            why,
            diagnosis,
        }
    }
}

/// What kind of mistake a failed check found, in words that do not give the answer away.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Diagnosis {
    /// The kind of mistake. Reports group failures by it.
    pub category: Category,
    /// What would help.
    pub hint: Hint,
}

impl Diagnosis {
    /// A category and a hint.
    pub const fn new(category: Category, hint: &'static str) -> Self {
        Self { category, hint: Hint(Cow::Borrowed(hint)) }
    }
}

/// The category with its general hint.
impl From<Category> for Diagnosis {
    fn from(category: Category) -> Self {
        Self::new(category, category.name_and_hint().1)
    }
}

/// Advice that is fixed when the scorer is compiled, so that it can't hold a case's expected value.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Hint(Cow<'static, str>);

impl Hint {
    /// The advice.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A kind of mistake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Category {
    /// The answer is not the expected one.
    WrongAnswer,
    /// The answer leaves out something that it must say.
    MissingFact,
    /// The answer has something that it must not have.
    Forbidden,
    /// The answer's number is not the expected one.
    WrongNumber,
    /// A field of a structured answer is absent.
    MissingField,
    /// A field of a structured answer has the wrong value.
    WrongField,
    /// The answer is not in the form that was asked for.
    BadFormat,
    /// The answer is too long or too short.
    WrongLength,
    /// The answer took too much time, or too many tokens or dollars.
    OverLimit,
    /// A tool call that was expected was not made.
    MissingCall,
    /// A tool call was made that should not have been.
    UnexpectedCall,
    /// Another tool was called in place of the expected one.
    WrongTool,
    /// The right tool was called with the wrong arguments.
    WrongArguments,
    /// The right calls were made in the wrong order.
    CallOrder,
    /// The agent made too many tool calls.
    TooManySteps,
    /// A call is malformed, names no tool or breaks its tool's schema.
    InvalidCall,
    /// A required step or a prerequisite was left out.
    SkippedStep,
    /// A terminal tool was called too early, or together with others.
    EndedEarly,
    /// A judge found that the rubric does not hold.
    UnmetRubric,
    /// The answer claims something that its sources do not support.
    Unsupported,
    /// The answer does not address the question.
    Irrelevant,
    /// A `t.ensure` or an `assert!` of the task did not hold.
    Assertion,
    /// The agent panicked.
    Panic,
    /// The agent missed the trial's deadline.
    Deadline,
    /// The agent reported a failure, such as by running out of turns.
    AgentFailure,
    /// The scorer gave no category.
    Other,
}

impl Category {
    const fn name_and_hint(self) -> (&'static str, &'static str) {
        match self {
            Self::WrongAnswer => ("wrong answer", "answer exactly what was asked"),
            Self::MissingFact => ("missing fact", "state every fact that the question calls for"),
            Self::Forbidden => ("forbidden content", "leave out what the task rules out"),
            Self::WrongNumber => ("wrong number", "check the working, and end with the result"),
            Self::MissingField => ("missing field", "give every field, under its exact name"),
            Self::WrongField => ("wrong field", "take each value exactly from the input"),
            Self::BadFormat => ("bad format", "keep to the format that was asked for"),
            Self::WrongLength => ("wrong length", "keep to the length that was asked for"),
            Self::OverLimit => ("over a limit", "do less work for an answer"),
            Self::MissingCall => ("missing call", "make every call that the task needs"),
            Self::UnexpectedCall => ("unexpected call", "call only the tools that the task needs"),
            Self::WrongTool => ("wrong tool", "pick the tool whose description fits the request"),
            Self::WrongArguments => (
                "wrong arguments",
                "take each argument exactly from the request or a tool's result",
            ),
            Self::CallOrder => {
                ("calls out of order", "make each call after those that it depends on")
            }
            Self::TooManySteps => ("too many steps", "reach the answer in fewer calls"),
            Self::InvalidCall => {
                ("invalid call", "call the tools that exist, as their schemas describe")
            }
            Self::SkippedStep => ("skipped step", "complete each required step before going on"),
            Self::EndedEarly => ("ended early", "end the work last, in a call of its own"),
            Self::UnmetRubric => ("unmet rubric", "answer in the manner that the task calls for"),
            Self::Unsupported => ("unsupported claim", "claim only what the sources say"),
            Self::Irrelevant => ("irrelevant", "address the question that was asked"),
            Self::Assertion => ("failed assertion", "meet the task's conditions"),
            Self::Panic => ("panic", "handle this input without panicking"),
            Self::Deadline => ("missed deadline", "answer sooner"),
            Self::AgentFailure => ("agent failure", "finish with a well-formed answer"),
            Self::Other => ("other", "meet the task's requirements"),
        }
    }
}

impl fmt::Display for Category {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name_and_hint().0)
    }
}
