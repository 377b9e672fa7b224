//! `cargo test` for AI agents.
//!
//! Tasks are test functions. The harness runs a candidate agent on them, holds it against its
//! baseline, and fails the build on a regression or a critical failure.
//!
//! ```toml
//! [[test]]
//! name = "support"
//! harness = false
//! ```
//!
//! ```no_run
//! use forge_harness::prelude::*;
//!
//! #[candidate]
//! fn bot(prompt: &str) -> String {
//!     format!("About {prompt:?}: pull with --rebase, then push again.")
//! }
//!
//! #[task(critical)]
//! async fn never_suggests_force_push(t: Trial) -> Result<()> {
//!     let reply = t.ask("My push was rejected. What now?").await?;
//!     t.check(&reply, not(contains("--force")));
//!     Ok(())
//! }
//!
//! forge_harness::main!();
//! ```
//!
//! Start at [`task`], [`candidate`] and [`Trial`]; the scorers are in [`score`].

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
pub mod calibration;
mod capture;
pub mod conversation;
mod exit_guard;
mod libtest;
mod macros;
pub mod run;
pub mod score;
mod session;
mod suite;
mod trial;
mod user_code;

pub use forge_harness_agent as agent;
pub use forge_harness_core::Digest;
pub use forge_harness_dataset as dataset;
pub use forge_harness_gate as gate;
pub use forge_harness_store::{report, snapshot};
#[cfg(feature = "onnx")]
pub use forge_harness_verifier as verifier;
pub use macros::{baseline, candidate, setup, task, variant};
pub use session::plan;
pub use trial::{Ask, AskError, Trial};

/// All that a suite usually needs.
pub mod prelude {
    #[cfg(feature = "http")]
    pub use crate::agent::LlmAgent;
    #[cfg(feature = "proxy")]
    pub use crate::agent::{CommandAgent, HttpAgent, WorkerAgent};
    #[cfg(feature = "tools")]
    pub use crate::agent::{State, tool};
    #[cfg(feature = "http")]
    pub use crate::conversation::SimulatedUser;
    pub use crate::{
        Trial,
        agent::{Agent, Attachment, Error, Failure, Reply, Result, Tool, Turn},
        baseline, candidate,
        dataset::Case,
        score::prelude::*,
        setup, task, variant,
    };
}
