//! The runs in progress in a repository, read from their journals as those grow.

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    fs,
    sync::Arc,
};

use forge_harness_gate::{Purpose, Side};
use forge_harness_store::{
    journal::{Journal, Outcome, TrialRecord},
    run::RunFolder,
};
use serde::Serialize;

use crate::{time, upload::LocalRepo};

/// How many of the latest failed cases are named.
const MAX_FAILING: usize = 5;
/// The most trials of a run that one poll reads, so that a long journal does not delay the others.
const MAX_TRIALS_PER_POLL: usize = 20_000;

/// How far a run has come. The gate plans as it goes, so there is no total.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RunProgress {
    run: String,
    suite: String,
    /// In milliseconds since 1970.
    started: i64,
    /// Why the latest trial was run.
    purpose: Purpose,
    /// How many cases have a finished trial.
    cases: usize,
    baseline: OutcomeTally,
    candidate: OutcomeTally,
    calls: u64,
    dollars: f64,
    /// The cases that the candidate last did not pass, the latest first.
    failing: VecDeque<Arc<str>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
struct OutcomeTally {
    pass: u64,
    fail: u64,
    error: u64,
}

/// Follows the journals of a repository's runs.
pub struct RunFollower {
    repo: LocalRepo,
    runs: BTreeMap<RunFolder, JournalState>,
}

enum JournalState {
    Running(Box<OpenJournal>),
    /// With its journal's length, which changes if the run is resumed.
    Ended(u64),
}

struct OpenJournal {
    journal: Journal,
    cases: HashSet<Arc<str>>,
    progress: RunProgress,
}

impl RunFollower {
    pub fn new(repo: LocalRepo) -> Self {
        Self { repo, runs: BTreeMap::new() }
    }

    /// Reads what is new in the journals, and returns the runs in progress.
    pub fn poll(&mut self) -> Vec<RunProgress> {
        let mut before = std::mem::take(&mut self.runs);
        for folder in self.repo.run_stores().flat_map(|store| store.all()) {
            if let Some(state) = JournalState::read(&folder, before.remove(&folder)) {
                self.runs.insert(folder, state);
            }
        }
        let running = self.runs.values().filter_map(|state| match state {
            JournalState::Running(run) => Some(run.progress.clone()),
            JournalState::Ended(_) => None,
        });
        running.collect()
    }
}

impl JournalState {
    /// `None` until the run has a journal with a header.
    fn read(folder: &RunFolder, before: Option<Self>) -> Option<Self> {
        let length = fs::metadata(folder.journal()).ok()?.len();
        let mut open = match before {
            // Checking again would briefly take the run's lock, which could make a resume fail.
            Some(Self::Ended(then)) if then == length => return before,
            _ if !folder.is_going_on() => return Some(Self::Ended(length)),
            Some(Self::Running(open)) => open,
            _ => Box::new(OpenJournal::new(folder.open_journal().ok()?)),
        };
        open.read();
        Some(Self::Running(open))
    }
}

impl OpenJournal {
    fn new(journal: Journal) -> Self {
        let header = &journal.header;
        let progress = RunProgress {
            run: header.run.clone(),
            suite: header.suite.clone(),
            started: time::millis(header.started),
            purpose: Purpose::Screen,
            cases: 0,
            baseline: OutcomeTally::default(),
            candidate: OutcomeTally::default(),
            calls: 0,
            dollars: 0.0,
            failing: VecDeque::new(),
        };
        Self { journal, cases: HashSet::new(), progress }
    }

    /// Skips a line that does not parse. The run itself reports that.
    fn read(&mut self) {
        for (_, trial) in self.journal.by_ref().take(MAX_TRIALS_PER_POLL).flatten() {
            self.cases.insert(trial.case.clone());
            self.progress.count(trial);
        }
        self.progress.cases = self.cases.len();
    }
}

impl RunProgress {
    fn count(&mut self, trial: TrialRecord) {
        self.purpose = trial.purpose;
        if let Some(spend) = trial.spend {
            self.calls = self.calls.max(spend.calls);
            self.dollars = self.dollars.max(spend.dollars);
        }
        let outcomes = match trial.side {
            _ if trial.variant.is_some() => return,
            Side::Baseline => &mut self.baseline,
            Side::Candidate => &mut self.candidate,
        };
        match trial.outcome {
            Outcome::Pass => outcomes.pass += 1,
            Outcome::Fail => outcomes.fail += 1,
            Outcome::Error => outcomes.error += 1,
        }
        if trial.side == Side::Candidate && trial.outcome != Outcome::Pass {
            self.failing.retain(|case| *case != trial.case);
            self.failing.push_front(trial.case);
            self.failing.truncate(MAX_FAILING);
        }
    }
}
