//! The copy of a pending snapshot that stays with its run, so that it can be accepted later or on
//! another machine.

use std::{
    fs, io,
    path::{Component, Path, PathBuf},
};

use forge_harness_core::{Digest, version, whole_file};
use serde::{Deserialize, Serialize};

use super::Snapshot;

const FORMAT: u32 = 1;
const NOTE: &str = "pending.json";

/// A snapshot that a run recorded and nobody has accepted.
#[derive(Clone, Debug)]
pub struct Pending {
    note: Note,
    text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Note {
    format: u32,
    /// The suite's crate.
    name: String,
    /// The suite's file, from its workspace.
    source: PathBuf,
    /// Covers the snapshot that it is to replace.
    replaces: Option<Digest>,
}

impl Pending {
    pub fn new(name: &str, source: &str, snapshot: &Snapshot, accepted: &Path) -> io::Result<Self> {
        let source = source.replace('\\', "/");
        let text = snapshot.to_file(&source);
        let replaces = read_if_there(accepted)?.as_deref().map(Digest::of_lines);
        Ok(Self {
            note: Note { format: FORMAT, name: name.into(), source: source.into(), replaces },
            text,
        })
    }

    /// Writes it into a run's folder, and gives the path of the snapshot there.
    pub fn write(&self, run: &Path) -> io::Result<PathBuf> {
        let path = self.note.file_in(run);
        whole_file::write(&path, &self.text)?;
        whole_file::write(run.join(NOTE), serde_json::to_string(&self.note)?)?;
        Ok(path)
    }

    pub fn is_in(run: &Path) -> bool {
        run.join(NOTE).exists()
    }

    /// The one in a run's folder, if it has one.
    pub fn read(run: &Path) -> io::Result<Option<Self>> {
        let Some(note) = read_if_there(&run.join(NOTE))? else { return Ok(None) };
        version::check(&note, FORMAT)?;
        let note: Note = serde_json::from_str(&note)?;
        // A run may come from somebody else's pull request.
        let stays_inside =
            note.source.components().all(|part| matches!(part, Component::Normal(_)));
        if !stays_inside || !note.name.chars().all(|c| c.is_alphanumeric() || c == '_') {
            return Err(io::Error::other("its suite is outside the workspace"));
        }
        let text = fs::read_to_string(note.file_in(run))?;
        text.parse::<Snapshot>().map_err(|error| io::Error::other(format!("line {error}")))?;
        Ok(Some(Self { note, text }))
    }

    /// The suite's file, from its workspace.
    pub fn source(&self) -> &Path {
        &self.note.source
    }

    /// Where it belongs, from the workspace.
    pub fn path(&self) -> PathBuf {
        super::path(&self.note.source, &self.note.name)
    }

    /// The whole `.snap` file.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether `accepted` is still as the run found it, or is this snapshot already.
    pub fn fits(&self, accepted: &Path) -> io::Result<bool> {
        let now = read_if_there(accepted)?.as_deref().map(Digest::of_lines);
        Ok(now == self.note.replaces || now == Some(Digest::of_lines(&self.text)))
    }
}

impl Note {
    fn file_in(&self, run: &Path) -> PathBuf {
        run.join(format!("{}.snap.new", self.name))
    }
}

pub fn read_if_there(path: &Path) -> io::Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}
