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
pub(super) use json::{read_row, syntax_in};

use crate::{
    DatasetError,
    builder::TableBuilder,
    error::Result,
    file,
    limits::{FILE_BYTES, MARKUP_FILE_BYTES},
};

/// Adds the rows of a file, in the format that its extension names.
pub(super) fn read_file(
    path: &Path,
    encoding: Option<&str>,
    builder: &mut TableBuilder,
) -> Result<()> {
    let text = || read_text(path, FILE_BYTES, encoding);
    match extension(path).as_str() {
        "jsonl" | "ndjson" => json::read_lines(&mended(&text()?), builder),
        "csv" => sheet::read(&text()?, b',', builder),
        "tsv" => sheet::read(&text()?, b'\t', builder),
        _ => {
            let cause = "a dataset's name ends in .jsonl, .json, .csv, .tsv, .yaml or .toml";
            let json = read_as_json(path, encoding)?.ok_or_else(|| DatasetError::new(cause))?;
            json::read_documents(&json, builder)
        }
    }
}

/// A JSON, TOML or YAML file as JSON, with each value on the line that it had. `None` for any other.
pub(super) fn read_as_json(path: &Path, encoding: Option<&str>) -> Result<Option<String>> {
    let text = |limit| read_text(path, limit, encoding);
    Ok(Some(match extension(path).as_str() {
        "json" => mended(&text(FILE_BYTES)?).into(),
        "toml" => toml::to_json(&text(MARKUP_FILE_BYTES)?)?,
        #[cfg(feature = "yaml")]
        "yaml" | "yml" => yaml::to_json(&text(MARKUP_FILE_BYTES)?)?,
        #[cfg(not(feature = "yaml"))]
        "yaml" | "yml" => {
            let cause = "YAML needs a cargo feature: add `features = [\"yaml\"]` to forge-harness \
                         in Cargo.toml";
            return Err(DatasetError::new(cause));
        }
        _ => return Ok(None),
    }))
}

/// Like [`read_as_json`], and also for the formats that only hold rows.
pub(super) fn read_any_as_json(path: &Path) -> Result<String> {
    let text = || read_text(path, FILE_BYTES, None);
    match extension(path).as_str() {
        "jsonl" | "ndjson" => Ok(mended(&text()?).into()),
        "csv" => sheet::to_json(&text()?, b','),
        "tsv" => sheet::to_json(&text()?, b'\t'),
        _ => read_as_json(path, None)?.ok_or_else(|| {
            DatasetError::new("its name has to end in .yaml, .json, .jsonl, .toml, .csv or .tsv")
        }),
    }
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn read_text(path: &Path, limit: usize, encoding: Option<&str>) -> Result<String> {
    let text = file::decode(&file::read_bytes(path, limit)?, encoding)?;
    if text.starts_with("```") {
        let cause = "the file is inside a Markdown code fence; remove the ``` lines";
        return Err(DatasetError::new(cause).at(1));
    }
    Ok(text)
}
