//! Runs the trials that the gate plans, and keeps their journal.

mod deadlines;
mod estimate;
mod flight;
pub(crate) mod in_flight;
mod pool;
mod progress;
mod runner;
mod stage;
mod temp_folders;
mod tray;

pub(crate) use estimate::{Estimate, Needs, SAMPLE};
pub(crate) use flight::Finished;
pub(crate) use runner::{Halt, Runner};
pub(crate) use stage::{Recording, Stage};

pub use forge_harness_store::journal::{
    Header, Inputs, Journal, Offset, Outcome, Retry, Stop, TrialRecord, TurnEnd,
};

pub use crate::session::{SHARD_NOTE, merge};
