//! Improve loops as jobs on apalis, taken by workers on any number of machines.
//!
//! A job's loop runs in a child of the worker, and pauses before each batch of trials and after each
//! decision. The worker then copies the loop's folder and commits to the database, if the job is
//! still its own, and only afterwards pushes. So the remote never has a commit that the database
//! lacks, and whoever takes the job next resumes the one loop instead of starting another.

mod attempt;
mod checkout;
mod checkpoint;
mod child;
mod config;
mod dialect;
mod jobs;
mod lease;
mod log;
mod queues;
mod remote;
mod request;
mod storage;
mod worker;

pub use child::obey;
pub use config::Config;
pub use jobs::{Job, JobFilter, JobState, SILENCE};
pub use request::{Branch, JobId, Name, Request};
pub use storage::Storage;
pub use worker::{Until, Worker};
