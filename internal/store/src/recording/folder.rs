//! The recordings of one suite that are kept outside git.

use std::{
    cmp::Reverse,
    fs, io,
    path::{Path, PathBuf},
};

use forge_harness_core::whole_file;
use forge_harness_gate::Shard;

use super::{RecordedCase, Recording, RecordingHeader};
use crate::journal::LineCursor;

/// How many recordings a suite, or each of its shards, keeps.
const KEPT: usize = 8;

/// A folder of recordings, as a run of the whole suite or of one shard sees it.
pub struct RecordingFolder {
    path: PathBuf,
    shard: Option<Shard>,
}

impl RecordingFolder {
    /// The folder of a suite, inside the one that all suites share.
    pub fn new(shared: &Path, package: &str, suite: &str, shard: Option<Shard>) -> Self {
        Self { path: shared.join(format!("{package}.{suite}")), shard }
    }

    /// The recordings that may have the run's cases, the newest first.
    pub fn list(&self) -> Vec<(PathBuf, RecordingHeader)> {
        let mut files: Vec<_> = fs::read_dir(&self.path).into_iter().flatten().flatten().collect();
        files.sort_by_cached_key(|file| Reverse(file.metadata().and_then(|it| it.modified()).ok()));
        let read = |path: PathBuf| {
            path.extension().filter(|it| *it == "jsonl")?;
            let header: RecordingHeader = LineCursor::open(&path).ok()?.parse().ok()?;
            (header.shard.is_none() || header.shard == self.shard).then_some((path, header))
        };
        files.iter().map(fs::DirEntry::path).filter_map(read).collect()
    }

    /// Adds a recording, in place of any of the same files. Deletes the oldest but for `in_use`.
    pub fn add(
        &self,
        header: RecordingHeader,
        cases: impl Iterator<Item = RecordedCase>,
        in_use: Option<&Path>,
    ) -> io::Result<()> {
        fs::create_dir_all(&self.path)?;
        whole_file::write(self.path.join(".gitignore"), "*\n")?;
        let commit = header.commit.as_deref().unwrap_or_default();
        let name = header.files.map_or(format!("edited-{commit:.12}"), |files| files.to_string());
        let shard = self.shard.map(|it| format!(".{it}").replace('/', "-of-")).unwrap_or_default();
        let header = RecordingHeader { shard: self.shard, ..header };
        let file = self.path.join(format!("{name}{shard}.jsonl"));
        whole_file::write_with(file, |file| Recording::write(file, header, cases))?;

        let own = self.list().into_iter().filter(|(_, header)| header.shard == self.shard);
        for (old, _) in own.skip(KEPT).filter(|(path, _)| Some(&**path) != in_use) {
            // Another run may have been quicker.
            let _ = fs::remove_file(old);
        }
        Ok(())
    }
}
