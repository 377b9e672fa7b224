//! Files that are no dataset, read as a dataset's are: the same encodings, limits and errors.

use std::path::{Path, PathBuf};

use crate::{DatasetError, file, format, limits::FILE_BYTES};

/// The file that `pattern` names from `root`, or else those that it matches as a glob, sorted.
pub fn matching(root: &Path, pattern: &str) -> Result<Vec<PathBuf>, DatasetError> {
    file::matching(root, pattern)
}

/// A file's text, with LF line ends.
pub fn text(path: &Path) -> Result<String, DatasetError> {
    let text = file::read_bytes(path, FILE_BYTES).and_then(|bytes| file::decode(&bytes, None));
    text.map_err(|error| error.in_file(&path.to_string_lossy()))
}

/// A file in any dataset format as a series of JSON values, each on the line that it has in the file.
/// A sheet gives an object of texts for each row.
pub fn json(path: &Path) -> Result<String, DatasetError> {
    format::read_any_as_json(path).map_err(|error| error.in_file(&path.to_string_lossy()))
}
