//! Improve loops as jobs in apalis's queues, taken by workers on any number of machines.
//!
//! A job's loop runs in a child process of the worker, and pauses before each batch of trials and
//! after each decision. The worker then copies the loop's folder and commits to the database, if it
//! still holds the job, and only afterwards pushes. So the remote never has a commit that the
//! database lacks, and the next worker to take the job resumes the same loop.

mod attempt;
mod checkpoint;
mod clone;
mod config;
mod consumer;
pub mod jobs;
mod lease;
mod log;
mod process;
mod queue;
mod remote;
mod request;
mod worker;

pub use config::WorkerConfig;
pub use process::{JobOptions, LoopSetup, run_as_child};
pub use queue::JobQueue;
pub use request::{BranchName, JobId, JobRequest, PlainName};
pub use worker::{FleetWorker, Until};

/// Formats an error that fails its job at once, since another attempt would meet it again.
macro_rules! permanent {
    ($($message:tt)+) => { forge_harness_store::loops::PermanentError::new(format!($($message)+)) };
}
use permanent;
