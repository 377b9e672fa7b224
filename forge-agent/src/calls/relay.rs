//! Lets an agent in another process, the base, keep to this process's budget.

use std::{fmt, path::PathBuf};

use forge_harness_core::ModelCall;
use serde::{Deserialize, Serialize};

use crate::ProviderError;

/// What an agent does that the process of its run has to know of.
#[derive(Debug, Serialize, Deserialize)]
pub enum CallEvent {
    /// It is about to call a model.
    Admit {
        /// Whether the call leaves loopback.
        remote: bool,
    },
    /// An admitted call is not to count.
    Refund {
        /// As it was admitted.
        remote: bool,
    },
    /// A call has ended.
    Charge(ModelCall),
    /// It is about to start a program.
    Start {
        /// Where the program runs.
        folder: PathBuf,
        /// Its path and arguments.
        words: Vec<String>,
    },
    /// An `HttpAgent` is about to post to this address.
    Post(String),
}

/// Tells the run's process of an event, and returns its refusal if there is one.
pub(super) struct Relay(pub Box<dyn Fn(CallEvent) -> Result<(), ProviderError> + Send + Sync>);

impl fmt::Debug for Relay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Relay")
    }
}
