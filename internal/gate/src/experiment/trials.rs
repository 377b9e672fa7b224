//! The trials as they are entered, packed so that a suite of 100,000 cases stays small.

use std::collections::{HashMap, HashSet};

use forge_harness_core::Digest;

use crate::{
    CaseInfo, CheckId, CheckScore, Measurement, Purpose, Side, TrialEnding, TrialId,
    trial::CheckTotals,
};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum TrialStatus {
    #[default]
    Pending,
    Error,
    Scored(TrialEnding),
}

/// A planned trial and, once it is scored, what the gate keeps of its [`Scores`](crate::Scores).
#[derive(Clone, Debug, Default)]
pub struct ObservedTrial {
    pub status: TrialStatus,
    pub score: f64,
    pub passed: bool,
    /// Whether the checks that ran fail it by themselves, even if it had not been cut short.
    pub failed_its_checks: bool,
    pub cached: bool,
    pub erred: bool,
    pub as_recorded: bool,
    pub answers: Digest,
    pub seconds: f32,
    pub cost: Option<f32>,
    pub checks: CheckRange,
}

impl ObservedTrial {
    pub fn is_scored(&self) -> bool {
        matches!(self.status, TrialStatus::Scored(_))
    }

    pub fn was_cut_short(&self) -> bool {
        matches!(self.status, TrialStatus::Scored(ending) if !ending.is_finished())
    }
}

/// How the screening of a case ended.
#[derive(Clone, Copy, Debug, Default)]
pub struct Screened {
    /// How many of the candidate's trials it read.
    pub trials: u32,
    /// How many more had been run by then. No trial of the baseline ran beside those.
    pub unread: u32,
    /// Whether it leaves a doubt for the live baseline to settle.
    pub suspect: bool,
}

/// Whether the change under test reaches a case.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Reach {
    /// Its replays have yet to tell.
    #[default]
    Unknown,
    /// It may, so the case runs live.
    Reached,
    /// It does not. The replays stand for the candidate's trials, and the case gets no others.
    NotReached,
}

/// The replays of a case that has a recording.
#[derive(Debug, Default)]
pub(super) struct Replays {
    pub sides: [Vec<ObservedTrial>; 2],
    pub reach: Reach,
}

/// Both sides' trials of one case, in the order of their numbers.
#[derive(Debug, Default)]
pub(super) struct CaseTrials {
    /// Their numbers follow those of the replays.
    pub sides: [Vec<ObservedTrial>; 2],
    pub replays: Option<Box<Replays>>,
    pub pending: u32,
    /// How many of the candidate's trials were run for a snapshot.
    pub recorded: u32,
    pub screened: Option<Screened>,
    /// Where the trials of the second round start, by [`Side`], if those of screening don't serve.
    pub second_round: Option<[u32; 2]>,
    /// Whether the first trials are in, once they have been.
    pub started: bool,
    /// By [`Side`].
    pub has_error: [bool; 2],
    any_cut_short: bool,
}

impl CaseTrials {
    pub fn new(case: &CaseInfo) -> Self {
        Self { replays: (case.replays > 0).then(Box::default), ..Self::default() }
    }

    /// Adds a pending trial, and returns its number.
    pub fn add_pending(&mut self, side: Side, purpose: Purpose, case: &CaseInfo) -> u32 {
        let (trials, first) = match &mut self.replays {
            Some(replays) if purpose == Purpose::Replay => (&mut replays.sides[side as usize], 0),
            _ => (&mut self.sides[side as usize], case.replays),
        };
        if trials.is_empty() {
            // Most cases never get a second trial.
            trials.reserve_exact(1);
        }
        trials.push(ObservedTrial::default());
        self.pending += 1;
        first + trials.len() as u32 - 1
    }

    pub fn get(&self, id: TrialId, case: &CaseInfo) -> Option<&ObservedTrial> {
        match id.number.checked_sub(case.replays) {
            Some(position) => self.sides[id.side as usize].get(position as usize),
            None => self.replays.as_ref()?.sides[id.side as usize].get(id.number as usize),
        }
    }

