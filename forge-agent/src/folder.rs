use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::{LazyLock, OnceLock},
};

/// A trial's folder. It is made on first use, because most trials never look at it.
#[derive(Debug)]
pub struct Folder {
    path: LazyLock<PathBuf, Box<dyn FnOnce() -> PathBuf + Send>>,
    made: OnceLock<io::Result<()>>,
}

impl Folder {
    /// A folder that will be at `path`.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self::named_by(|| path)
    }

    /// A folder whose path is not even worked out before it is needed.
    pub fn named_by(path: impl FnOnce() -> PathBuf + Send + 'static) -> Self {
        Self { path: LazyLock::new(Box::new(path)), made: OnceLock::new() }
    }

    /// Makes the folder if need be. A failure to do so shows in [`made`](Self::made).
    pub fn path(&self) -> &Path {
        self.made.get_or_init(|| fs::create_dir_all(&*self.path));
        &self.path
    }

    /// What came of making the folder, or `None` if nobody asked for it.
    pub fn made(&self) -> Option<Result<&Path, &io::Error>> {
        self.made.get().map(|made| made.as_ref().map(|()| self.path.as_path()))
    }
}
