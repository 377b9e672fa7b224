//! Small models that run on the CPU, with no key and no bill.
//!
//! - [`Embedder`] turns texts into vectors, and [`Remembering`] gives an agent notes that it finds
//!   by them.
//! - [`Classifier`] runs any Hugging Face sequence classifier, and [`Entailment`] holds an answer
//!   against its context with one.
//! - [`OnnxVerifier`] judges tool calls and answers for a guard. It starts with no authority, and
//!   may enforce only with a [`Proof`].
//!
//! A [`Source`] says where a model is. Models and ONNX Runtime are fetched on first use, or ahead
//! of it by [`pull()`]. The futures here are `Send`, and run on any executor.

mod artifact;
mod classifier;
mod config;
mod embedder;
mod engine;
mod entailment;
mod error;
mod files;
mod notes;
mod prediction;
mod premises;
mod proof;
mod pull;
mod remembering;
mod split;
mod verifier;
mod verifier_model;

pub use artifact::{
    CandidateCall, Family, FinalResponseInput, Metadata, Serialized, Serializer, ToolCallInput,
    ToolResult, VerifierInput, WorkflowState,
};
pub use classifier::Classifier;
pub use embedder::{Embedder, Embedding};
pub use entailment::{Claim, Entailment};
pub use error::{Error, Result};
pub use files::{Precision, Source, cache_dir};
pub use notes::{NoteStore, Notes};
pub use prediction::Prediction;
pub use proof::Proof;
pub use pull::{pull, pull_model};
pub use remembering::Remembering;
pub use verifier::{Judgement, OnnxVerifier};
