//! Calls into the user's tasks, agents and set-up functions, and the ways in which they fail.

pub mod outage;
mod panic;

use std::{error::Error as StdError, iter, pin::Pin};

use forge_harness_agent::{Failure, ProviderError};
pub use panic::{catch, catch_async, install_panic_hook};

/// A call into the user's code. It stays on one thread, so nothing in it has to be `Send`.
pub type UserCall<'a, T> = Pin<Box<dyn Future<Output = Result<T, UserCodeError>> + 'a>>;

/// Why a call into the user's code returned no value.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub enum UserCodeError {
    /// An error that is marked as the agent's own [`Failure`].
    Failure(String),
    /// A panic.
    Panic(String),
    /// An error that a model's provider or the network caused.
    Outage(String),
    /// Any other error.
    Other(String),
}

impl UserCodeError {
    /// Classifies an error by its chain of causes.
    pub fn of(error: &(dyn StdError + 'static)) -> Self {
        if let Some(why) = Failure::find(error) {
            return Self::Failure(why.to_owned());
        }
        let mut text = String::new();
        for cause in iter::successors(Some(error), |error| (*error).source()) {
            let cause = cause.to_string();
            // Many errors repeat their cause in their own message.
            if text.is_empty() {
                text = cause;
            } else if !text.contains(&cause) {
                text = format!("{text}: {cause}");
            }
        }
        if ProviderError::find(error).is_some() { Self::Outage(text) } else { Self::of_text(text) }
    }

    /// Classifies an error by its text alone.
    pub fn of_text(error: String) -> Self {
        if outage::signs(&error).is_empty() { Self::Other(error) } else { Self::Outage(error) }
    }
}
