use std::{num::NonZero, path::Path};

use serde::Deserialize;

use super::Serializer;
use crate::{Error, Family, Precision, Result, files::read_json};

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
    pub(super) fn read(path: &Path, precision: Precision) -> Result<Self> {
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
        Ok(VerifierManifest {
            serializer,
            max_tokens: self.max_length.get(),
            onnx_file,
            is_shadow_only,
        })
    }
}
