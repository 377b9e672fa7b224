//! What a guard found in a model's message, as a transcript keeps it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Message;

/// A guard's review of one message. It is recorded only if the guard objected or a verifier gave an
/// opinion.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Review {
    /// How many of the model's messages had been let through before it.
    pub after: usize,
    /// The message, as the model wrote it.
    pub message: Message,
    /// Why it was withheld. Empty if it was let through.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub objections: Vec<Objection>,
    /// What the model was told instead. Empty if it was let through, or no retry was left.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nudge: Vec<Message>,
    /// What the verifiers said, whether or not the guard acted on it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub opinions: Vec<Opinion>,
}

impl Review {
    #[doc(hidden)]
    pub fn new(
        after: usize,
        message: Message,
        objections: Vec<Objection>,
        nudge: Vec<Message>,
        opinions: Vec<Opinion>,
    ) -> Self {
        Self { after, message, objections, nudge, opinions }
    }

    /// Whether the message was withheld.
    pub fn withheld(&self) -> bool {
        !self.objections.is_empty()
    }
}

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

/// What one verifier said of one call or answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Opinion {
    /// The verifier's name.
    pub verifier: String,
    /// The verifier's mode.
    pub mode: Mode,
    /// Which of the message's calls, from 0; `None` for an answer.
    pub call: Option<usize>,
    /// Its finding, or its error.
    pub finding: Result<Finding, String>,
    /// How long it took, in microseconds.
    pub latency_us: u64,
}

impl Opinion {
    #[doc(hidden)]
    pub fn new(
        verifier: String,
        mode: Mode,
        call: Option<usize>,
        finding: Result<Finding, String>,
        latency_us: u64,
    ) -> Self {
        Self { verifier, mode, call, finding, latency_us }
    }

    /// The action that the finding leads to in the verifier's mode.
    pub fn action(&self) -> Action {
        self.finding.as_ref().map_or(Action::Record, |finding| self.mode.action(finding))
    }
}

/// The action that a verifier's finding leads to, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// It has no objection.
    Allow,
    /// Its objection is only recorded.
    Record,
    /// The model is asked to think again, unless it just was.
    Advise,
    /// The message is withheld.
    Block,
}

/// How much authority a verifier has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Its findings are recorded, and decide nothing.
    #[default]
    Shadow,
    /// It may ask the model to think again, once. The model has the last word.
    Advisory,
    /// It may withhold a message as a rule does.
    Enforce,
}

impl Mode {
    /// The action that a finding leads to in this mode.
    pub fn action(self, finding: &Finding) -> Action {
        let Some(Thresholds { advisory, enforce }) = finding.objects else { return Action::Allow };
        match self {
            Self::Enforce if finding.confidence >= enforce => Action::Block,
            Self::Enforce | Self::Advisory if finding.confidence >= advisory => Action::Advise,
            _ => Action::Record,
        }
    }
}

/// A verifier's classification of a call or an answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// The likeliest label, such as `valid` or `tool_not_needed`.
    pub label: String,
    /// Its probability.
    pub confidence: f32,
    /// The label's thresholds, or `None` if the label says that all is well.
    pub objects: Option<Thresholds>,
}

/// The least confidence at which an objection is acted on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Thresholds {
    /// For a nudge.
    pub advisory: f32,
    /// For withholding the message.
    pub enforce: f32,
}

impl Thresholds {
    /// For a label that is only ever recorded.
    pub const NEVER: Self = Self { advisory: 1.01, enforce: 1.01 };
}
