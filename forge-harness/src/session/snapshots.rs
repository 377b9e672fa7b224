//! The snapshots that a run is held to, and how its cases differ from them.

use std::{collections::HashSet, sync::Arc};

use forge_harness_core::Digest;
use forge_harness_gate::Edit;
use forge_harness_store::{
    report::BarChange,
    snapshot::{ObservedCase, Snapshot, SnapshotCase, SnapshotChanges},
};

use super::{
    renames::{Ambiguity, Renames},
    request::RunRequest,
    snapshot_file::SnapshotFile,
};
use crate::suite::{Invalid, Package, Settings, SuiteCase};

/// A noisy case's stored score moves by less than this from one recording to the next.
const NOISE: f64 = 0.5;
const ROUNDING: f64 = 1e-3;

pub struct Snapshots {
    /// The suite's own. It says which edits were reviewed, and how added cases were recorded.
    pub accepted: Option<Snapshot>,
    /// The base branch's, if the run is held to one. Its scores count in place of the suite's own.
    base: Option<Snapshot>,
    accepted_renames: Renames,
    base_renames: Renames,
    /// Whether the suite has a snapshot file, or `accepted` is only a copy of `base`.
    has_file: bool,
    /// Covers both files, if the run is a shard.
    pub digest: Digest,
}

/// A case's score in the old snapshot, and its lower one in the new.
pub struct LoweredLine {
    pub case: Arc<str>,
    pub from: f64,
    pub to: f64,
}

