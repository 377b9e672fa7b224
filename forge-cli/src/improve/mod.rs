//! `forge-harness improve`: a model proposes edits to a spec, the gate decides on each, and the gains
//! become commits.
//!
//! [`improver`] is the loop, [`forge_harness_gate::proposal`] makes its decisions, and
//! [`forge_harness_store::loops`] is what it stores. Proposals and trials go to disk as they come, and
//! decisions follow from them alone, so a loop resumes by deciding its last iteration again.

#[cfg(feature = "team")]
mod assignment;
mod branch;
mod budget;
mod changes;
mod deadline;
mod display;
mod executor;
mod folder;
mod held_out;
mod improver;
mod lock;
mod options;
mod preflight;
mod proposer;
pub mod request;
pub mod rules;
mod start;
mod suite;
mod trial_cache;

#[cfg(feature = "team")]
pub use assignment::Assignment;
pub use held_out::check_held_out;
pub use options::{LoopOptions, dollars};
pub use start::improve;
