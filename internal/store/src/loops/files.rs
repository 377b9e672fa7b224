//! The files of a loop, in `.git/forge-improve/loops/<id>`.
//!
//! That folder has one for each iteration, named by its number, and `0` for the start. An iteration's
//! trials run in batches, each in `<step>/<number>` under its folder.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use forge_harness_core::{Format, Git, whole_file};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    journal::{Journal, TrialRecord},
    run::RunFolder,
};

pub(super) const HISTORY: &str = "history.json";
pub(super) const SPENDING: &str = "spent.json";
/// In a loop's folder: the tracked files that the agent edits under any spec.
pub const USUAL_WRITES: &str = "writes.json";
const SPEC: &str = "spec";
/// In an iteration's folder: what the proposer answered.
pub const PROPOSAL: &str = "proposal.json";
/// In an iteration's folder: the trials that record its spec.
pub const RECORD: &str = "record";
/// In a batch's folder: what the test binary was asked to do.
pub const PLAN: &str = "plan.json";

/// The folder for the loops, their worktree and their build, in the repository around `folder`.
pub fn home(folder: &Path) -> io::Result<PathBuf> {
    let shared = Git::at(folder).run("rev-parse --path-format=absolute --git-common-dir", &[])?;
    Ok(Path::new(&shared).join("forge-improve"))
}

/// Whether a loop needs this one of its files to resume on another machine.
pub fn is_needed_to_resume(file: &Path) -> bool {
    let names = [HISTORY, SPENDING, USUAL_WRITES, SPEC, PROPOSAL, PLAN, RunFolder::JOURNAL];
    names.iter().any(|name| file.ends_with(name))
}

#[derive(Serialize, Deserialize)]
struct LoopFile<T> {
    format: Format<1>,
    #[serde(flatten)]
    content: T,
}

/// Writes one of a loop's JSON files, with the format's version.
pub fn save(path: &Path, content: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_vec_pretty(&LoopFile { format: Format, content })?;
    (fs::create_dir_all(path.with_file_name("")))
        .and_then(|()| whole_file::write(path, json))
        .map_err(|error| naming("write", path, &error))
}

/// Reads a file that [`save`] wrote, if it exists.
pub fn load<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    match whole_file::read_json(path) {
        Ok(LoopFile { content, .. }) => Ok(Some(content)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(naming("read", path, &error)),
    }
}

fn naming(verb: &str, path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("can't {verb} {}: {error}", path.display()))
}

/// The folder of one loop.
pub struct LoopFolder(pub PathBuf);

impl LoopFolder {
    /// The folder of an iteration. Iteration 0 is the start.
    pub fn iteration(&self, number: usize) -> PathBuf {
        self.0.join(number.to_string())
    }

    /// The file of an iteration's spec.
    pub fn spec(&self, iteration: usize) -> PathBuf {
        self.iteration(iteration).join(SPEC)
    }

    /// Writes that file.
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
    let mut paths: Vec<_> = batches.filter_map(|batch| journal_in(&batch.path())).collect();
    paths.sort();
    paths
}

/// The journal of the batch in this folder, unless its process was killed before it wrote one.
pub fn journal_in(batch: &Path) -> Option<PathBuf> {
    Some(RunFolder::at(batch).journal())
        .filter(|path| path.metadata().is_ok_and(|file| file.len() > 0))
}

/// Passes each trial of these journals to `visit`.
pub fn for_each_trial(
    journals: impl IntoIterator<Item = PathBuf>,
    mut visit: impl FnMut(TrialRecord),
) -> io::Result<()> {
    for journal in journals {
        for entry in Journal::open(&journal)? {
            visit(entry?.1);
        }
    }
    Ok(())
}
