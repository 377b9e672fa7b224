//! The paths in a loop's folder. [`files`] describes the layout.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use forge_harness_core::whole_file;
use forge_harness_store::loops::files;

/// The folder, in an iteration's, for the trials that record its spec.
pub const RECORD: &str = "record";

pub struct LoopFolder(pub PathBuf);

impl LoopFolder {
    /// The folder of an iteration. Iteration 0 is the start.
    pub fn iteration(&self, number: usize) -> PathBuf {
        self.0.join(number.to_string())
    }

    pub fn spec(&self, iteration: usize) -> PathBuf {
        self.iteration(iteration).join(files::SPEC)
    }

    pub fn write_spec(&self, iteration: usize, spec: impl AsRef<[u8]>) -> io::Result<()> {
        fs::create_dir_all(self.iteration(iteration))?;
        whole_file::write(self.spec(iteration), spec)
    }

    /// The journals of an iteration's recording.
    pub fn recording(&self, iteration: usize) -> Vec<PathBuf> {
        journals(&self.iteration(iteration).join(RECORD))
    }
}

/// The journals of the batches in a step's folder, oldest first.
pub fn journals(step: &Path) -> Vec<PathBuf> {
    let batches = fs::read_dir(step).into_iter().flatten().flatten();
    let mut paths: Vec<_> = batches.filter_map(|batch| files::journal_in(&batch.path())).collect();
    paths.sort();
    paths
}
