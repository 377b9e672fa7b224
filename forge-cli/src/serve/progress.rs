//! The runs that are going on in a repository, read from their journals as those grow.

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::UNIX_EPOCH,
};

use forge_harness_gate::{Purpose, Side};
use forge_harness_store::{
    journal::{Journal, Outcome, TrialRecord},
    runs::JOURNAL,
};
use serde::Serialize;

/// How many of the latest failed cases are named.
const FAILING: usize = 5;
/// The most trials of a run that one look reads, so that a long journal holds up nothing else.
const TRIALS_A_LOOK: usize = 20_000;

/// How far a run has come. The gate plans as it goes, so there is no total.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Progress {
    run: String,
    suite: String,
    /// In milliseconds since 1970.
    started: u128,
    /// Why the latest trial was run.
    purpose: Purpose,
    /// How many cases have a finished trial.
    cases: usize,
    baseline: Outcomes,
    candidate: Outcomes,
    calls: u64,
    dollars: f64,
    /// The cases that the candidate last did not pass, the latest first.
    failing: VecDeque<Arc<str>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
struct Outcomes {
    pass: u64,
    fail: u64,
    error: u64,
}

/// Every run's folder that has been seen.
#[derive(Default)]
pub struct Journals(BTreeMap<PathBuf, Seen>);

enum Seen {
    Going(Box<Following>),
    /// With its journal's length, which changes if the run is resumed.
    Ended(u64),
}

struct Following {
    journal: Journal,
    cases: HashSet<Arc<str>>,
    progress: Progress,
}

impl Journals {
    /// Reads what is new in these runs' folders, and gives the runs that are going on.
    pub fn look(&mut self, folders: impl Iterator<Item = PathBuf>) -> Vec<Progress> {
        let mut before = std::mem::take(&mut self.0);
        let seen = |folder: PathBuf| Some((Seen::now(&folder, before.remove(&folder))?, folder));
        self.0 = folders.filter_map(seen).map(|(seen, folder)| (folder, seen)).collect();
        let going = self.0.values().filter_map(|seen| match seen {
            Seen::Going(run) => Some(run.progress.clone()),
            Seen::Ended(_) => None,
        });
        going.collect()
    }
}

impl Seen {
    /// Nothing while the run has no journal with a header.
    fn now(folder: &Path, before: Option<Self>) -> Option<Self> {
        let path = folder.join(JOURNAL);
        let length = fs::metadata(&path).ok()?.len();
        let mut following = match before {
            // Asking takes the run's lock for a moment, which could turn away a resume.
            Some(Self::Ended(then)) if then == length => return before,
            _ if !forge_harness_store::runs::is_going_on(folder) => {
                return Some(Self::Ended(length));
            }
            Some(Self::Going(following)) => following,
            _ => Box::new(Following::new(Journal::open(&path).ok()?)),
        };
        following.read();
        Some(Self::Going(following))
    }
}

impl Following {
    fn new(journal: Journal) -> Self {
        let header = &journal.header;
        let progress = Progress {
            run: header.run.clone(),
            suite: header.suite.clone(),
            started: header.started.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis(),
            purpose: Purpose::Screen,
            cases: 0,
            baseline: Outcomes::default(),
            candidate: Outcomes::default(),
            calls: 0,
            dollars: 0.0,
            failing: VecDeque::new(),
        };
        Self { journal, cases: HashSet::new(), progress }
    }

    /// A line that does not parse is left to the run's own report.
    fn read(&mut self) {
        for (_, trial) in self.journal.by_ref().take(TRIALS_A_LOOK).flatten() {
            self.cases.insert(trial.case.clone());
            self.progress.count(trial);
        }
        self.progress.cases = self.cases.len();
    }
}

impl Progress {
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
            self.failing.truncate(FAILING);
        }
    }
}
