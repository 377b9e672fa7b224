//! The snapshots that a run is held to, and how its cases differ from them.

use std::{collections::HashSet, sync::Arc};

use forge_harness_core::Digest;
use forge_harness_store::{
    report::BarChange,
    snapshot::{ObservedCase, Snapshot, SnapshotCase, SnapshotChanges},
};

use super::{request::RunRequest, snapshot_file::SnapshotFile};
use crate::suite::{Invalid, Package, Settings};

/// A noisy case's stored score moves by less than this from one recording to the next.
const NOISE: f64 = 0.5;
const ROUNDING: f64 = 1e-3;

pub struct Snapshots {
    /// The suite's own. It says which edits were reviewed, and how added cases were recorded.
    pub accepted: Option<Snapshot>,
    /// The base branch's, if the run is held to one. Its scores count in place of the suite's own.
    base: Option<Snapshot>,
    /// Whether the suite has a snapshot file, or `accepted` is only a copy of `base`.
    has_file: bool,
    /// Covers both files, if the run is a shard.
    pub digest: Digest,
}

impl Snapshots {
    pub fn read(
        package: &Package,
        settings: &Settings,
        request: &RunRequest,
    ) -> Result<Self, Invalid> {
        let base = match &settings.base {
            Some(base) => SnapshotFile { package, path: base.folder.join("base.snap") }.read()?,
            None => None,
        };
        let mut own = SnapshotFile::of(package).read()?;
        // Taken now, because the lines that are put back below differ from shard to shard.
        let files = own.iter().chain(&base).filter(|_| request.slice.is_some());
        let digest = files.map(ToString::to_string).fold(Digest::default(), Digest::and);
        if let (Some(own), Some(base)) = (&mut own, &base) {
            // A change can't make a case look new by deleting its line.
            let lines = request.cases.iter().filter_map(|case| base.cases.get_key_value(&case.id));
            for (id, line) in lines {
                own.cases.entry(id.clone()).or_insert_with(|| line.clone());
            }
        }
        Ok(Self { has_file: own.is_some(), accepted: own.or_else(|| base.clone()), base, digest })
    }

    /// The one whose scores the candidate has to reach.
    pub fn bar(&self) -> Option<&Snapshot> {
        self.base.as_ref().or(self.accepted.as_ref())
    }

    /// Whether the [`bar`](Self::bar) is the base branch's.
    pub fn is_of_base_branch(&self) -> bool {
        self.base.is_some()
    }

    /// The line that a case is held to.
    pub fn case(&self, id: &str) -> Option<&SnapshotCase> {
        self.base.iter().chain(&self.accepted).find_map(|snapshot| snapshot.cases.get(id))
    }

    /// How the requested cases differ from the accepted snapshot. `observed` goes with them.
    pub fn changes(&self, request: &RunRequest, observed: &[ObservedCase]) -> SnapshotChanges {
        self.accepted.as_ref().map(|old| changes(old, request, observed)).unwrap_or_default()
    }

    /// How the cases and the suite's own snapshot move the bar that the base branch's sets.
    pub fn bar_changes(&self, request: &RunRequest, observed: &[ObservedCase]) -> Vec<BarChange> {
        let (Some(base), Some(own)) = (&self.base, &self.accepted) else { return Vec::new() };
        let SnapshotChanges { added, removed, edited, .. } = changes(base, request, observed);
        let fails = |case: &Arc<str>| {
            own.cases.get(case).is_some_and(|line| line.candidate.passed < line.candidate.trials)
        };
        let mut changes = Vec::from_iter((!self.has_file).then_some(BarChange::SnapshotDeleted));
        changes.extend(removed.into_iter().map(|case| BarChange::Removed { case }));
        changes.extend(edited.into_iter().map(|(case, edit)| BarChange::Edited { case, edit }));
        changes
            .extend(added.into_iter().filter(fails).map(|case| BarChange::KnownFailure { case }));

        let pairs = base.cases.iter().filter_map(|(id, old)| {
            Some((id, old.candidate.mean, own.cases.get(id)?.candidate.mean))
        });
        let (mut count, mut before, mut after) = (0.0, 0.0, 0.0);
        for (id, from, to) in pairs {
            (count, before, after) = (count + 1.0, before + from, after + to);
            if from - to >= if base.steady { ROUNDING } else { NOISE } {
                changes.push(BarChange::Lowered { case: Some(id.clone()), from, to });
            }
        }
        if !base.steady && before - after > ROUNDING * count {
            let (from, to) = (before / count, after / count);
            changes.push(BarChange::Lowered { case: None, from, to });
        }
        changes
    }
}

fn changes(old: &Snapshot, request: &RunRequest, observed: &[ObservedCase]) -> SnapshotChanges {
    let RunRequest { cases, skipped, slice, .. } = request;
    let mut changes = SnapshotChanges::default();
    for (case, observed) in cases.iter().zip(observed) {
        let Some(line) = old.cases.get(&case.id) else {
            changes.added.push(case.id.clone());
            continue;
        };
        let edit = match line.row == case.digest() {
            true => observed.edit(line),
            false => Some("its row, marks or conditions changed".into()),
        };
        changes.edited.extend(edit.map(|edit| (case.id.clone(), edit)));
    }
    // A removal can be told only where the suite's other cases are known.
    if let Some(skipped) = skipped
        && cases.len() - changes.added.len() < old.cases.len()
    {
        let present: HashSet<_> = cases.iter().map(|case| &case.id).chain(skipped).collect();
        let ours = old.cases.keys().filter(|id| slice.as_ref().is_none_or(|it| it.shard.holds(id)));
        changes.removed = ours.filter(|id| !present.contains(id)).cloned().collect();
    }
    changes
}
