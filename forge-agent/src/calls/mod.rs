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

mod budget;
mod cache_owner;
mod clock;
mod log;
mod price;
mod resources;
mod run;
mod scope;
mod settings;

pub use budget::Budget;
pub use cache_owner::CacheOwner;
pub use clock::Stopwatch;
pub use forge_harness_core::Spend;
pub use price::Price;
pub use run::RunContext;
pub use scope::{CallPurpose, Scope};
pub use settings::{CacheMode, CacheSettings, CallSettings, RetrySettings};
// Old names, until their callers have moved to `__private`.
#[doc(hidden)]
pub use {
    CacheOwner as Payer, CallPurpose as Purpose, CallSettings as Settings, RetrySettings as Retry,
    RunContext as Run,
};
