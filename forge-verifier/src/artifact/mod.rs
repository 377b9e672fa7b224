//! The forge-guardrails format: a verifier's files, its inputs, and the text that it reads.

mod input;
mod serializer;

use std::{
    collections::BTreeMap,
    num::NonZero,
    path::{Path, PathBuf},
};

use forge_harness_agent::rules::Thresholds;
pub use input::{
    CandidateCall, FinalResponseInput, Metadata, ToolCallInput, ToolResult, VerifierInput,
    WorkflowState,
};
use serde::Deserialize;
pub use serializer::{Serialized, Serializer};

use crate::{
    Error, Family, Precision, Result, Source,
    family::TELEMETRY_LABEL,
    files::{is_from_default_verifier, read_json},
};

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

/// What `artifact_manifest.json` says of the model at one precision.
pub(crate) struct VerifierManifest {
    pub serializer: Serializer,
    pub max_tokens: usize,
    pub onnx_file: String,
    /// Whether the manifest allows this file to run only in shadow mode.
    pub is_shadow_only: bool,
}

#[derive(Deserialize)]
struct ManifestFile {
    artifact_schema_version: String,
    input_schema_version: String,
    serializer: Serializer,
    max_length: NonZero<usize>,
    onnx_file: String,
    quantized_onnx_file: String,
    labels: Option<Vec<String>>,
    quantized_active_status: Option<String>,
    quantized_active_allowed: Option<bool>,
}

impl VerifierManifest {
    fn read(path: &Path, precision: Precision) -> Result<Self> {
        read_json::<ManifestFile>(path)?.check(precision).map_err(|why| Error::file(path, why))
    }
}

impl ManifestFile {
    fn check(self, precision: Precision) -> Result<VerifierManifest, String> {
        let (serializer, family) = (self.serializer, self.serializer.family());
        let versions = [
            ("artifact_schema_version", self.artifact_schema_version, family.format("artifact", 1)),
            ("input_schema_version", self.input_schema_version, serializer.input_schema()),
        ];
        if let Some((key, found, known)) = versions.iter().find(|(_, found, known)| found != known)
        {
            return Err(format!("{key} is {found:?}; with its serializer only {known:?} is read"));
        }
        if let Some(labels) = self.labels.filter(|labels| !labels.is_empty()) {
            family.check_labels(&labels)?;
        }
        let onnx_file = match precision {
            Precision::Full => self.onnx_file,
            Precision::Quantized => self.quantized_onnx_file,
        };
        if Path::new(&onnx_file).file_name().is_none_or(|name| *name != *onnx_file) {
            return Err(format!("{onnx_file:?} is not the name of a file beside it"));
        }
        let is_shadow_only = (family, precision) == (Family::ToolCall, Precision::Quantized)
            && (self.quantized_active_status.as_deref() == Some("failed_shadow_only")
                || self.quantized_active_allowed == Some(false));
        let max_tokens = self.max_length.get();
        Ok(VerifierManifest { serializer, max_tokens, onnx_file, is_shadow_only })
    }
}

#[derive(Deserialize)]
struct LabelsFile {
    #[serde(rename = "label_mode")]
    _label_mode: String,
    labels: Vec<String>,
    label2id: BTreeMap<String, usize>,
    id2label: BTreeMap<usize, String>,
}

/// Reads `labels.json`, which states the order of the logits three times.
fn read_labels(path: &Path, family: Family) -> Result<Vec<String>> {
    let LabelsFile { labels, label2id, id2label, .. } = read_json(path)?;
    family.check_labels(&labels).map_err(|why| Error::file(path, why))?;
    if id2label != labels.iter().cloned().enumerate().collect() {
        return Err(Error::file(path, "id2label disagrees with labels"));
    }
    if label2id != labels.iter().cloned().zip(0..).collect() {
        return Err(Error::file(path, "label2id disagrees with labels"));
    }
    Ok(labels)
}

/// The format requires modes and actions. They are ignored, since the user alone chooses the mode.
#[derive(Deserialize)]
struct ThresholdsFile {
    schema_version: String,
    #[serde(rename = "mode")]
    _mode: String,
    #[serde(rename = "default_action")]
    _default_action: String,
    labels: BTreeMap<String, LabelThresholds>,
}

#[derive(Deserialize)]
struct LabelThresholds {
    #[serde(rename = "action")]
    _action: String,
    advisory_min_confidence: f32,
    enforce_min_confidence: f32,
}

/// Reads `thresholds.json`, and returns the thresholds of all labels but the first, "valid".
fn read_thresholds(
    path: &Path,
    family: Family,
    labels: &[String],
) -> Result<BTreeMap<String, Thresholds>> {
    let file: ThresholdsFile = read_json(path)?;
    let (found, known) = (&file.schema_version, family.format("thresholds", 1));
    if *found != known {
        return Err(Error::file(path, format!("schema_version is {found:?}, not {known:?}")));
    }
    let mut thresholds = Vec::new();
    for label in labels {
        let refuse = |why| Error::file(path, format!("the label `{label}` {why}"));
        let entry = file.labels.get(label).ok_or_else(|| refuse("has no thresholds"))?;
        let (advisory, enforce) = (entry.advisory_min_confidence, entry.enforce_min_confidence);
        if !(advisory.is_finite() && enforce.is_finite()) {
            return Err(refuse("has a threshold that is not finite"));
        }
        thresholds.push((label.clone(), Thresholds { advisory, enforce }));
    }
    Ok(thresholds.into_iter().skip(1).collect())
}
