//! The part of a trial that a proposer or a coding agent may see.

use forge_harness_core::{Arguments, Message};
use serde::{Deserialize, Serialize};

use crate::{
    escape,
    journal::{Diagnosis, TrialRecord},
};

const MAX_UTTERANCES: usize = 20;
const MAX_CHARACTERS: usize = 2000;

/// A trial that lost points.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FailedTrial {
    /// What the agent was asked, and what it said and called.
    pub conversation: Vec<Utterance>,
    /// The kinds of mistake, in words that were fixed when the suite was compiled.
    #[cfg_attr(
        feature = "schemars",
        schemars(with = "Vec<std::collections::BTreeMap<String, String>>")
    )]
    pub diagnoses: Vec<Diagnosis>,
}

/// A part of a conversation, clipped if it is long.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Utterance {
    /// Said to the agent.
    Input(String),
    /// Said by the agent.
    Output(String),
    /// A tool that the agent called, with the arguments.
    Call(String),
}

impl FailedTrial {
    /// Takes what may be shown of a visible case's trial. A long conversation loses its middle.
    pub fn of(trial: &TrialRecord) -> Self {
        let mut conversation = Vec::new();
        for message in &trial.transcript.messages {
            match message {
                Message::User { text, .. } => conversation.push(Utterance::input(text)),
                Message::Assistant { text, tool_calls, .. } => {
                    if !text.is_empty() || tool_calls.is_empty() {
                        conversation.push(Utterance::Output(clip(text)));
                    }
                    conversation.extend(tool_calls.iter().map(|call| {
                        Utterance::Call(clip(&match &call.arguments {
                            Arguments::Json(json) => format!("{} {json}", call.name),
                            Arguments::Malformed(text) => format!("{} {text}", call.name),
                        }))
                    }));
                }
                // The task writes these, often from its row, so they may hold the expected answer.
                Message::System { .. } | Message::Tool { .. } => {}
            }
        }
        if conversation.len() > MAX_UTTERANCES {
            conversation.drain(MAX_UTTERANCES / 2..conversation.len() - MAX_UTTERANCES / 2);
        }
        Self { conversation, diagnoses: trial.diagnoses() }
    }
}

impl Utterance {
    /// An input, clipped as in a [`FailedTrial`].
    pub fn input(text: &str) -> Self {
        Self::Input(clip(text))
    }

    /// Its text.
    pub fn text(&self) -> &str {
        let (Self::Input(text) | Self::Output(text) | Self::Call(text)) = self;
        text
    }
}

/// Shortens a text to the length that a proposer is shown.
pub fn clip(text: &str) -> String {
    escape::clip(text, MAX_CHARACTERS).into_owned()
}
