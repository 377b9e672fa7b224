//! All that needs a database. These tests run on SQLite, and on Postgres where
//! `FORGE_TEST_POSTGRES` names a server: see `.ci/postgres`.

mod database;
#[cfg(unix)]
mod fleet;
mod history;
#[cfg(unix)]
mod mcp;
mod memory;
pub mod sample;
pub mod serve;

pub use database::TestDatabase;
