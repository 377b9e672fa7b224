//! The accepted scores of a suite, as an insta snapshot.

mod changes;
mod merge;
mod observed;
mod parse;
mod print;
mod renames;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use changes::SnapshotChanges;
use forge_harness_core::Digest;
use forge_harness_gate::{StoredCase, StoredCheck, Tally, Verdict};
pub use merge::merge;
pub use observed::ObservedCase;
pub use parse::ParseError;
pub use renames::{FormerId, UnknownCase, former_ids};

const FORMAT: u32 = 1;

/// Where the snapshot of the crate `name` is: in `snapshots/` beside its test file.
pub fn path(source: &Path, name: &str) -> PathBuf {
    source.with_file_name("snapshots").join(format!("{name}.snap"))
}

/// How the name of the recording ends that is committed beside a snapshot.
pub const RECORDING_EXTENSION: &str = "recording.jsonl";

/// The text of the file at `path`, or `None` if there is no such file.
pub fn read_if_there(path: &Path) -> io::Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}

/// A snapshot's body. It is read with `parse` and written with `Display`.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    /// The verdict of the run that recorded it.
    pub verdict: Verdict,
    /// The live baseline's name.
    pub baseline: Option<String>,
    /// The candidate's name.
    pub candidate: String,
    /// Whether the candidate answered every case the same each time.
    pub steady: bool,
    /// The models that answered it, as the provider named them.
    pub models: BTreeSet<String>,
    /// The cases by id.
    pub cases: BTreeMap<Arc<str>, SnapshotCase>,
}

/// One line of a snapshot: a case's scores, and digests that show whether it was edited since.
#[derive(Clone, Debug, PartialEq)]
pub struct SnapshotCase {
    /// The candidate's trials, which later candidates are held against.
    pub candidate: Tally,
    /// The live baseline's trials. They are only there for people to read.
    pub baseline: Option<Tally>,
    /// The candidate's checks, sorted by id.
    pub checks: Vec<SnapshotCheck>,
    /// A digest of the row, and of the marks that say how strictly the case counts.
    pub row: Digest,
    /// A digest of what the task sent besides the row. `None` if no trial ran to its end, in which
    /// case `checks` may be incomplete too.
    pub asked: Option<Fingerprint>,
}

/// One check of a case.
#[derive(Clone, Debug, PartialEq)]
pub struct SnapshotCheck {
    /// Its id and scores.
    pub stored: StoredCheck,
    /// A digest of its arguments.
    pub arguments: Fingerprint,
    /// Whether a trial may end without it, as where a task branches.
    pub optional: bool,
}

/// A digest of something that only running the task reveals, such as a check's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fingerprint {
    /// It was the same in every trial.
    Fixed(Digest),
    /// It differed between trials, so a new value is no sign of an edit.
    Varies,
}

impl Snapshot {
    /// The whole `.snap` file, as insta would write it for the test file `source`.
    pub fn to_file(&self, source: &str) -> String {
        format!("---\nsource: {}\n---\n{self}\n", source.replace('\\', "/"))
    }

    /// A digest that changes whenever the candidate's accepted scores do.
    pub fn digest(&self) -> Digest {
        self.cases.iter().fold(Digest::default(), |digest, (id, line)| {
            let Tally { trials, mean, .. } = line.candidate;
            digest.and(&**id).join(line.row).and(trials.to_le_bytes()).and(mean.to_le_bytes())
        })
    }
}

impl SnapshotCase {
    /// What the gate holds a candidate against.
    pub fn stored(&self) -> StoredCase {
        let checks = self.checks.iter().map(|check| check.stored.clone());
        StoredCase { total: self.candidate, checks: checks.collect() }
    }
}
