//! Every trial's scores, packed small. All that the gate concludes is derived from these, by trial
//! number, which is why the order of their arrival can't matter.

use std::collections::{HashMap, HashSet};

use forge_harness_core::Digest;

use super::{CaseInfo, Measurement, Scores, Side, TrialEnding, TrialId, trial::GradeSum};
use crate::CheckId;

/// Stands for a [`CheckId`]. Keys are handed out in order of arrival, so never sort by them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct CheckKey(u32);

/// One check in one trial.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Mark {
    pub check: CheckKey,
    pub weight: f32,
    pub score: f32,
    pub passed: bool,
    pub critical: bool,
    /// One that a trial was cut short before has failed without running.
    pub ran: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum State {
    #[default]
    Pending,
    Error,
    Scored(TrialEnding),
}

/// One trial.
#[derive(Clone, Debug, Default)]
pub(super) struct Entry {
    pub state: State,
    pub score: f64,
    pub passed: bool,
    /// Whether it would have failed for the checks that ran alone.
    pub fell_short: bool,
    pub cached: bool,
    pub erred: bool,
    pub answers: Digest,
    pub seconds: f32,
    pub cost: Option<f32>,
    marks: (u32, u32),
}

impl Entry {
    pub fn is_scored(&self) -> bool {
        matches!(self.state, State::Scored(_))
    }
}

/// One case's trials.
#[derive(Debug, Default)]
struct Sheet {
    sides: [Vec<Entry>; 2],
    pending: u32,
    errored: bool,
    cut_short: bool,
}

#[derive(Debug)]
pub(super) struct Ledger {
    sheets: Vec<Sheet>,
    marks: Vec<Mark>,
    /// Where the marks that were added last begin.
    latest: usize,
    ids: Vec<CheckId>,
    keys: HashMap<CheckId, CheckKey>,
}

impl Ledger {
    pub fn new(cases: usize) -> Self {
        let sheets = std::iter::repeat_with(Sheet::default).take(cases).collect();
        Self { sheets, marks: Vec::new(), latest: 0, ids: Vec::new(), keys: HashMap::new() }
    }

    /// Makes room for the next trial of a case and side.
    pub fn open(&mut self, case: usize, side: Side) -> TrialId {
        let sheet = &mut self.sheets[case];
        let entries = &mut sheet.sides[side as usize];
        if entries.is_empty() {
            // Most cases never get a second trial.
            entries.reserve_exact(1);
        }
        entries.push(Entry::default());
        sheet.pending += 1;
        TrialId { case, side, number: entries.len() as u32 - 1 }
    }

    /// `None` for a trial that was never opened.
    pub fn state(&self, id: TrialId) -> Option<State> {
        Some(self.sheets.get(id.case)?.sides[id.side as usize].get(id.number as usize)?.state)
    }

    /// Enters the result of a pending trial.
    pub fn close(&mut self, id: TrialId, case: &CaseInfo, measurement: &Measurement) {
        let entry = match measurement {
            Measurement::Scored(scores) if scores.is_sound() => self.pack(id, case, scores),
            _ => Entry { state: State::Error, ..Entry::default() },
        };
        let sheet = &mut self.sheets[id.case];
        sheet.pending -= 1;
        match entry.state {
            State::Error => sheet.errored = true,
            State::Scored(TrialEnding::CutShort | TrialEnding::NoReply) => sheet.cut_short = true,
            _ => {}
        }
        sheet.sides[id.side as usize][id.number as usize] = entry;
        if sheet.cut_short {
            self.fail_missed_checks(id.case, case);
        }
    }

    fn pack(&mut self, id: TrialId, case: &CaseInfo, scores: &Scores) -> Entry {
        let start = self.marks.len();
        for (position, check) in scores.checks.iter().enumerate() {
            // Trials mostly make the same checks as the one before, which spares hashing the name.
            let key = match self.marks.get(self.latest + position) {
                Some(mark) if *self.id(mark.check) == check.id => mark.check,
                _ => self.intern(&check.id),
            };
            self.marks.push(Mark {
                check: key,
                weight: check.weight as f32,
                score: check.score as f32,
                passed: check.passed,
                critical: check.critical,
                ran: true,
            });
        }
        let grade = scores.grade(case.pass_mark);
        Entry {
            state: State::Scored(scores.ending),
            score: grade.score,
            passed: grade.passed,
            fell_short: !grade.passed && scores.checks_fall_short(case.pass_mark),
            cached: scores.cached && id.number == 0,
            erred: scores.erred,
            answers: scores.answers,
            seconds: scores.latency.as_secs_f32(),
            cost: scores.cost.map(|cost| cost as f32),
            marks: self.seal(start),
        }
    }

