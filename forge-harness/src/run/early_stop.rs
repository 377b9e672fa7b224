use std::io;

use forge_harness_agent::ProviderError;
use forge_harness_gate::Side;

use crate::user_code::UserCodeError;

/// Why a run stopped before the gate was finished.
#[derive(Debug, thiserror::Error)]
pub enum EarlyStop {
    #[error("the run was interrupted")]
    Interrupted,
    #[error("the set-up `{0}` failed: {1}")]
    Setup(&'static str, UserCodeError),
    #[error("stopped early, as trial after trial of the {0} ended in an error")]
    Errors(Side),
    /// The base has failed, and there is no snapshot to decide instead.
    #[error("the base can't be used, and there is no snapshot: {0}")]
    Base(String),
    #[error("the run was stopped: {0}")]
    Calls(#[from] ProviderError),
    #[error("stopped early, with about {0} more model calls to make: {1}")]
    OverBudget(u64, ProviderError),
    /// The agent has changed since the run that is being resumed.
    #[error("{0}")]
    Changed(String),
    #[error("the run could not go on: {0}")]
    Io(#[from] io::Error),
}
