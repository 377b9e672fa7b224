//! The parts of the `forge-harness` command that other programs drive too.

pub mod driver;
#[cfg(feature = "team")]
pub mod fleet;
pub mod improve;
#[cfg(feature = "team")]
pub mod mcp;
#[cfg(feature = "team")]
pub mod memory;
pub mod runs;
#[cfg(feature = "team")]
pub mod serve;
pub mod store;
