//! `forge-harness improve`: a model proposes edits to a spec, the gate decides on each, and the gains
//! become commits.
//!
//! [`improver`] is the loop, [`forge_harness_gate::proposal`] makes its decisions, and
//! [`forge_harness_store::loops`] is what it stores. Proposals and trials go to disk as they come, and
//! decisions follow from them alone, so a loop resumes by deciding its last iteration again.

mod branch;
mod budget;
mod command;
mod display;
mod executor;
#[cfg(feature = "team")]
pub mod fleet;
mod improver;
mod options;
pub mod proposer;
pub mod rules;
mod suite;
mod trial_cache;

pub use command::{Args, run};
#[cfg(feature = "team")]
pub use options::dollars;
