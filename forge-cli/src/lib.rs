//! The parts of the `forge-harness` command that other programs drive too.

pub mod improve;
pub mod runs;
pub mod store;