    /// Ends the run of marks from `start`, sharing the run before it if that is the same.
    fn seal(&mut self, start: usize) -> (u32, u32) {
        if self.marks[self.latest..start] == self.marks[start..] {
            self.marks.truncate(start);
        } else {
            self.latest = start;
        }
        (self.latest as u32, self.marks.len() as u32)
    }

    fn intern(&mut self, id: &CheckId) -> CheckKey {
        self.keys.get(id).copied().unwrap_or_else(|| {
            let key = CheckKey(self.ids.len() as u32);
            self.ids.push(id.clone());
            self.keys.insert(id.clone(), key);
            key
        })
    }

    /// Gives each trial that was cut short a failed mark for every known check that it missed.
    fn fail_missed_checks(&mut self, index: usize, case: &CaseInfo) {
        let entries = self.sheets[index].sides.iter().flatten();
        let marks = entries.flat_map(|entry| self.marks(entry));
        let mut known: Vec<_> = marks.filter(|mark| mark.ran).copied().collect();
        for stored in case.stored.iter().flat_map(|stored| &stored.checks) {
            let (check, critical) = (self.intern(&stored.id), stored.critical);
            let weight = stored.weight as f32;
            known.push(Mark { check, weight, score: 0.0, passed: false, critical, ran: false });
        }
        let mut seen = HashSet::new();
        known.retain(|mark| seen.insert(mark.check));
        for side in Side::BOTH {
            for number in 0..self.all(index, side).len() {
                let entry = &self.all(index, side)[number];
                let State::Scored(ending @ (TrialEnding::CutShort | TrialEnding::NoReply)) =
                    entry.state
                else {
                    continue;
                };
                let mut marks: Vec<_> =
                    self.marks(entry).iter().filter(|m| m.ran).copied().collect();
                let mut sum = GradeSum::default();
                for mark in &marks {
                    sum.add(mark.weight.into(), mark.score.into(), mark.passed, mark.critical);
                }
                let mut missed = 0.0;
                let ran: HashSet<_> = marks.iter().map(|mark| mark.check).collect();
                for known in &known {
                    if !ran.contains(&known.check) {
                        missed += f64::from(known.weight);
                        marks.push(Mark { score: 0.0, passed: false, ran: false, ..*known });
                    }
                }
                let mut range = entry.marks;
                if self.marks(entry) != marks {
                    let start = self.marks.len();
                    self.marks.extend(marks);
                    range = self.seal(start);
                }
                let entry = &mut self.sheets[index].sides[side as usize][number];
                entry.marks = range;
                entry.score = sum.grade(ending, missed, case.pass_mark).score;
            }
        }
    }

    /// A side's trials by number, pending ones and errors included.
    pub fn all(&self, case: usize, side: Side) -> &[Entry] {
        &self.sheets[case].sides[side as usize]
    }

    /// A side's first `count` trials, or as many as come before one that has no score.
    pub fn first(&self, case: usize, side: Side, count: u32) -> &[Entry] {
        let all = self.all(case, side);
        let all = &all[..all.len().min(count as usize)];
        if self.is_idle(case) && !self.has_error(case) {
            return all;
        }
        &all[..all.iter().take_while(|entry| entry.is_scored()).count()]
    }

    /// A side's trials up to the first that has no score.
    pub fn scored(&self, case: usize, side: Side) -> &[Entry] {
        self.first(case, side, u32::MAX)
    }

    pub fn is_idle(&self, case: usize) -> bool {
        self.sheets[case].pending == 0
    }

    pub fn has_error(&self, case: usize) -> bool {
        self.sheets[case].errored
    }

    pub fn marks(&self, entry: &Entry) -> &[Mark] {
        &self.marks[entry.marks.0 as usize..entry.marks.1 as usize]
    }

    /// A trial's mark for a check, which is likely to be where another trial had it.
    pub fn mark(&self, entry: &Entry, check: CheckKey, likely: usize) -> Option<&Mark> {
        let (before, after) =
            self.marks(entry).split_at_checked(likely).unwrap_or((self.marks(entry), &[]));
        after.iter().chain(before).find(|mark| mark.check == check)
    }

    /// Whether two trials are known, without looking further, to have the same marks.
    pub fn share_marks(a: &Entry, b: &Entry) -> bool {
        a.marks == b.marks
    }

    pub fn id(&self, check: CheckKey) -> &CheckId {
        &self.ids[check.0 as usize]
    }
}
