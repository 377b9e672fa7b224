//! All that a proposer gets to know.

use forge_harness::score::Diagnosis;
use forge_harness_core::{Arguments, Message};
use forge_harness_store::{journal::TrialRecord, report::inert};
use serde::{Deserialize, Serialize};

use super::{Fate, Iteration};

/// How many discarded proposals a request recalls.
const RECALLED: usize = 5;
const MESSAGES: usize = 20;
const CHARACTERS: usize = 2000;

/// A request for one edit. It has no field that could hold an expected value, a rubric, a check's
/// label or reason, or a case's id.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "team", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Request {
    /// The version of this type.
    pub format: u32,
    /// The spec to edit.
    pub spec: String,
    /// How long the new one may be.
    pub max_characters: usize,
    /// The failures to aim at, all of visible cases.
    pub failures: Vec<Failure>,
    /// The last proposals that did not stay, oldest first.
    pub discarded: Vec<Discarded>,
}

/// A trial that lost points.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "team", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Failure {
    /// What the agent was asked, and what it said and called.
    pub conversation: Vec<Said>,
    /// The kinds of mistake, in words that were fixed when the suite was compiled.
    #[cfg_attr(
        feature = "team",
        schemars(with = "Vec<std::collections::BTreeMap<String, String>>")
    )]
    pub diagnoses: Vec<Diagnosis>,
}

/// A part of a conversation, clipped if it is long.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "team", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Said {
    /// Said to the agent.
    Input(String),
    /// Said by it.
    Output(String),
    /// A tool that it called, with the arguments.
    Call(String),
}

/// A proposal that did not stay.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "team", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Discarded {
    /// Its edit, unless it had none or was refused.
    pub diff: Option<String>,
    /// Why.
    pub reason: String,
}

impl Request {
    /// A request that recalls the last of these iterations.
    pub fn new(
        spec: &str,
        max_characters: usize,
        failures: Vec<Failure>,
        iterations: &[Iteration],
    ) -> Self {
        let mut discarded: Vec<_> =
            iterations.iter().rev().filter_map(Discarded::of).take(RECALLED).collect();
        discarded.reverse();
        Self { format: 1, spec: spec.into(), max_characters, failures, discarded }
    }
}

impl Failure {
    /// What may be shown of a visible case's trial.
    pub fn of(trial: &TrialRecord) -> Self {
        let mut conversation = Vec::new();
        for message in &trial.transcript.messages {
            match message {
                Message::User { text, .. } => conversation.push(Said::input(text)),
                Message::Assistant { text, tool_calls, .. } => {
                    if !text.is_empty() || tool_calls.is_empty() {
                        conversation.push(Said::Output(clip(text)));
                    }
                    conversation.extend(tool_calls.iter().map(|call| {
                        Said::Call(clip(&match &call.arguments {
                            Arguments::Json(json) => format!("{} {json}", call.name),
                            Arguments::Malformed(text) => format!("{} {text}", call.name),
                        }))
                    }));
                }
                // A task writes these, often from its row.
                Message::System { .. } | Message::Tool { .. } => {}
            }
        }
        if conversation.len() > MESSAGES {
            conversation.drain(MESSAGES / 2..conversation.len() - MESSAGES / 2);
        }
        Self { conversation, diagnoses: trial.diagnoses() }
    }
}

impl Said {
    /// This text as it shows when it is said to the agent.
    pub fn input(text: &str) -> Self {
        Self::Input(clip(text))
    }

    /// Its text.
    pub fn text(&self) -> &str {
        let (Self::Input(text) | Self::Output(text) | Self::Call(text)) = self;
        text
    }
}

impl Discarded {
    /// What may be shown of an iteration, unless it stayed.
    pub fn of(iteration: &Iteration) -> Option<Self> {
        let diff = iteration.diff.as_deref().map(clip);
        match &iteration.fate {
            Fate::Committed { .. } => None,
            Fate::Reverted { .. } => {
                Some(Self { diff, reason: "it made the agent worse on unseen cases".into() })
            }
            Fate::Discarded { reason } => Some(Self { diff, reason: reason.clone() }),
            Fate::Refused { reason } => Some(Self { diff: None, reason: reason.clone() }),
        }
    }
}

fn clip(text: &str) -> String {
    inert::clip(text, CHARACTERS).into_owned()
}
