//! Forge Harness from end to end. The crate's library says how to write such a test.

mod accept;
#[cfg(unix)]
mod base;
mod blaming;
mod caching;
mod cargo_tools;
mod conversing;
#[cfg(unix)]
mod crashing;
mod datasets;
mod forms;
mod hosted;
mod isolation;
mod judging;
mod layout;
mod leaking;
mod libtest;
mod local_model;
mod never_green;
#[cfg(unix)]
mod outside;
mod packages;
mod paying;
mod recording;
mod renaming;
mod resuming;
mod scorers;
mod snapshots;
mod verdicts;
