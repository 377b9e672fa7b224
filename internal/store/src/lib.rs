//! Everything that Forge Harness keeps on disk: runs, journals, snapshots and reports.
//!
//! This crate is internal and promises nothing. Depend on `forge-harness` instead.

pub mod escape;
pub mod journal;
pub mod loops;
pub mod recording;
pub mod report;
pub mod run;
pub mod shards;
pub mod snapshot;
pub mod trials;
pub mod view;
