//! `forge-harness improve`: a model proposes, the gate decides, git remembers.
//!
//! The [`referee`] makes the decisions, a [`Request`] is all that a proposer learns, and a
//! [`History`] is what a loop leaves. Proposals and trials go to disk as they come, and decisions
//! follow from them alone, so a loop resumes by deciding its last iteration again.

mod assigned;
pub(crate) mod binary;
mod climb;
mod display;
pub(crate) mod git;
pub(crate) mod guard;
pub(crate) mod history;
mod lab;
mod options;
mod process;
mod proposer;
pub mod referee;
pub(crate) mod request;
mod site;
mod start;
mod tree;
mod watch;

pub use assigned::{Assignment, Lasting};
pub use forge_harness_store::loops::{
    FailedTrial as Failure, Utterance as Said, is_needed_to_resume,
};
pub use history::{Fate, History, Iteration, Limits, Scores};
pub use options::{Options, dollars};
pub use request::{Discarded, Request};
pub use start::{check_held_out, improve};
