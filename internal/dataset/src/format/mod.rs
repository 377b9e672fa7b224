//! A reader for each format.

mod header;
mod json;
mod lined_json;
mod records;
mod sheet;
mod toml;
#[cfg(feature = "yaml")]
mod yaml;

use std::path::Path;

pub(super) use json::read_row;

use super::{DatasetError, builder::Builder, limits};
use forge_harness_core::json::mended;

#[derive(Clone, Copy)]
pub(super) enum Format {
    Jsonl,
    Json,
    Csv,
    Tsv,
    #[cfg(feature = "yaml")]
    Yaml,
    Toml,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self, DatasetError> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        match extension.as_str() {
            "jsonl" | "ndjson" => Ok(Self::Jsonl),
            "json" => Ok(Self::Json),
            "csv" => Ok(Self::Csv),
            "tsv" => Ok(Self::Tsv),
            #[cfg(feature = "yaml")]
            "yaml" | "yml" => Ok(Self::Yaml),
            #[cfg(not(feature = "yaml"))]
            "yaml" | "yml" => Err(DatasetError::new(
                "YAML needs a cargo feature: add `features = [\"yaml\"]` to forge-harness in \
                 Cargo.toml",
            )),
            "toml" => Ok(Self::Toml),
            _ => Err(DatasetError::new(
                "a dataset's name ends in .jsonl, .json, .csv, .tsv, .yaml or .toml",
            )),
        }
    }

    pub fn byte_limit(self) -> usize {
        match self {
            Self::Jsonl | Self::Json | Self::Csv | Self::Tsv => limits::FILE_BYTES,
            #[cfg(feature = "yaml")]
            Self::Yaml => limits::MARKUP_FILE_BYTES,
            Self::Toml => limits::MARKUP_FILE_BYTES,
        }
    }

    pub fn read(self, text: &str, builder: &mut Builder) -> Result<(), DatasetError> {
        if text.starts_with("```") {
            let cause = "the file is inside a Markdown code fence; remove the ``` lines";
            return Err(DatasetError::new(cause).at(1));
        }
        match self {
            Self::Jsonl => json::read_lines(&mended(text), builder),
            Self::Json => json::read_documents(&mended(text), builder),
            Self::Csv => sheet::read(text, b',', builder),
            Self::Tsv => sheet::read(text, b'\t', builder),
            #[cfg(feature = "yaml")]
            Self::Yaml => json::read_documents(&yaml::to_json(text)?, builder),
            Self::Toml => json::read_documents(&toml::to_json(text)?, builder),
        }
    }
}
