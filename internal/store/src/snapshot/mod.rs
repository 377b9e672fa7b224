//! The accepted scores of a suite, as an insta snapshot.

mod changes;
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
pub use observed::ObservedCase;
pub use parse::ParseError;
pub use renames::{FormerId, UnknownCase, former_ids};

const FORMAT: u32 = 1;

/// Where the snapshot of the crate `name` is: in `snapshots/` beside its test file.
pub fn path(source: &Path, name: &str) -> PathBuf {
    source.with_file_name("snapshots").join(format!("{name}.snap"))
}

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

/// A three-way merge, case by case. Also returns the cases that both sides changed, for each of
/// which the higher bar stays.
pub fn merge(
    base: Option<&Snapshot>,
    ours: &Snapshot,
    theirs: &Snapshot,
) -> (Snapshot, Vec<Arc<str>>) {
    let mut contested = Vec::new();
    let ids: BTreeSet<_> = ours.cases.keys().chain(theirs.cases.keys()).collect();
    let cases = ids.into_iter().filter_map(|id| {
        let was = base.and_then(|base| base.cases.get(id));
        let case = match (ours.cases.get(id), theirs.cases.get(id)) {
            (our, their) if our == was => their,
            (our, their) if their == was || their == our => our,
            (our, their) => {
                contested.push(id.clone());
                // An edit wins over a removal, so that the next run asks for the removal's review.
                [their, our].into_iter().flatten().reduce(higher_bar)
            }
        };
        Some((id.clone(), case?.clone()))
    });
    let names = |snapshot: &Snapshot| (snapshot.baseline.clone(), snapshot.candidate.clone());
    let (baseline, candidate) =
        names(if base.map(names) == Some(names(ours)) { theirs } else { ours });
    let merged = Snapshot {
        cases: cases.collect(),
        verdict: if ours.verdict == theirs.verdict { ours.verdict } else { Verdict::Hold },
        steady: ours.steady && theirs.steady,
        baseline,
        candidate,
    };
    (merged, contested)
}

fn higher_bar<'a>(a: &'a SnapshotCase, b: &'a SnapshotCase) -> &'a SnapshotCase {
    let bar = |case: &SnapshotCase| (case.candidate.mean, case.candidate.trials);
    if bar(a) > bar(b) { a } else { b }
}
