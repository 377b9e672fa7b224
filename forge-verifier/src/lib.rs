//! Small ONNX models for AI agents. They run on the CPU, with no API key and no bill.
//!
//! In a test suite, turn on the feature `onnx` of `forge-harness`: it has scorers that use these
//! models, and re-exports this crate as `forge_harness::verifier`. An app depends on it directly.
//!
//! # Compare and classify texts
//!
//! A [`Source`] says where a model is: a commit on the Hugging Face hub, or a folder.
//!
//! ```no_run
//! use forge_harness_verifier::{Embedder, Entailment, Source};
//!
//! # async fn example() -> forge_harness_verifier::Result<()> {
//! let embedder = Embedder::load(&Source::minilm()).await?;
//! let locked = embedder.embed("The database is locked.").await?;
//! let busy = embedder.embed("SQLite reports that it is busy.").await?;
//! println!("similarity: {:.2}", locked.cosine(&busy));
//!
//! let entailment = Entailment::load(&Source::nli_deberta()).await?;
//! for claim in entailment.claims(&["Returns take 30 days."], "Returns take a week.").await? {
//!     println!("{}: supported: {}", claim.text, claim.is_supported());
//! }
//! # Ok(())
//! # }
//! ```
//!
//! [`Classifier`] runs any sequence classifier, and [`Remembering`] gives an agent notes that it
//! finds again by their embeddings.
//!
//! # Guard an agent
//!
//! An [`OnnxVerifier`] judges tool calls or answers for a guard. It can record its objections or
//! nudge the agent at once, but may block only with a [`Proof`] that it rarely objects wrongly.
//!
//! # Downloads
//!
//! Models and ONNX Runtime are downloaded on first use, checked and cached. [`pull()`] and
//! [`pull_model`] fetch them ahead of time. All futures here are `Send`, and run on any executor.

mod artifact;
mod classifier;
mod embedder;
mod engine;
mod entailment;
mod error;
mod family;
mod files;
mod proof;
mod pull;
mod remembering;
mod split;
mod verifier;
mod verifier_model;

pub use artifact::{
    CandidateCall, FinalResponseInput, Metadata, ToolCallInput, ToolResult, VerifierInput,
    WorkflowState,
};
pub use classifier::{Classifier, Prediction};
pub use embedder::{Embedder, Embedding};
pub use entailment::{Claim, Entailment};
pub use error::{Error, Result};
pub use family::Family;
pub use files::{Precision, Source};
pub use proof::Proof;
pub use pull::{pull, pull_model};
pub use remembering::{NoteStore, Remembering};
pub use verifier::{Judgement, OnnxVerifier};

/// For the other crates of Forge Harness and for tests. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::{artifact::Serializer, files::cache_dir};
}
