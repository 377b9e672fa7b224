//! What a memory holds.

use forge_harness_store::loops::{FailedTrial, Iteration, Utterance};
use serde::{Deserialize, Serialize};

/// A kind of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum MemoryKind {
    /// One way in which a case has failed
    Failure,
    /// A conversation that passed
    Conversation,
    /// An improve loop's edit of a spec
    Proposal,
}

/// What is remembered.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum MemoryContent {
    /// A trial of the candidate that failed.
    Failure {
        /// The case's id.
        case: String,
        /// The part of the trial that a proposer may see.
        failure: FailedTrial,
        /// Why the checks failed or the trial stopped. These quote expected values.
        reasons: Vec<String>,
    },
    /// A trial of the candidate that passed.
    Conversation {
        /// The case's id.
        case: String,
        /// What the agent was asked, and what it said and called.
        conversation: Vec<Utterance>,
    },
    /// An improve loop's proposal.
    Proposal {
        /// Its aims, its diff and its latest outcome.
        iteration: Iteration,
    },
}

impl MemoryContent {
    pub(super) fn kind(&self) -> MemoryKind {
        match self {
            Self::Failure { .. } => MemoryKind::Failure,
            Self::Conversation { .. } => MemoryKind::Conversation,
            Self::Proposal { .. } => MemoryKind::Proposal,
        }
    }

    /// A model rewords the same answer in every trial, so only a memory's first wordings are kept.
    pub(super) fn max_wordings(&self) -> usize {
        match self {
            Self::Failure { .. } => 8,
            Self::Conversation { .. } | Self::Proposal { .. } => 2,
        }
    }
}

/// The lines that a diff adds, or else those that it removes, with their signs.
pub fn changed_lines(diff: &str) -> Vec<&str> {
    let marked = |sign| -> Vec<_> {
        diff.lines().filter(|line| line.starts_with(sign) && line.trim_end().len() > 1).collect()
    };
    Some(marked('+')).filter(|added| !added.is_empty()).unwrap_or_else(|| marked('-'))
}
