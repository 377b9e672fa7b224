//! Where the files of a model come from, and where they are kept.

mod checksum;
mod download;
mod source;

use std::{
    env,
    fs::{self, File},
    path::{self, Path, PathBuf},
};

pub(crate) use checksum::Checksum;
pub(crate) use forge_harness_core::package::path as in_package;
use serde::de::DeserializeOwned;
pub(crate) use source::is_from_default_verifier;
pub use source::{Precision, Source};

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

/// Where models and ONNX Runtime are kept: `FORGE_CLASSIFIER_CACHE_DIR`, else `forge-harness` in
/// the user's cache folder.
pub fn cache_dir() -> Result<PathBuf> {
    let folder = variable("FORGE_CLASSIFIER_CACHE_DIR")
        .map(PathBuf::from)
        .or_else(|| Some(dirs::cache_dir()?.join("forge-harness")))
        .ok_or_else(|| {
            Error::Setting("this user has no cache folder: set FORGE_CLASSIFIER_CACHE_DIR".into())
        })?;
    path::absolute(&folder).map_err(|error| Error::file(&folder, error))
}

/// Whether `HF_HUB_OFFLINE` forbids fetching, read as the hub's own client reads it.
pub(crate) fn is_offline() -> bool {
    variable("HF_HUB_OFFLINE")
        .is_some_and(|value| matches!(&*value.to_ascii_lowercase(), "1" | "on" | "yes" | "true"))
}

/// Locks `path` against other threads and processes until the result is dropped. The system
/// releases the lock of a process that is killed.
pub(crate) fn lock_for_writing(path: &Path) -> Result<File> {
    let lock = || {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let file = File::create(path.with_added_extension("lock"))?;
        file.lock().map(|()| file)
    };
    lock().map_err(|error| {
        let advice = "FORGE_CLASSIFIER_CACHE_DIR chooses another folder";
        Error::file(path, format!("can't write to the cache ({error}); {advice}"))
    })
}
