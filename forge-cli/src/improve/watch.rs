//! Notices changes to the worktree, in which only the spec may differ between two trials.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::Result;
use forge_harness_core::Digest;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::{history, site::Site, tree::OUTPUT_FOLDERS};

/// In a loop's folder, the file that holds its [`UsualWrites`].
pub const USUAL_WRITES: &str = "writes.json";

/// The size and time of each file in a worktree but the spec. Links are not followed.
pub struct Stamps {
    root: PathBuf,
    /// By the path from the root.
    files: BTreeMap<PathBuf, Digest>,
}

impl Stamps {
    pub fn of(site: &Site) -> Self {
        let entries = WalkDir::new(&site.tree).min_depth(1).into_iter();
        let entries = entries
            .filter_entry(|entry| !OUTPUT_FOLDERS.iter().any(|name| entry.file_name() == *name));
        let files = entries.flatten().filter(|entry| !entry.file_type().is_dir());
        let files = files.filter_map(|file| {
            let path = file.path().strip_prefix(&site.tree).ok().filter(|it| *it != site.spec)?;
            Some((path.to_owned(), stamp(file.path())?))
        });
        Self { root: site.tree.clone(), files: files.collect() }
    }

    /// Those of the files that git tracks. An agent may well write to any other, such as a log.
    pub fn of_tracked(site: &Site) -> Result<Self> {
        let listed = site.git.run("ls-files -z", &[])?;
        let tracked: BTreeSet<_> = listed.split('\0').map(Path::new).collect();
        let mut stamps = Self::of(site);
        stamps.files.retain(|path, _| tracked.contains(path.as_path()));
        Ok(stamps)
    }

    /// The files that have been edited or removed since.
    pub fn edited(&self) -> impl Iterator<Item = &PathBuf> {
        let differs = |path: &Path, then| stamp(&self.root.join(path)) != Some(then);
        self.files.iter().filter(move |(path, then)| differs(path, **then)).map(|(path, _)| path)
    }

    /// A file that has been edited, removed or added since.
    pub fn any_change(&self, site: &Site) -> Option<PathBuf> {
        let added = || Self::of(site).files.into_keys().find(|it| !self.files.contains_key(it));
        self.edited().next().cloned().or_else(added)
    }
}

fn stamp(file: &Path) -> Option<Digest> {
    file.symlink_metadata().ok().map(|file| Digest::of_stamp(&file))
}

/// The tracked files that the agent edits under the spec that the loop started with.
#[derive(Default, Serialize, Deserialize)]
pub struct UsualWrites {
    files: BTreeSet<PathBuf>,
}

impl UsualWrites {
    /// Those of the loop that has this folder.
    pub fn read(folder: &Path) -> Result<Self> {
        Ok(history::load(&folder.join(USUAL_WRITES))?.unwrap_or_default())
    }

    /// The files that have been edited since `stamps` and are not among these.
    pub fn others(&self, stamps: &Stamps) -> Vec<PathBuf> {
        stamps.edited().filter(|file| !self.files.contains(*file)).cloned().collect()
    }

    pub fn add(&mut self, files: Vec<PathBuf>, folder: &Path) -> Result<()> {
        self.files.extend(files);
        Ok(history::save(&folder.join(USUAL_WRITES), self)?)
    }
}
