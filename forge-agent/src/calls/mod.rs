//! The trial that a model call belongs to, and what calls cost.
//!
//! The harness puts a [`Scope`] around each trial. Every call made inside it keeps to the run's
//! budget, uses its cache and is recorded in the trial's transcript. A spawned task has to enter it:
//!
//! ```
//! use forge_harness_agent::calls::Scope;
//!
//! # async fn ask_a_model() {}
//! # async fn example() {
//! tokio::spawn(Scope::current().enter(ask_a_model()));
//! # }
//! ```

pub(crate) mod clock;
mod log;
pub(crate) mod owner;
pub(crate) mod recorder;
pub(crate) mod relay;
pub(crate) mod run;
pub(crate) mod scope;
pub(crate) mod settings;

pub(crate) use clock::Stopwatch;
#[doc(inline)]
pub use forge_harness_core::Spend;
pub(crate) use owner::CacheOwner;
pub(crate) use run::RunContext;
pub use scope::Scope;
pub use settings::Price;
pub(crate) use settings::{CacheMode, CallSettings};
