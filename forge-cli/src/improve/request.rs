//! All that a proposer gets to know.

use forge_harness_core::Format;
use forge_harness_store::loops::{FailedTrial, Iteration, IterationResult, clip};
use serde::Serialize;

/// How many discarded proposals a request lists.
const MAX_DISCARDED: usize = 5;

/// A request for one edit. It has no field that could hold an expected value, a rubric, a check's
/// label or reason, or a case's id.
#[derive(Serialize)]
#[cfg_attr(feature = "team", derive(schemars::JsonSchema))]
pub struct ProposalRequest {
    /// The version of this type.
    #[cfg_attr(feature = "team", schemars(with = "u32"))]
    pub format: Format<1>,
    /// The spec to edit.
    pub spec: String,
    /// How long the new spec may be.
    pub max_characters: usize,
    /// The failures to aim at, all of visible cases.
    pub failures: Vec<FailedTrial>,
    /// The last proposals that were not committed, oldest first.
    pub discarded: Vec<DiscardedProposal>,
}

/// A proposal that was not committed.
#[derive(Serialize)]
#[cfg_attr(feature = "team", derive(schemars::JsonSchema))]
pub struct DiscardedProposal {
    /// Its edit, unless it had none or was refused.
    pub diff: Option<String>,
    /// Why it was not committed.
    pub reason: String,
}

impl ProposalRequest {
    /// A request that lists the last of these iterations that were not committed.
    pub fn new(
        spec: &str,
        max_characters: usize,
        failures: Vec<FailedTrial>,
        iterations: &[Iteration],
    ) -> Self {
        let mut discarded: Vec<_> =
            iterations.iter().rev().filter_map(DiscardedProposal::of).take(MAX_DISCARDED).collect();
        discarded.reverse();
        Self { format: Format, spec: spec.into(), max_characters, failures, discarded }
    }
}

impl DiscardedProposal {
    /// What may be shown of an iteration, unless it was committed.
    pub fn of(iteration: &Iteration) -> Option<Self> {
        let diff = iteration.diff.as_deref().map(clip);
        match &iteration.fate {
            IterationResult::Committed { .. } => None,
            IterationResult::Reverted { .. } => {
                Some(Self { diff, reason: "it made the agent worse on unseen cases".into() })
            }
            IterationResult::Discarded { reason } => Some(Self { diff, reason: reason.clone() }),
            IterationResult::Refused { reason } => {
                Some(Self { diff: None, reason: reason.clone() })
            }
        }
    }
}
