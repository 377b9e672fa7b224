use std::{
    fs, io,
    path::{Component, Path, PathBuf},
};

use forge_harness_core::{Digest, Format, whole_file};
use serde::{Deserialize, Serialize};

use super::RunFolder;
use crate::snapshot::{self, Snapshot, read_if_there};

/// A snapshot that a run recorded and nobody has accepted. A copy stays in the run's folder, so that
/// it can be accepted later or on another machine.
///
/// It serializes as `pending.json`, and the text is in a file beside that.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingSnapshot {
    format: Format<1>,
    /// The name of the suite's crate.
    name: String,
    source: PathBuf,
    /// A digest of the accepted snapshot as the run found it.
    replaces: Option<Digest>,
    #[serde(skip)]
    text: String,
}

impl PendingSnapshot {
    /// A replacement for the file `accepted`, of the suite whose crate is `name` and whose file is
    /// `source`.
    pub fn new(name: &str, source: &str, snapshot: &Snapshot, accepted: &Path) -> io::Result<Self> {
        let source = source.replace('\\', "/");
        let text = snapshot.to_file(&source);
        let replaces = digest_of(accepted)?;
        Ok(Self { format: Format, name: name.into(), source: source.into(), replaces, text })
    }

    /// Writes it into `run`, and returns the path of the snapshot there.
    pub fn write(&self, run: &RunFolder) -> io::Result<PathBuf> {
        whole_file::write(self.file_in(run), &self.text)?;
        whole_file::write_json(run.pending_note(), self)?;
        Ok(self.file_in(run))
    }

    /// Reads the one that `run` left, if any.
    pub fn read(run: &RunFolder) -> io::Result<Option<Self>> {
        let Some(note) = read_if_there(&run.pending_note())? else { return Ok(None) };
        let pending: Self = serde_json::from_str(&note)?;
        // The run may come from somebody else's pull request, so its paths are not trusted.
        let stays_inside = pending.source.components().all(|it| matches!(it, Component::Normal(_)));
        if !stays_inside || !pending.name.chars().all(|c| c.is_alphanumeric() || c == '_') {
            return Err(io::Error::other("its suite is outside the workspace"));
        }
        let text = fs::read_to_string(pending.file_in(run))?;
        text.parse::<Snapshot>().map_err(|error| io::Error::other(format!("line {error}")))?;
        Ok(Some(Self { text, ..pending }))
    }

    /// The suite's source file, relative to the workspace.
    pub fn source(&self) -> &Path {
        &self.source
    }

    /// Where the accepted snapshot belongs, relative to the workspace.
    pub fn path(&self) -> PathBuf {
        snapshot::path(&self.source, &self.name)
    }

    /// The whole `.snap` file.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether the file `accepted` is still as the run found it, or is this snapshot already.
    pub fn can_replace(&self, accepted: &Path) -> io::Result<bool> {
        let now = digest_of(accepted)?;
        Ok(now == self.replaces || now == Some(Digest::of_lines(&self.text)))
    }

    fn file_in(&self, run: &RunFolder) -> PathBuf {
        run.path().join(format!("{}.snap.new", self.name))
    }
}

fn digest_of(snapshot: &Path) -> io::Result<Option<Digest>> {
    Ok(read_if_there(snapshot)?.as_deref().map(Digest::of_lines))
}
