//! Benchmarks and simulations of Forge Harness.

pub mod gate;
pub mod improve;
#[cfg(all(unix, feature = "interfaces"))]
pub mod interfaces;
#[cfg(unix)]
pub mod usage;
