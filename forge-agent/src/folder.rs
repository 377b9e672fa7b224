use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::LazyLock,
};

type CreatedPath = io::Result<PathBuf>;

/// A trial's folder. It is made on first use, because most trials never look at it.
#[derive(Debug)]
pub struct TrialFolder(LazyLock<CreatedPath, Box<dyn FnOnce() -> CreatedPath + Send>>);

impl TrialFolder {
    /// A folder that will be at `path`.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self::named_by(|| Ok(path))
    }

    /// A folder whose path is computed on first use too.
    pub fn named_by(path: impl FnOnce() -> io::Result<PathBuf> + Send + 'static) -> Self {
        let make = || path().and_then(|path| fs::create_dir_all(&path).map(|()| path));
        Self(LazyLock::new(Box::new(make)))
    }

    /// Creates the folder on first use. [`made`](Self::made) tells whether that failed.
    pub fn path(&self) -> &Path {
        // Any use of a NUL path fails, whereas an empty path would mean the current folder.
        self.0.as_deref().unwrap_or(Path::new("\0"))
    }

    /// The result of creating the folder, or `None` if it was never used.
    pub fn made(&self) -> Option<Result<&Path, &io::Error>> {
        LazyLock::get(&self.0).map(CreatedPath::as_deref)
    }
}
