//! Benchmarks and simulations of Forge Harness.

pub mod gate;
#[cfg(feature = "improve")]
pub mod improve;
#[cfg(unix)]
pub mod usage;
