//! What a team shares in Forge Harness: the history of runs, its server, memory and the fleet.
//!
//! This crate is internal to `forge-harness-cli`, and its API may change in any release.
//!
//! | module | job |
//! |---|---|
//! | [`upload`] | packs a run or an improve loop, and pushes it to a server |
//! | `database` | stores uploads in SQLite or Postgres, and answers queries about them |
//! | `memory` | searches the stored failures, conversations and proposals by meaning |
//! | `fleet` | queues improve loops as jobs, and runs them on workers |
//! | `server` | serves the dashboard, the JSON API and the review queue |
//!
//! All but `upload` need the feature `database`.

#[cfg(feature = "database")]
pub mod database;
#[cfg(feature = "database")]
pub mod fleet;
#[cfg(feature = "database")]
pub mod memory;
#[cfg(feature = "database")]
pub mod server;
mod time;
pub mod upload;
