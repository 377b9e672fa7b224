//! Resolves the relative paths that a user gives.

use std::{
    env,
    path::{self, Path, PathBuf},
};

/// `path` made absolute. A relative one starts at `CARGO_MANIFEST_DIR`, or else at the current
/// folder.
pub fn path(path: &Path) -> PathBuf {
    let path = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or(".".into())).join(path);
    path::absolute(&path).unwrap_or(path)
}
