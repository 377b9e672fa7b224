use std::fmt;

use serde::{Deserialize, Serialize};

/// What is wrong with a model's message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Objection {
    /// The rule that it breaks.
    pub rule: Rule,
    /// Which of the message's calls, from 0; `None` for an answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<usize>,
    /// What is wrong, in words for the model and for people.
    pub why: String,
}

impl Objection {
    #[doc(hidden)]
    pub fn new(rule: Rule, call: Option<usize>, why: String) -> Self {
        Self { rule, call, why }
    }
}

impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.why)
    }
}

/// A rule that a message can break, in the order in which they are checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Rule {
    /// The arguments are not a JSON object, or the call was written as text.
    MalformedCall,
    /// No tool has that name.
    UnknownTool,
    /// The arguments break the tool's JSON Schema.
    InvalidArguments,
    /// A terminal tool was called together with others.
    TerminalInBatch,
    /// A terminal tool was called before the required steps.
    EarlyTerminal,
    /// The agent answered before the required steps.
    RequiredStep,
    /// A tool was called before its prerequisite.
    Prerequisite,
    /// A verifier that has the authority to object did.
    Verifier,
}
