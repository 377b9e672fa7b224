//! Forge Harness from end to end. The crate's library says how to write such a test.

mod accept;
mod blaming;
mod budgeting;
mod caching;
mod conversing;
#[cfg(unix)]
mod crashing;
mod datasets;
mod forms;
mod hosted;
mod insta;
mod isolation;
mod judging;
mod leaking;
mod libtest;
mod local_model;
mod logs;
mod never_green;
mod nextest;
mod noise;
#[cfg(unix)]
mod outside;
mod packages;
mod paying;
mod resuming;
mod scorers;
mod settings;
mod snapshots;
mod verdicts;
