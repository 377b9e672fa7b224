//! What all crates of Forge Harness share: transcripts, digests, redaction, git and stored formats.
//!
//! This crate is internal and promises nothing. Depend on `forge-harness` instead.

mod backoff;
pub mod bound;
pub mod compiled;
mod digest;
pub mod exchange;
mod format;
pub mod git;
pub mod json;
pub mod json_tree;
mod message;
mod near_miss;
pub mod number;
pub mod package;
pub mod reasoning;
pub mod review;
pub mod secret;
mod transcript;
pub mod whole_file;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use backoff::Backoff;
pub use digest::Digest;
pub use format::Format;
pub use git::Git;
pub use message::{Arguments, Attachment, Message, ToolCall};
pub use near_miss::{near_miss, nearest};
pub use secret::{Secret, cut, redact};
pub use transcript::{ModelCall, Spend, Transcript, Usage};

/// Reads a bool as people and spreadsheets write it.
pub fn parse_bool(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "y" | "x" | "on" | "1" | "1.0" => Some(true),
        "false" | "no" | "n" | "off" | "0" | "0.0" => Some(false),
        _ => None,
    }
}

/// Locks a mutex even if it is poisoned, so that a panic in one trial does not spread to the others.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
