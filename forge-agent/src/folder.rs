use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::LazyLock,
};

type Made = io::Result<PathBuf>;

/// A trial's folder. It is made on first use, because most trials never look at it.
#[derive(Debug)]
pub struct TrialFolder(LazyLock<Made, Box<dyn FnOnce() -> Made + Send>>);

impl TrialFolder {
    /// A folder that will be at `path`.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self::named_by(|| Ok(path))
    }

    /// A folder whose path is not even worked out before it is needed.
    pub fn named_by(path: impl FnOnce() -> io::Result<PathBuf> + Send + 'static) -> Self {
        let make = || path().and_then(|path| fs::create_dir_all(&path).map(|()| path));
        Self(LazyLock::new(Box::new(make)))
    }

    /// Makes the folder if need be. A failure to do so shows in [`made`](Self::made).
    pub fn path(&self) -> &Path {
        // Every use of this path fails, where an empty one would mean the user's own folder.
        self.0.as_deref().unwrap_or(Path::new("\0"))
    }

    /// What came of making the folder, or `None` if nobody asked for it.
    pub fn made(&self) -> Option<Result<&Path, &io::Error>> {
        LazyLock::get(&self.0).map(Made::as_deref)
    }
}
