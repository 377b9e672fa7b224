//! Where the files of a model come from, and where they are kept.

mod cache;
mod checksum;
mod download;
mod pins;
mod receipt;
mod source;

use std::{env, fs, path::Path};

use serde::de::DeserializeOwned;

pub use cache::cache_dir;
pub(crate) use cache::{is_offline, lock_for_writing};
pub(crate) use checksum::Checksum;
pub(crate) use pins::is_from_default_verifier;
pub use source::{Precision, Source};

pub(crate) use forge_harness_core::package::path as in_package;

use crate::{Error, Result};

/// A variable's value, unless it is unset or blank.
pub(crate) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// A text file, without the byte-order mark that an editor may have added.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let text = fs::read_to_string(path).map_err(|error| Error::file(path, error))?;
    Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&read_text(path)?).map_err(|error| Error::file(path, error))
}
