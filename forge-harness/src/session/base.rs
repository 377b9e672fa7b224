//! The base branch's snapshot. It gives the scores to hold against, while the change's own snapshot
//! says which edits were reviewed and how added cases were recorded.

use std::sync::Arc;

use forge_harness_store::{
    report::Departure,
    snapshot::{Changes, Snapshot},
};

use super::Session;
use crate::{
    session::SnapshotFile,
    suite::{Case, Invalid, Package, Settings},
};

/// A noisy case's stored score moves by less than this from one recording to the next.
const NOISE: f64 = 0.5;
const ROUNDING: f64 = 1e-3;

/// The base branch's snapshot, if the run is held to one.
pub fn snapshot(package: &Package, settings: &Settings) -> Result<Option<Snapshot>, Invalid> {
    let Some(base) = &settings.base else { return Ok(None) };
    SnapshotFile::at(package, base.folder.join("base.snap")).read()
}

/// The change's `own` snapshot, with every line put back that it dropped while keeping the case.
pub fn reviewed(
    own: Option<Snapshot>,
    base: Option<&Snapshot>,
    cases: &[Arc<Case>],
) -> Option<Snapshot> {
    let Some(mut own) = own else { return base.cloned() };
    for (id, line) in cases.iter().filter_map(|case| base?.cases.get_key_value(&case.id)) {
        own.cases.entry(id.clone()).or_insert_with(|| line.clone());
    }
    Some(own)
}

impl Session<'_> {
    /// `None` unless the run is held to a base branch.
    pub(super) fn departures(&self) -> Option<Vec<Departure>> {
        let mut departures = self.settings.base.as_ref()?.departures.clone();
        let (Some(base), Some(own)) = (&self.base, &self.accepted) else { return Some(departures) };
        if !self.package.snapshot().exists() {
            departures.push(Departure::SnapshotDeleted);
        }
        let Changes { added, removed, edited } = self.changes_since(base);
        departures.extend(removed.into_iter().map(|case| Departure::Removed { case }));
        departures.extend(edited.into_iter().map(|(case, edit)| Departure::Edited { case, edit }));
        let fails = |case: &Arc<str>| {
            own.cases.get(case).is_some_and(|line| line.candidate.passed < line.candidate.trials)
        };
        departures
            .extend(added.into_iter().filter(fails).map(|case| Departure::KnownFailure { case }));

        let pairs = base.cases.iter().filter_map(|(id, old)| {
            Some((id, old.candidate.mean, own.cases.get(id)?.candidate.mean))
        });
        let (mut count, mut before, mut after) = (0.0, 0.0, 0.0);
        for (id, from, to) in pairs {
            (count, before, after) = (count + 1.0, before + from, after + to);
            if from - to >= if base.steady { ROUNDING } else { NOISE } {
                departures.push(Departure::Lowered { case: Some(id.clone()), from, to });
            }
        }
        if !base.steady && before - after > ROUNDING * count {
            let (from, to) = (before / count, after / count);
            departures.push(Departure::Lowered { case: None, from, to });
        }
        Some(departures)
    }
}
