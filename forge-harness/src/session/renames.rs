//! Which line of a snapshot belongs to a case that it does not know by its id.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, OnceLock},
};

use forge_harness_store::snapshot::{
    FormerId, ObservedCase, Snapshot, SnapshotCase, UnknownCase, former_ids,
};

use crate::suite::SuiteCase;

/// The former ids of a suite's cases in one snapshot.
#[derive(Default)]
pub struct Renames {
    by_digest: HashMap<Arc<str>, FormerId>,
    /// Those that took a trial to tell. It is set before the gate judges any.
    by_trial: OnceLock<HashMap<Arc<str>, Arc<str>>>,
}

/// What a case is held to if several lines fit it.
#[derive(Clone, Copy, PartialEq)]
pub enum Ambiguity {
    NoLine,
    HighestLine,
}

impl Renames {
    /// Takes the whole suite, so that every filter and every shard finds the same.
    pub fn find<'a>(
        snapshot: &Snapshot,
        suite: impl Iterator<Item = &'a Arc<SuiteCase>> + Clone,
    ) -> Self {
        let recordable = suite.clone().filter(|case| case.task.ignored.is_none());
        let unknown: Vec<_> = (recordable.filter(|case| !snapshot.cases.contains_key(&case.id)))
            .map(|case| UnknownCase {
                id: case.id.clone(),
                digests: [case.digest(), case.full_digest()],
                has_row: case.row.is_some(),
                reads_id: case.reads_row_id(),
            })
            .collect();
        if unknown.is_empty() {
            return Self::default();
        }
        let ids = suite.map(|case| &*case.id).collect();
        Self { by_digest: former_ids(snapshot, &ids, unknown), by_trial: OnceLock::new() }
    }

    /// A case's line, with the id that it has in the snapshot.
    pub fn line<'a>(
        &self,
        snapshot: &'a Snapshot,
        id: &str,
    ) -> Option<(&'a Arc<str>, &'a SnapshotCase)> {
        let stored_id = match self.by_digest.get(id) {
            None => id,
            Some(FormerId::Known(former)) => former,
            Some(FormerId::OneOf(_)) => self.by_trial.get()?.get(id)?,
        };
        snapshot.cases.get_key_value(stored_id)
    }

    pub fn needs_trial(&self, id: &str) -> bool {
        !self.choices(id).is_empty()
    }

    /// The lines that a trial of one of these cases might show to be its own.
    pub fn possible_lines(&self, cases: &[Arc<SuiteCase>]) -> HashSet<&Arc<str>> {
        cases.iter().flat_map(|case| self.choices(&case.id)).collect()
    }

    /// Gives each case that needed a trial the line that asks and checks the same. It goes by that
    /// case's trials alone, so that a shard finds what a whole run would.
    pub fn identify(
        &self,
        snapshot: &Snapshot,
        cases: &[Arc<SuiteCase>],
        observed: &[ObservedCase],
        ambiguity: Ambiguity,
    ) {
        let former_id = |(case, observed): (&Arc<SuiteCase>, &ObservedCase)| {
            let lines = self.choices(&case.id).iter().map(|id| (id, &snapshot.cases[id]));
            let lines = lines.filter(|(_, line)| case.row.is_some() || observed.asks_as(line));
            let (same, edited): (Vec<_>, Vec<_>) = lines
                .partition(|(_, line)| case.has_digest(line.row) && observed.edit(line).is_none());
            // Its question identifies a task without rows, whatever else has changed.
            let fitting = if same.is_empty() && case.row.is_none() { edited } else { same };
            let is_settled = fitting.len() == 1 || ambiguity == Ambiguity::HighestLine;
            let score = |line: &SnapshotCase| line.candidate.mean;
            let highest = fitting.into_iter().max_by(|a, b| score(a.1).total_cmp(&score(b.1)));
            highest.filter(|_| is_settled).map(|(former, _)| (case.id.clone(), former.clone()))
        };
        self.by_trial.get_or_init(|| cases.iter().zip(observed).filter_map(former_id).collect());
    }

    fn choices(&self, id: &str) -> &[Arc<str>] {
        match self.by_digest.get(id) {
            Some(FormerId::OneOf(ids)) => ids,
            _ => &[],
        }
    }
}
