//! What the model calls of a run, and of one trial, have in common.
//!
//! A harness makes one [`RunContext`], and puts a [`Scope`] around each trial. Every call made inside it
//! then keeps to the run's budget, uses its cache and is recorded, with nothing passed by hand.
//!
//! ```
//! use forge_harness_agent::calls::{Purpose, Run, Scope, Settings};
//!
//! # async fn trial() {}
//! # async fn example() {
//! let run = Run::new(Settings::default());
//! let scope = Scope::new(&run, 0, Purpose::Live);
//! let stopwatch = scope.stopwatch();
//! scope.enter(trial()).await;
//! let (latency, transcript) = (stopwatch.elapsed(), scope.take_transcript());
//! if let Some(outage) = scope.error() {
//!     eprintln!("not measured: {outage}");
//! }
//! # }
//! ```
#![cfg_attr(not(feature = "http"), allow(dead_code, reason = "only a client makes calls"))]

mod budget;
mod clock;
mod kept;
pub(crate) mod limiter;
mod payer;
mod run;
mod scope;
mod settings;

pub use budget::Budget;
pub use clock::Stopwatch;
pub use forge_harness_core::Spend;
pub use payer::CacheOwner;
pub use run::RunContext;
pub use scope::{CallPurpose, Scope};
pub use settings::{CacheMode, CacheSettings, CallSettings, Price, RetrySettings};
// Old names, until their callers have moved to `__private`.
#[doc(hidden)]
pub use {
    CacheOwner as Payer, CallPurpose as Purpose, CallSettings as Settings, RetrySettings as Retry,
    RunContext as Run,
};
