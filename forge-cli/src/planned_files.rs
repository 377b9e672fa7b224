//! The files that a command adds to a project.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use forge_harness_core::whole_file;

/// Paths with their new text. All are worked out before any is written, so an error changes nothing.
pub struct PlannedFiles {
    pub new: Vec<(PathBuf, String)>,
    pub edited: Option<(PathBuf, String)>,
}

impl PlannedFiles {
    /// The first of the new files that exists already.
    pub fn taken(&self) -> Option<&Path> {
        self.new.iter().map(|(path, _)| &**path).find(|path| path.symlink_metadata().is_ok())
    }

    pub fn apply(&self) -> Result<()> {
        for (path, text) in &self.new {
            fs::create_dir_all(path.with_file_name(""))
                .and_then(|()| File::create_new(path)?.write_all(text.as_bytes()))
                .with_context(|| format!("can't write {}", path.display()))?;
        }
        self.edited.iter().try_for_each(|(path, text)| {
            whole_file::write(path, text).with_context(|| format!("can't write {}", path.display()))
        })
    }
}

/// `path` relative to `from`, with forward slashes.
pub fn shown(path: &Path, from: &Path) -> String {
    match path.strip_prefix(from).unwrap_or(path).to_string_lossy().replace('\\', "/") {
        itself if itself.is_empty() => ".".into(),
        path => path,
    }
}
