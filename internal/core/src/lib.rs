//! What all crates of Forge Harness share: transcripts, digests, redaction, git and stored formats.
//!
//! This crate is internal and promises nothing. Depend on `forge-harness` instead.

mod attachment;
mod backoff;
pub mod bound;
pub mod compiled;
mod cut;
mod digest;
mod format;
pub mod git;
pub mod json;
pub mod json_tree;
mod message;
mod mutex;
mod near_miss;
pub mod number;
pub mod package;
pub mod reasoning;
pub mod review;
pub mod secret;
mod spend;
mod transcript;
pub mod whole_file;

pub use attachment::Attachment;
pub use backoff::Backoff;
pub use cut::cut;
pub use digest::Digest;
pub use format::Format;
pub use git::Git;
pub use message::{Arguments, Message, ToolCall};
pub use mutex::lock;
pub use near_miss::near_miss;
pub use secret::{Secret, redact};
pub use spend::Spend;
pub use transcript::{ModelCall, Transcript, Usage};
