//! A reader for each format.

mod aligned_json;
mod csv;
mod header;
mod json;
mod sheet;
mod toml;
#[cfg(feature = "yaml")]
mod yaml;

use std::path::Path;

use forge_harness_core::json::mended;
pub(super) use json::read_row;

use crate::{DatasetError, builder::TableBuilder, error::Result, file, limits};

type Reader = fn(&str, &mut TableBuilder) -> Result<()>;

/// Adds the rows of a file, in the format that its extension names.
pub(super) fn read_file(
    path: &Path,
    encoding: Option<&str>,
    builder: &mut TableBuilder,
) -> Result<()> {
    use limits::{FILE_BYTES, MARKUP_FILE_BYTES};

    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let (limit, read): (usize, Reader) = match extension.as_str() {
        "jsonl" | "ndjson" => (FILE_BYTES, |text, to| json::read_lines(&mended(text), to)),
        "json" => (FILE_BYTES, |text, to| json::read_documents(&mended(text), to)),
        "csv" => (FILE_BYTES, |text, to| sheet::read(text, b',', to)),
        "tsv" => (FILE_BYTES, |text, to| sheet::read(text, b'\t', to)),
        "toml" => (MARKUP_FILE_BYTES, |text, to| json::read_documents(&toml::to_json(text)?, to)),
        #[cfg(feature = "yaml")]
        "yaml" | "yml" => {
            (MARKUP_FILE_BYTES, |text, to| json::read_documents(&yaml::to_json(text)?, to))
        }
        #[cfg(not(feature = "yaml"))]
        "yaml" | "yml" => {
            let cause = "YAML needs a cargo feature: add `features = [\"yaml\"]` to forge-harness \
                         in Cargo.toml";
            return Err(DatasetError::new(cause));
        }
        _ => {
            let cause = "a dataset's name ends in .jsonl, .json, .csv, .tsv, .yaml or .toml";
            return Err(DatasetError::new(cause));
        }
    };
    let text = file::decode(&file::read_bytes(path, limit)?, encoding)?;
    if text.starts_with("```") {
        let cause = "the file is inside a Markdown code fence; remove the ``` lines";
        return Err(DatasetError::new(cause).at(1));
    }
    read(&text, builder)
}
