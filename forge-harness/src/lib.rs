//! `cargo test` for AI agents.
//!
//! Tasks are test functions. The harness runs your agent on them, compares it with a baseline, and
//! fails the build on a regression. It reruns only the cases in doubt, so a noisy model does not
//! fail the build, and a verdict costs few model calls.
//!
//! # A first suite
//!
//! A suite is a test target without the default harness. Add `forge-harness` to the
//! `[dev-dependencies]` of `Cargo.toml`, and:
//!
//! ```toml
//! [[test]]
//! name = "support"
//! harness = false
//! ```
//!
//! In `tests/support.rs`, mark the agent under test with [`#[candidate]`](candidate) and each test
//! with [`#[task]`](task). A task asks the agent through a [`Trial`], and checks the reply with a
//! [scorer](score).
//!
//! ```no_run
//! use forge_harness::prelude::*;
//!
//! #[candidate]
//! fn bot(prompt: &str) -> String {
//!     format!("About {prompt:?}: pull with --rebase, then push again.")
//! }
//!
//! #[task]
//! async fn helps_with_a_rejected_push(t: Trial) -> Result<()> {
//!     let reply = t.ask("My push was rejected. What now?").await?;
//!     t.check(&reply, contains("rebase"));
//!     t.check(&reply, not(contains("--force")).critical());
//!     Ok(())
//! }
//!
//! forge_harness::main!();
//! ```
//!
//! # Recording a baseline
//!
//! Record how the agent scores today, and commit the snapshot in `tests/snapshots/`. From then on,
//! `cargo test` compares every change with it. A case may fail in the snapshot: what fails the
//! build is getting worse, or failing a check that is marked critical.
//!
//! ```sh
//! INSTA_UPDATE=always cargo test --test support   # or: cargo insta test --review
//! cargo test --test support
//! ```
//!
//! # Cases from a dataset
//!
//! With `cases`, a task runs once for each row of a JSONL, JSON, CSV, TSV, TOML or YAML file. A row
//! is a [`Case`](dataset::Case), or any type that implements `Deserialize`.
//!
//! ```
//! # use forge_harness::prelude::*;
//! // {"input": "My database is locked.", "expected": "busy_timeout"}
//! #[task(cases = "tests/data/questions.jsonl")]
//! async fn questions(t: Trial, case: Case) -> Result<()> {
//!     let reply = t.ask(&case.input).await?;
//!     t.check(&reply, contains(&case.expected));
//!     Ok(())
//! }
//! # fn main() {}
//! ```
//!
//! # A live baseline
//!
//! To compare two agents side by side, mark the other one [`#[baseline]`](baseline). Both then run
//! on every case, and no snapshot is needed.
//!
#![cfg_attr(feature = "http", doc = "```")]
#![cfg_attr(not(feature = "http"), doc = "```ignore")]
//! # use forge_harness::prelude::*;
//! #[baseline]
//! fn today() -> impl Agent {
//!     LlmAgent::new("my-model").system("You answer questions about git.")
//! }
//!
//! #[candidate]
//! fn briefer() -> impl Agent {
//!     LlmAgent::new("my-model").system("You answer questions about git in one sentence.")
//! }
//! # fn main() {}
//! ```
//!
//! # Verdicts and exit codes
//!
//! | verdict | when | exit code |
//! |---|---|--:|
//! | `PROMOTE` | the score is shown to be higher, and nothing got worse | 0 |
//! | `HOLD` | not shown to be worse, nor better | 0 |
//! | `REJECT` | a regression, a lower score, a critical failure or a broken limit | 101 |
//! | `INVALID` | it could not be measured, or the suite or its snapshot is not in order | 2 |
//!
//! Each run leaves an HTML report, and every transcript, in `.forge/runs/`.
//!
//! # Where to go next
//!
//! - [`task`], [`candidate`], [`variant`] and [`setup`]: every option and form, with examples.
//! - [`score`]: the built-in scorers, model judges, and how to write your own.
//! - [`agent`]: model clients, tools, and agents that are written in other languages.
//! - [`conversation`]: scripts of several turns, and simulated users.
//! - [`calibration`]: measuring a scorer against labelled answers.
//! - [`report`] and [`run`]: reading a run's results from Rust.
//!
//! The manual, in the repository's `docs/` folder, covers the settings, CI and the command line.
//!
//! # Cargo features
//!
//! | feature | default | adds |
//! |---|---|---|
//! | `http` | yes | `LlmAgent`, the model clients, judges and simulated users |
//! | `tools` | yes | `#[tool]`, and structured output into a Rust type |
//! | `proxy` | yes | agents that are a command, a worker or an HTTP endpoint, and their proxy |
//! | `mock` | | a scripted model on a loopback port |
//! | `json-schema` | | the `json_schema` scorer, schemas in call rules, and `Repair` |
//! | `onnx` | | scorers and verifiers that run local models |
//! | `junit` | | a `junit.xml` in each run's folder |
//! | `yaml` | | datasets in YAML |

#![cfg_attr(docsrs, feature(doc_cfg))]

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
mod base;
pub mod calibration;
mod capture;
pub mod conversation;
mod exchanges;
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
#[cfg(feature = "onnx")]
pub use forge_harness_verifier as verifier;
pub use macros::{baseline, candidate, setup, task, variant};
pub use session::plan;
pub use trial::{Ask, AskError, Trial};

/// The usual row of a dataset, and the error that loading a dataset can give.
pub mod dataset {
    pub use forge_harness_dataset::{Case, DatasetError};
}

/// What the gate found, as a [`Report`](report::Report), a journal or a [`plan`] holds it.
pub mod gate {
    pub use forge_harness_gate::{
        Accept, AcceptStatus, AcceptUse, Against, CaseInfo, CaseResult, CheckId, Counts,
        CriticalFailure, Difference, Finding, GroupSummary, Limit, OwnErrors, Planned, Purpose,
        Reason, Regression, Repeats, Shard, Side, StoredCase, StoredCheck, Summary, Tally, TrialId,
        Verdict,
    };
}

/// A run's result, as in its `report.json`, and ways to render it.
pub mod report {
    pub use forge_harness_store::{
        report::{
            AgentReport, BarChange, BaseReport, BaseStatus, CaseMark, CaseReport, Checkout,
            Evidence, FailureGroup, NextStep, PairwiseCase, PairwiseReport, Preference,
            ReplayReport, Report, TrialExcerpt, VariantReport,
        },
        snapshot::SnapshotChanges,
    };

    /// Renders a report as one HTML page that opens offline.
    pub mod html {
        pub use forge_harness_store::view::html::{Transcripts, write};
    }

    /// Renders a report as Markdown, such as for a pull request.
    pub mod markdown {
        pub use forge_harness_store::view::markdown::render;
    }
}

/// Everything that a suite usually needs: `use forge_harness::prelude::*`.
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
