//! A run's trials: a [`Journal`] reads each one back as a [`TrialRecord`].

// The private modules run the trials that the gate plans: `runner` feeds them to a `pool` of
// threads, where each `attempt` at a trial ends in a line of the journal.

mod aside;
mod attempt;
mod batch_queue;
mod context;
mod early_stop;
mod estimate;
mod pool;
mod progress;
mod runner;
mod runtime;
mod temp_folders;
mod trial_thread;

pub(crate) use aside::AsideTrials;
pub(crate) use context::{RecordedTrials, Replays, RescoredRun, RunnerContext};
pub(crate) use early_stop::EarlyStop;
pub(crate) use estimate::{Estimate, SAMPLE, TrialCounts};
pub use forge_harness_store::journal::{
    Divergence, Journal, JournalHeader, JournalOffset, Outcome, ReplayResult, Retry, RunInputs,
    Stop, TrialRecord, TurnEnd,
};
pub(crate) use pool::{GRACE, TICK};
pub(crate) use runner::{Runner, set_up};
pub(crate) use trial_thread::STACK_BYTES;
