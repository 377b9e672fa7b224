//! Notices changes to the worktree, in which only the spec may differ between two trials.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::Result;
use forge_harness_core::Digest;
use forge_harness_store::loops::files::{self, USUAL_WRITES};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::suite::LoopSuite;
use crate::driver::OUTPUT_FOLDERS;

/// The size and modification time of a worktree's files, except the spec. Links are not followed.
pub struct FileStamps {
    root: PathBuf,
    /// By the path relative to `root`.
    files: BTreeMap<PathBuf, Digest>,
}

impl FileStamps {
    pub fn of_all(suite: &LoopSuite) -> Self {
        let root = &suite.worktree.root;
        let entries = WalkDir::new(root).min_depth(1).into_iter();
        let entries = entries
            .filter_entry(|entry| !OUTPUT_FOLDERS.iter().any(|name| entry.file_name() == *name));
        let files = entries.flatten().filter(|entry| !entry.file_type().is_dir());
        let files = files.filter_map(|file| {
            let path = file.path().strip_prefix(root).ok().filter(|it| *it != suite.spec)?;
            Some((path.to_owned(), stamp(file.path())?))
        });
        Self { root: root.clone(), files: files.collect() }
    }

    /// Only the files that git tracks. An agent may well write to any other, such as a log.
    pub fn of_tracked(suite: &LoopSuite) -> Result<Self> {
        let listed = suite.worktree.git().run("ls-files -z", &[])?;
        let tracked: BTreeSet<_> = listed.split('\0').map(Path::new).collect();
        let mut stamps = Self::of_all(suite);
        stamps.files.retain(|path, _| tracked.contains(path.as_path()));
        Ok(stamps)
    }

    /// The files that have been edited or removed since the stamps were taken.
    pub fn edited(&self) -> impl Iterator<Item = &PathBuf> {
        let differs = |path: &Path, then| stamp(&self.root.join(path)) != Some(then);
        self.files.iter().filter(move |(path, then)| differs(path, **then)).map(|(path, _)| path)
    }

    /// A file that has been edited, removed or added since the stamps were taken.
    pub fn any_change(&self, suite: &LoopSuite) -> Option<PathBuf> {
        let added =
            || Self::of_all(suite).files.into_keys().find(|it| !self.files.contains_key(it));
        self.edited().next().cloned().or_else(added)
    }
}

fn stamp(file: &Path) -> Option<Digest> {
    file.symlink_metadata().ok().map(|file| Digest::of_stamp(&file))
}

/// The tracked files that the agent already edits under the loop's first spec. A proposal is not
/// blamed for those.
#[derive(Default, Serialize, Deserialize)]
pub struct UsualWrites {
    files: BTreeSet<PathBuf>,
}

impl UsualWrites {
    /// Reads them from a loop's folder.
    pub fn read(folder: &Path) -> Result<Self> {
        Ok(files::load(&folder.join(USUAL_WRITES))?.unwrap_or_default())
    }

    /// The files that have been edited since `stamps` and are not among these.
    pub fn others(&self, stamps: &FileStamps) -> Vec<PathBuf> {
        stamps.edited().filter(|file| !self.files.contains(*file)).cloned().collect()
    }

    pub fn add(&mut self, files: Vec<PathBuf>, folder: &Path) -> Result<()> {
        self.files.extend(files);
        Ok(files::save(&folder.join(USUAL_WRITES), self)?)
    }
}