    /// Enters the result of a pending trial.
    pub fn enter(
        &mut self,
        id: TrialId,
        result: &Measurement,
        case: &CaseInfo,
        table: &mut CheckTable,
    ) {
        let trial = match result {
            Measurement::Scored(scores) if scores.are_valid() => {
                let grade = scores.grade(case.pass_mark);
                ObservedTrial {
                    status: TrialStatus::Scored(scores.ending),
                    score: grade.score,
                    passed: grade.passed,
                    failed_its_checks: !grade.passed && scores.checks_fail(case.pass_mark),
                    cached: scores.cached && id.number <= case.replays,
                    erred: scores.erred,
                    as_recorded: scores.as_recorded,
                    answers: scores.answers,
                    seconds: scores.latency.as_secs_f32(),
                    cost: scores.cost.map(|cost| cost as f32),
                    checks: table.add_scores(&scores.checks),
                }
            }
            _ => ObservedTrial { status: TrialStatus::Error, ..ObservedTrial::default() },
        };
        self.pending -= 1;
        let side = id.side as usize;
        if let Some(position) = id.number.checked_sub(case.replays) {
            self.sides[side][position as usize] = trial;
            self.take_note(id.side, position as usize, case, table);
        } else if let Some(replays) = &mut self.replays {
            replays.sides[side][id.number as usize] = trial;
        }
    }

    /// Ends the replays of the candidate, whose trials start with those in `kept`.
    pub fn set_reach(
        &mut self,
        reach: Reach,
        kept: Vec<ObservedTrial>,
        case: &CaseInfo,
        table: &mut CheckTable,
    ) {
        self.replays.iter_mut().for_each(|replays| replays.reach = reach);
        let count = kept.len();
        self.sides[Side::Candidate as usize] = kept;
        (0..count).for_each(|position| self.take_note(Side::Candidate, position, case, table));
    }

    /// Updates what is known of the case from a trial that has just come in.
    fn take_note(&mut self, side: Side, position: usize, case: &CaseInfo, table: &mut CheckTable) {
        let trial = &self.sides[side as usize][position];
        self.started |= self.pending == 0;
        self.has_error[side as usize] |= trial.status == TrialStatus::Error;
        self.any_cut_short |= trial.was_cut_short();
        if self.any_cut_short {
            self.fail_missed_checks(case, table);
        }
    }

    /// Rescores each trial that was cut short: it fails every check that it did not reach and that
    /// another trial or the snapshot shows the case to have.
    fn fail_missed_checks(&mut self, case: &CaseInfo, table: &mut CheckTable) {
        let observed = self.sides.iter().flatten().flat_map(|trial| table.get(trial.checks));
        let mut known: Vec<_> =
            observed.filter(|it| it.ran).map(|it| (it.key, it.weight, it.critical)).collect();
        let stored = case.stored.iter().flat_map(|stored| &stored.checks);
        known.extend(stored.map(|it| (table.intern(&it.id), it.weight as f32, it.critical)));
        let mut seen = HashSet::new();
        known.retain(|&(key, ..)| seen.insert(key));

        for trial in self.sides.iter_mut().flatten().filter(|trial| trial.was_cut_short()) {
            let mut checks = table.get(trial.checks).to_vec();
            checks.retain(|check| check.ran);
            let (mut totals, mut missed) = (CheckTotals::default(), 0.0);
            for check in &checks {
                totals.add(check.weight.into(), check.score.into(), check.passed, check.critical);
            }
            let ran: HashSet<_> = checks.iter().map(|check| check.key).collect();
            for &(key, weight, critical) in known.iter().filter(|(key, ..)| !ran.contains(key)) {
                missed += f64::from(weight);
                let (score, passed, ran) = (0.0, false, false);
                checks.push(PackedCheck { key, weight, score, passed, critical, ran });
            }
            if table.get(trial.checks) != checks {
                trial.checks = table.add(&checks);
            }
            trial.score = totals.grade(TrialEnding::CutShort, missed, case.pass_mark).score;
        }
    }
}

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
