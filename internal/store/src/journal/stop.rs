use serde::{Deserialize, Serialize};

use super::Category;

/// Why a trial did not run to its end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// The agent failed, by its own fault.
    Failed {
        /// The kind of failure.
        category: Category,
        /// What happened.
        why: String,
    },
    /// The trial could not be measured.
    Error {
        /// What happened.
        why: String,
        /// Whether another attempt can help.
        #[serde(skip)]
        retry: Retry,
    },
}

/// Whether another attempt at a trial can help.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Retry {
    /// The cause may be temporary.
    MayHelp,
    /// The cause may be temporary, but the error is the agent's own and counts against it.
    Counted,
    /// Another attempt would end the same way.
    #[default]
    Pointless,
}

impl Stop {
    /// An error that another attempt would meet too.
    pub fn error(why: impl Into<String>) -> Self {
        Self::Error { why: why.into(), retry: Retry::Pointless }
    }

    /// Whether the trial could not be measured.
    pub fn is_error(&self) -> bool {
        matches!(self, Self::Error { .. })
    }

    /// What happened.
    pub fn why(&self) -> &str {
        let (Self::Failed { why, .. } | Self::Error { why, .. }) = self;
        why
    }
}
