//! The check results of all trials, packed so that a suite of 100,000 cases stays small.

use std::collections::HashMap;

use crate::{CheckId, CheckScore};

/// An interned [`CheckId`]. Keys are assigned in order of arrival, so never sort by them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CheckKey(u32);

/// One check's result in one trial.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PackedCheck {
    pub key: CheckKey,
    pub weight: f32,
    pub score: f32,
    pub passed: bool,
    pub critical: bool,
    /// False if the trial was cut short before this check, which then counts as failed.
    pub ran: bool,
}

/// Where a trial's checks are in the table. Equal ranges mean equal results, but not the reverse.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CheckRange(u32, u32);

/// One list of check results. A trial with the same results as the one before shares its range.
#[derive(Debug, Default)]
pub struct CheckTable {
    results: Vec<PackedCheck>,
    /// Where the last range begins.
    last: usize,
    ids: Vec<CheckId>,
    keys: HashMap<CheckId, CheckKey>,
}

impl CheckTable {
    pub fn add_scores(&mut self, checks: &[CheckScore]) -> CheckRange {
        let start = self.results.len();
        for (position, check) in checks.iter().enumerate() {
            // Most trials run the same checks as the one before, which saves hashing the name.
            let key = match self.results.get(self.last + position) {
                Some(earlier) if *self.id(earlier.key) == check.id => earlier.key,
                _ => self.intern(&check.id),
            };
            let CheckScore { passed, critical, .. } = *check;
            let (weight, score) = (check.weight as f32, check.score as f32);
            self.results.push(PackedCheck { key, weight, score, passed, critical, ran: true });
        }
        self.end_range(start)
    }

    pub fn add(&mut self, checks: &[PackedCheck]) -> CheckRange {
        self.results.extend(checks);
        self.end_range(self.results.len() - checks.len())
    }

    fn end_range(&mut self, start: usize) -> CheckRange {
        if self.results[self.last..start] == self.results[start..] {
            self.results.truncate(start);
        } else {
            self.last = start;
        }
        CheckRange(self.last as u32, self.results.len() as u32)
    }

    pub fn get(&self, CheckRange(start, end): CheckRange) -> &[PackedCheck] {
        &self.results[start as usize..end as usize]
    }

    pub fn intern(&mut self, id: &CheckId) -> CheckKey {
        self.keys.get(id).copied().unwrap_or_else(|| {
            let key = CheckKey(self.ids.len() as u32);
            self.ids.push(id.clone());
            self.keys.insert(id.clone(), key);
            key
        })
    }

    pub fn id(&self, key: CheckKey) -> &CheckId {
        &self.ids[key.0 as usize]
    }
}