/// A line of a snapshot, with the id that it has there.
type Line<'a> = (&'a Arc<str>, &'a SnapshotCase);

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
        let own = SnapshotFile::of(package).read()?;
        let files = own.iter().chain(&base).filter(|_| request.slice.is_some());
        let digest = files.map(ToString::to_string).fold(Digest::default(), Digest::and);
        let (has_file, accepted) = (own.is_some(), own.or_else(|| base.clone()));
        let [accepted_renames, base_renames] = [&accepted, &base].map(|snapshot| {
            let suite = request.cases.iter().chain(&request.skipped);
            snapshot.as_ref().map(|it| Renames::find(it, suite)).unwrap_or_default()
        });
        Ok(Self { accepted, base, accepted_renames, base_renames, has_file, digest })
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
        Some(self.base_line(id).or_else(|| self.accepted_line(id))?.1)
    }

    /// The line that says how a case was when it was last reviewed. Without one of the suite's own
    /// it is the base branch's, so that a change can't make a case look new by deleting its line.
    pub fn reviewed_line(&self, id: &str) -> Option<Line<'_>> {
        self.accepted_line(id).or_else(|| self.base_line(id))
    }

    fn accepted_line(&self, id: &str) -> Option<Line<'_>> {
        self.accepted_renames.line(self.accepted.as_ref()?, id)
    }

    fn base_line(&self, id: &str) -> Option<Line<'_>> {
        self.base_renames.line(self.base.as_ref()?, id)
    }

    /// Whether only a trial can tell which line is this case's.
    pub fn needs_trial(&self, id: &str) -> bool {
        self.accepted_renames.needs_trial(id) || self.base_renames.needs_trial(id)
    }

    /// Settles the lines of the cases that needed a trial. `observed` goes with the cases.
    pub fn identify(&self, cases: &[Arc<SuiteCase>], observed: &[ObservedCase]) {
        if let Some(accepted) = &self.accepted {
            self.accepted_renames.identify(accepted, cases, observed, Ambiguity::NoLine);
        }
        // The suite's own snapshot may be recorded afresh, and then nothing else keeps the bar.
        if let Some(base) = &self.base {
            self.base_renames.identify(base, cases, observed, Ambiguity::HighestLine);
        }
    }

    /// How many of these cases are removed for sure. Another shard may show one to be renamed.
    pub fn count_removed(&self, request: &RunRequest, removed: &[Arc<str>]) -> usize {
        let in_doubt = self.accepted_renames.possible_lines(&request.skipped);
        removed.iter().filter(|id| !in_doubt.contains(id)).count()
    }

    /// How the requested cases differ from the accepted snapshot. `observed` goes with them.
    pub fn changes(&self, request: &RunRequest, observed: &[ObservedCase]) -> SnapshotChanges {
        let Some(accepted) = &self.accepted else { return SnapshotChanges::default() };
        let removed = removed(accepted, &self.accepted_renames, request);
        changes(|id| self.reviewed_line(id), removed, request, observed)
    }

    /// The cases that were edited since either snapshot, by position.
    pub fn edited(&self, request: &RunRequest, observed: &[ObservedCase]) -> Vec<(usize, Edit)> {
        let all = [self.changes(request, observed), self.base_changes(request, observed)];
        let edited: HashSet<_> = all.iter().flat_map(|it| &it.edited).map(|(id, _)| id).collect();
        let describe = |(at, case): (usize, &Arc<SuiteCase>)| {
            let line = self.case(&case.id).filter(|line| case.has_digest(line.row));
            let same_checks = line.map(|line| observed[at].same_checks(line)).unwrap_or_default();
            (at, Edit { same_checks })
        };
        let cases = request.cases.iter().enumerate();
        cases.filter(|(_, case)| edited.contains(&case.id)).map(describe).collect()
    }

    fn base_changes(&self, request: &RunRequest, observed: &[ObservedCase]) -> SnapshotChanges {
        let Some(base) = &self.base else { return SnapshotChanges::default() };
        let removed = removed(base, &self.base_renames, request);
        changes(|id| self.base_line(id), removed, request, observed)
    }

    /// The edited cases whose lines in `new` are lower than before, the largest fall first.
    pub fn lowered_by_edits(&self, changes: &SnapshotChanges, new: &Snapshot) -> Vec<LoweredLine> {
        let lowered = changes.edited.iter().filter_map(|(case, _)| {
            let (from, to) = (self.reviewed_line(case)?.1, new.cases.get(case)?);
            let (from, to) = (from.candidate.mean, to.candidate.mean);
            (from - to >= ROUNDING).then(|| LoweredLine { case: case.clone(), from, to })
        });
        let mut lowered: Vec<_> = lowered.collect();
        lowered.sort_by(|a, b| (b.from - b.to).total_cmp(&(a.from - a.to)));
        lowered
    }

    /// How the cases and the suite's own snapshot move the bar that the base branch's sets.
    pub fn bar_changes(&self, request: &RunRequest, observed: &[ObservedCase]) -> Vec<BarChange> {
        let (Some(base), Some(own)) = (&self.base, &self.accepted) else { return Vec::new() };
        let SnapshotChanges { added, removed, edited, renamed } =
            self.base_changes(request, observed);
        let fails = |case: &Arc<str>| {
            let line = self.accepted_line(case);
            line.is_some_and(|(_, line)| line.candidate.passed < line.candidate.trials)
        };
        let mut changes = Vec::from_iter((!self.has_file).then_some(BarChange::SnapshotDeleted));
        changes.extend(removed.into_iter().map(|case| BarChange::Removed { case }));
        changes.extend(edited.into_iter().map(|(case, edit)| BarChange::Edited { case, edit }));
        changes
            .extend(added.into_iter().filter(fails).map(|case| BarChange::KnownFailure { case }));

        let pairs = own.cases.iter().filter_map(|(id, new)| {
            Some((id, self.base_line(id)?.1.candidate.mean, new.candidate.mean))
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
        changes.extend(renamed.into_iter().map(|(from, case)| BarChange::Renamed { from, case }));
        changes
    }
}

fn changes<'a>(
    line_of: impl Fn(&str) -> Option<Line<'a>>,
    removed: Vec<Arc<str>>,
    request: &RunRequest,
    observed: &[ObservedCase],
) -> SnapshotChanges {
    let mut changes = SnapshotChanges { removed, ..SnapshotChanges::default() };
    for (case, observed) in request.cases.iter().zip(observed) {
        let Some((former, line)) = line_of(&case.id) else {
            changes.added.push(case.id.clone());
            continue;
        };
        if *former != case.id {
            changes.renamed.push((former.clone(), case.id.clone()));
        }
        changes.edited.extend(edit(case, observed, (former, line)).map(|it| (case.id.clone(), it)));
    }
    changes.reconcile();
    changes
}

/// Describes the first way in which a case differs from its line.
fn edit(case: &SuiteCase, observed: &ObservedCase, (former, line): Line) -> Option<String> {
    let row_id = &case.id[case.task_id().len()..];
    if !case.has_digest(line.row) {
        Some("its row, marks or conditions changed".into())
    } else if !former.ends_with(row_id) && case.reads_row_id() {
        Some("its row's id changed, and its task reads that".into())
    } else {
        observed.edit(line)
    }
}

/// The lines that no case has by its id, nor a skipped case by a rename.
fn removed(old: &Snapshot, renames: &Renames, request: &RunRequest) -> Vec<Arc<str>> {
    let RunRequest { cases, skipped, slice, .. } = request;
    let kept = cases.iter().filter(|case| old.cases.contains_key(&case.id));
    if request.names_cases || kept.count() == old.cases.len() {
        return Vec::new();
    }
    let mut present: HashSet<_> = cases.iter().map(|case| &case.id).collect();
    present.extend(skipped.iter().filter_map(|case| Some(renames.line(old, &case.id)?.0)));
    // Of a shard's doubts, the merge keeps those that no other shard settles.
    if slice.is_none() {
        present.extend(renames.possible_lines(skipped));
    }
    let ours = old.cases.keys().filter(|id| slice.as_ref().is_none_or(|it| it.shard.holds(id)));
    ours.filter(|id| !present.contains(id)).cloned().collect()
}
