use std::{
    env,
    path::{self, Path, PathBuf},
};

/// Where `path` is: a relative one starts at `CARGO_MANIFEST_DIR`, else at the current folder.
pub fn path(path: &Path) -> PathBuf {
    let path = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join(path);
    path::absolute(&path).unwrap_or(path)
}
