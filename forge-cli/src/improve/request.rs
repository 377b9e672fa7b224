//! All that a proposer gets to know.

use forge_harness_store::loops::clip;
use serde::{Deserialize, Serialize};

use super::{Failure, Fate, Iteration};

/// How many discarded proposals a request recalls.
const RECALLED: usize = 5;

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
    #[cfg_attr(feature = "team", schemars(with = "Vec<FailureSchema>"))]
    pub failures: Vec<Failure>,
    /// The last proposals that did not stay, oldest first.
    pub discarded: Vec<Discarded>,
}

/// A trial that lost points.
#[cfg(feature = "team")]
#[derive(schemars::JsonSchema)]
#[allow(dead_code)]
pub struct FailureSchema {
    /// What the agent was asked, and what it said and called.
    conversation: Vec<UtteranceSchema>,
    /// The kinds of mistake, in words that were fixed when the suite was compiled.
    diagnoses: Vec<std::collections::BTreeMap<String, String>>,
}

/// A part of a conversation, clipped if it is long.
#[cfg(feature = "team")]
#[derive(schemars::JsonSchema)]
#[schemars(rename_all = "snake_case")]
#[allow(dead_code)]
pub enum UtteranceSchema {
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
