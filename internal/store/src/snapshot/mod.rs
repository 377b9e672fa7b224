//! The accepted scores of a suite, as an insta snapshot.

mod changes;
mod parse;
mod pending;
mod print;
mod shape;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use changes::Changes;
pub use parse::ParseError;
pub use pending::{Pending, read_if_there};
pub use shape::Shape;

use forge_harness_core::Digest;
use forge_harness_gate::{Stored, StoredCheck, Tally, Verdict};

const FORMAT: u32 = 1;

/// Where the snapshot of the crate `name` is: in `snapshots/` beside its test file.
pub fn path(source: &Path, name: &str) -> PathBuf {
    source.with_file_name("snapshots").join(format!("{name}.snap"))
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
    /// The cases by id.
    pub cases: BTreeMap<Arc<str>, Line>,
}

/// One case's scores, and what it was when they were recorded.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    /// The candidate's trials, which later candidates are held against.
    pub candidate: Tally,
    /// The live baseline's trials, for the reader.
    pub baseline: Option<Tally>,
    /// The candidate's checks, sorted by id.
    pub checks: Vec<LineCheck>,
    /// Covers the row, and the marks that say how strictly the case counts.
    pub row: Digest,
    /// Covers what the task sent besides. `None` if no trial ran to its end, which also leaves open
    /// what other checks the case has.
    pub asked: Option<Fingerprint>,
}

/// One check of a case.
#[derive(Clone, Debug, PartialEq)]
pub struct LineCheck {
    /// Its identity and scores.
    pub stored: StoredCheck,
    /// Covers its arguments.
    pub arguments: Fingerprint,
    /// Whether a trial may end without it, as where a task branches.
    pub optional: bool,
}

/// What tells an edit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fingerprint {
    /// It was the same in every trial.
    Fixed(Digest),
    /// It differed between trials, so a difference says nothing.
    Varies,
}

impl Snapshot {
    /// Changes whenever the candidate's accepted scores do.
    pub fn digest(&self) -> Digest {
        self.cases.iter().fold(Digest::default(), |digest, (id, line)| {
            let Tally { trials, mean, .. } = line.candidate;
            digest.and(&**id).join(line.row).and(trials.to_le_bytes()).and(mean.to_le_bytes())
        })
    }
}

impl Line {
    /// What the gate holds a candidate against.
    pub fn stored(&self) -> Stored {
        let checks = self.checks.iter().map(|check| check.stored.clone());
        Stored { total: self.candidate, checks: checks.collect() }
    }
}
