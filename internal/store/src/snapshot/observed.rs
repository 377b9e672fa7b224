use std::sync::Arc;

use forge_harness_core::Digest;
use forge_harness_gate::{CheckId, StoredCheck};

use super::{Fingerprint, SnapshotCase, SnapshotCheck};
use crate::journal::TrialRecord;

/// What a case asked and checked in this run, to compare with its line in the snapshot.
///
/// Only running a task reveals that, and a task may branch on the answers. So this is gathered over
/// all trials of both agents.
#[derive(Debug, Default)]
pub struct ObservedCase {
    /// How many trials ran to their end.
    finished: u32,
    asked: Digests,
    /// What the first trial sent, even if it did not run to its end.
    first_asked: Option<Digest>,
    /// Sorted by name and ordinal.
    checks: Vec<ObservedCheck>,
}

#[derive(Debug)]
struct ObservedCheck {
    name: Arc<str>,
    ordinal: u32,
    arguments: Digests,
    /// How many of the finished trials ran this check.
    finished: u32,
}

/// The distinct digests that the trials gave for one question or one check.
#[derive(Debug, Default)]
enum Digests {
    #[default]
    None,
    Same(Digest),
    #[expect(clippy::box_collection, reason = "it keeps the common variants small")]
    Several(Box<Vec<Digest>>),
}

impl Digests {
    fn all(&self) -> &[Digest] {
        match self {
            Self::None => &[],
            Self::Same(digest) => std::slice::from_ref(digest),
            Self::Several(digests) => digests,
        }
    }

    fn add(&mut self, digest: Digest) {
        match self.all() {
            [] => *self = Self::Same(digest),
            [same] if *same == digest => {}
            all if all.contains(&digest) => {}
            all => *self = Self::Several([all, &[digest]].concat().into()),
        }
    }

    fn fingerprint(&self) -> Option<Fingerprint> {
        match self {
            Self::None => None,
            Self::Same(digest) => Some(Fingerprint::Fixed(*digest)),
            Self::Several(_) => Some(Fingerprint::Varies),
        }
    }

    /// One trial that agrees with the snapshot shows that nothing was edited.
    fn contradicts(&self, stored: Fingerprint) -> bool {
        let seen = self.all();
        matches!(stored, Fingerprint::Fixed(digest) if !seen.is_empty() && !seen.contains(&digest))
    }
}

impl ObservedCase {
    /// Takes one more trial into account.
    pub fn add(&mut self, trial: &TrialRecord) {
        self.first_asked.get_or_insert(trial.asked);
        let finished = trial.stop.is_none();
        if finished {
            self.finished += 1;
            self.asked.add(trial.asked);
        }
        if self.checks.is_empty() {
            self.checks.reserve_exact(trial.checks.len());
        }
        for &(ordinal, ref check) in &trial.checks {
            let known = self.position(&check.name, ordinal).unwrap_or_else(|place| {
                let (name, arguments) = (check.name.clone(), Digests::None);
                self.checks.insert(place, ObservedCheck { name, ordinal, arguments, finished: 0 });
                place
            });
            let seen = &mut self.checks[known];
            seen.arguments.add(check.digest);
            seen.finished += u32::from(finished);
        }
    }

    /// What the task sent, if any trial ran to its end.
    pub fn asked(&self) -> Option<Fingerprint> {
        self.asked.fingerprint()
    }

    /// Whether any trial has run.
    pub fn was_tried(&self) -> bool {
        self.first_asked.is_some()
    }

    /// Whether the task sent what `line` says it did.
    pub fn asks_as(&self, line: &SnapshotCase) -> bool {
        let mut seen = self.asked.all().iter().chain(&self.first_asked);
        seen.any(|digest| line.asked == Some(Fingerprint::Fixed(*digest)))
    }

    /// Adds to a check's scores what the snapshot needs to notice a later edit.
    pub fn describe(&self, stored: StoredCheck) -> SnapshotCheck {
        let seen =
            self.position(&stored.id.name, stored.id.ordinal).ok().map(|at| &self.checks[at]);
        let arguments = seen.and_then(|seen| seen.arguments.fingerprint());
        let optional = !seen.is_some_and(|seen| self.always_runs(seen));
        SnapshotCheck { stored, arguments: arguments.unwrap_or(Fingerprint::Varies), optional }
    }

    /// Describes the first way in which the case differs from its `line` in the snapshot.
    pub fn edit(&self, line: &SnapshotCase) -> Option<String> {
        if line.asked.is_some_and(|asked| self.asked.contradicts(asked)) {
            return Some("its question or attachments changed".into());
        }
        let mut stored = vec![false; self.checks.len()];
        for check in &line.checks {
            let id = &check.stored.id;
            match self.position(&id.name, id.ordinal) {
                Ok(at) if self.checks[at].arguments.contradicts(check.arguments) => {
                    return Some(format!("its check `{id}` changed"));
                }
                Ok(at) => stored[at] = true,
                Err(_) if !check.optional && self.finished > 0 => {
                    return Some(format!("its check `{id}` is gone"));
                }
                Err(_) => {}
            }
        }
        let mut checks = self.checks.iter().zip(stored);
        let (added, _) = checks.find(|(seen, stored)| !stored && self.always_runs(seen))?;
        let id = CheckId { name: added.name.clone(), ordinal: added.ordinal };
        line.asked.map(|_| format!("its check `{id}` is new"))
    }

    /// The checks of its `line` that it still makes in the same way, of the same question.
    pub fn same_checks(&self, line: &SnapshotCase) -> Vec<CheckId> {
        let same_question = !line.asked.is_some_and(|asked| self.asked.contradicts(asked));
        let is_same = |check: &&SnapshotCheck| {
            let at = self.position(&check.stored.id.name, check.stored.id.ordinal);
            same_question
                && at.is_ok_and(|at| !self.checks[at].arguments.contradicts(check.arguments))
        };
        line.checks.iter().filter(is_same).map(|check| check.stored.id.clone()).collect()
    }

    /// The index of a check, or else the index at which to insert it.
    fn position(&self, name: &str, ordinal: u32) -> Result<usize, usize> {
        self.checks.binary_search_by(|seen| (*seen.name).cmp(name).then(seen.ordinal.cmp(&ordinal)))
    }

    fn always_runs(&self, check: &ObservedCheck) -> bool {
        self.finished > 0 && check.finished == self.finished
    }
}
