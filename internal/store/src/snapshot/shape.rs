//! What a case asked and checked in this run. Only running a task tells that, and a task may branch
//! on the answers, so it is gathered over all trials of both agents.

use std::sync::Arc;

use forge_harness_core::Digest;
use forge_harness_gate::{CheckId, StoredCheck};

use super::{Fingerprint, Line, LineCheck};
use crate::journal::TrialRecord;

#[derive(Debug, Default)]
pub struct Shape {
    /// How many trials ran to their end.
    finished: u32,
    asked: Seen,
    /// Sorted by name and ordinal.
    checks: Vec<SeenCheck>,
}

#[derive(Debug)]
struct SeenCheck {
    name: Arc<str>,
    ordinal: u32,
    arguments: Seen,
    /// In how many of the finished trials.
    finished: u32,
}

/// The digests that trials gave for one thing.
#[derive(Debug, Default)]
enum Seen {
    #[default]
    Never,
    Same(Digest),
    #[expect(clippy::box_collection, reason = "there is one for each check, and this is rare")]
    Several(Box<Vec<Digest>>),
}

impl Seen {
    fn all(&self) -> &[Digest] {
        match self {
            Self::Never => &[],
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
            Self::Never => None,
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

impl Shape {
    pub fn add(&mut self, trial: &TrialRecord) {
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
                let (name, arguments) = (check.name.clone(), Seen::Never);
                self.checks.insert(place, SeenCheck { name, ordinal, arguments, finished: 0 });
                place
            });
            let seen = &mut self.checks[known];
            seen.arguments.add(check.digest);
            seen.finished += u32::from(finished);
        }
    }

    pub fn asked(&self) -> Option<Fingerprint> {
        self.asked.fingerprint()
    }

    pub fn describe(&self, stored: StoredCheck) -> LineCheck {
        let seen =
            self.position(&stored.id.name, stored.id.ordinal).ok().map(|at| &self.checks[at]);
        let arguments = seen.and_then(|seen| seen.arguments.fingerprint());
        let optional = !seen.is_some_and(|seen| self.always_runs(seen));
        LineCheck { stored, arguments: arguments.unwrap_or(Fingerprint::Varies), optional }
    }

    /// What is no longer as `line` recorded it.
    pub fn edit(&self, line: &Line) -> Option<String> {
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

    /// Where a check is, or else where it belongs.
    fn position(&self, name: &str, ordinal: u32) -> Result<usize, usize> {
        self.checks.binary_search_by(|seen| (*seen.name).cmp(name).then(seen.ordinal.cmp(&ordinal)))
    }

    fn always_runs(&self, check: &SeenCheck) -> bool {
        self.finished > 0 && check.finished == self.finished
    }
}
