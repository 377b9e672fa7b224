//! Runs the trials that the gate plans, and keeps their journal.

mod deadlines;
mod estimate;
mod flight;
mod folder;
pub(crate) mod in_flight;
mod journal;
mod pool;
mod progress;
mod prune;
mod record;
mod runner;
mod stage;
mod temp_folders;
mod tray;
mod writer;

pub(crate) use estimate::{Estimate, Needs, SAMPLE};
pub(crate) use flight::Finished;
pub use folder::{JOURNAL, REPORT, is_going_on};
pub(crate) use folder::{OUTPUT, PastRun, RunFolder};
pub use journal::{Header, Inputs, Journal, Offset};
pub use prune::PRUNED;
pub(crate) use prune::prune;
pub use record::{Outcome, TrialRecord};
pub(crate) use runner::{Halt, Runner};
pub(crate) use stage::{Recording, Stage};
pub(crate) use writer::Writer;

pub use crate::{
    session::{SHARD_NOTE, merge},
    trial::{Retry, Stop, TurnEnd},
};
