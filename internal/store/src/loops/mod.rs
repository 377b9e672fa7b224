//! What a loop of `forge-harness improve` stores, and the history database and the fleet read.

mod failure;
pub mod files;
mod history;
mod spending;

use std::error::Error;

pub use failure::{FailedTrial, Utterance, clip};
pub use files::is_needed_to_resume;
pub use history::{CommitScores, History, Iteration, IterationResult};
pub use spending::{LoopLimits, Spending, optional_duration};

/// An error whose cause is committed or configured, so that a retry of the loop would meet it again.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct PermanentError {
    cause: Box<dyn Error + Send + Sync>,
}

impl PermanentError {
    /// Marks an error or a message as permanent.
    pub fn new(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self { cause: cause.into() }
    }
}
