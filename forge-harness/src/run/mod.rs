//! Runs the trials that the gate plans, and keeps their journal.

mod attempt;
mod batch_queue;
mod context;
mod estimate;
mod hangs;
mod pool;
mod progress;
mod runner;
mod runtime;
mod temp_folders;
mod trial_thread;

pub(crate) use context::{ReplaySource, RunnerContext};
pub(crate) use estimate::{Estimate, SAMPLE, TrialCounts};
pub use forge_harness_store::journal::{
    Header, Inputs, Journal, Offset, Outcome, Retry, Stop, TrialRecord, TurnEnd,
};
pub(crate) use runner::{EarlyStop, Runner};

pub use crate::session::{SHARD_NOTE, merge};
