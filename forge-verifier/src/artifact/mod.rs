//! The forge-guardrails format: a verifier's files, its inputs, and the text that it reads.

mod descriptors;
mod input;
mod serializer;
mod situation;
mod values;

use std::{collections::BTreeMap, path::PathBuf};

use forge_harness_agent::rules::Thresholds;

use descriptors::{VerifierManifest, read_labels, read_thresholds};
pub use input::{
    CandidateCall, FinalResponseInput, Metadata, ToolCallInput, ToolResult, VerifierInput,
    WorkflowState,
};
pub use serializer::{Serialized, Serializer};

use crate::{Result, Source, family::TELEMETRY_LABEL, files::is_from_default_verifier};

/// A verifier's files, with its manifest, labels and thresholds read and checked.
pub(crate) struct VerifierFiles {
    pub manifest: VerifierManifest,
    /// In the order of the logits. The first label means "valid".
    pub labels: Vec<String>,
    /// The thresholds of the other labels.
    pub thresholds: BTreeMap<String, Thresholds>,
    pub labels_file: PathBuf,
    pub tokenizer_file: PathBuf,
    pub onnx_file: PathBuf,
}

impl VerifierFiles {
    /// Downloads what is missing, the weights last. This blocks.
    pub(crate) fn read(source: &Source) -> Result<Self> {
        let file = |name: &str| source.file(&source.in_onnx_folder(name));
        let manifest = VerifierManifest::read(&file("artifact_manifest.json")?, source.precision)?;
        let family = manifest.serializer.family();
        let labels_file = file("labels.json")?;
        let labels = read_labels(&labels_file, family)?;
        let thresholds_file = file("thresholds.json")?;
        let mut thresholds = read_thresholds(&thresholds_file, family, &labels)?;
        // With their published thresholds, the default verifiers block valid calls.
        let is_default = is_from_default_verifier(&thresholds_file);
        for (label, thresholds) in &mut thresholds {
            if is_default || label == TELEMETRY_LABEL {
                *thresholds = Thresholds::NEVER;
            }
        }
        let (tokenizer_file, onnx_file) = (file("tokenizer.json")?, file(&manifest.onnx_file)?);
        Ok(Self { manifest, labels, thresholds, labels_file, tokenizer_file, onnx_file })
    }
}
