//! What a history answers with. Times are milliseconds since 1970, and scores go from 0 to 1.

use std::ops::AddAssign;

use forge_harness_core::Spend;
use forge_harness_gate::Verdict;
use serde::{Deserialize, Serialize};

use crate::{
    improve::{Iteration, Scores},
    store::RunKind,
};

/// Narrows a question. The default is everything.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    /// Only this repository.
    pub repo: Option<String>,
    /// Only this package.
    pub package: Option<String>,
    /// Only the suites of this name.
    pub suite: Option<String>,
    /// Only what ran on this branch.
    pub branch: Option<String>,
}

/// A suite of one package of one repository.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Suite {
    /// Its key in this database.
    pub key: i64,
    /// The repository's name.
    pub repo: String,
    /// The package's name.
    pub package: String,
    /// Its own name.
    pub name: String,
}

/// The code that a run tested.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Revision {
    /// The commit, unless it ran outside git.
    pub commit: Option<String>,
    /// When that was made.
    pub committed: Option<i64>,
    /// The first line of its message.
    pub subject: Option<String>,
    /// The branch.
    pub branch: Option<String>,
    /// Whether there were uncommitted changes on top of it.
    pub dirty: bool,
    /// The pull request's number.
    pub pull_request: Option<i64>,
}

/// What model calls came to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Spent {
    /// The calls that were sent.
    pub calls: i64,
    /// Their tokens, as far as they are known.
    pub tokens: i64,
    /// Their dollars, as far as they are known.
    pub dollars: f64,
    /// The calls whose cost is unknown.
    pub unpriced_calls: i64,
}

/// A run, without its cases.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RunRow {
    /// Its key in this database, which stays when it is resumed.
    pub key: i64,
    /// Its id.
    pub id: String,
    /// Its suite.
    pub suite: Suite,
    /// When it started.
    pub started: i64,
    /// When it was added, or last updated.
    pub stored: i64,
    /// What it can speak for.
    pub kind: RunKind,
    /// What it tested.
    #[serde(flatten)]
    pub revision: Revision,
    /// Its verdict.
    pub verdict: Verdict,
    /// The gravest reason.
    pub reason: String,
    /// Whether it is a promotion with regressions.
    pub needs_review: bool,
    /// Where it left a pending snapshot, from its workspace.
    pub pending_snapshot: Option<String>,
    /// The candidate's score.
    pub score: Option<f64>,
    /// The baseline's.
    pub baseline_score: Option<f64>,
    /// How many cases were measured.
    pub cases: i64,
    /// How many of them passed.
    pub passed: i64,
    /// How many are proven worse.
    pub regressions: i64,
    /// How many are proven better.
    pub fixed: i64,
    /// How many had a critical failure.
    pub critical_failures: i64,
    /// The candidate's, in seconds.
    pub p95_latency: Option<f64>,
    /// The candidate's mean cost a case, in dollars.
    pub cost: Option<f64>,
    /// What the whole run spent.
    pub spent: Spent,
}

/// A suite at one commit. Uncommitted changes on top of it are a point of their own.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Point {
    /// The mean score of its runs.
    pub score: f64,
    /// The mean of their p95 latencies, in seconds.
    pub p95_latency: Option<f64>,
    /// The mean of their costs a case, in dollars.
    pub cost: Option<f64>,
    /// How many runs that is: the last, and those known to have tested the same code.
    pub runs: usize,
    /// The last of them.
    pub last: RunRow,
}

/// One case at one commit.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CasePoint {
    /// The code.
    #[serde(flatten)]
    pub revision: Revision,
    /// The key of its last run.
    pub run: i64,
    /// That run's id.
    pub run_id: String,
    /// When that started.
    pub started: i64,
    /// How many of the candidate's trials passed.
    pub passed: i64,
    /// How many passed or failed.
    pub trials: i64,
    /// Their mean score.
    pub score: f64,
    /// Whether a gate proved it worse here.
    pub regressed: bool,
}

/// The last time that a case went from mostly passing to not.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Break {
    /// Where it last passed before.
    pub last_good: CasePoint,
    /// Where it first failed.
    pub first_bad: CasePoint,
    /// Where it passed again, if it has.
    pub fixed: Option<CasePoint>,
}

/// How often trials of the same code disagree. Code that had one trial says nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Flakiness {
    /// The trials that went against the majority of their code's.
    pub odd: i64,
    /// The trials that had another of the same code to be compared with.
    pub trials: i64,
}

/// All that is known of one case.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CaseHistory {
    /// Its id.
    pub id: String,
    /// Whether any run had it held out.
    pub held_out: bool,
    /// Oldest first.
    pub points: Vec<CasePoint>,
    /// When it last broke.
    pub broke: Option<Break>,
    /// How flaky it has been, over all of its runs.
    pub flakiness: Flakiness,
}

/// A case whose trials of the same code disagree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FlakyCase {
    /// Its id.
    pub id: String,
    /// How often.
    #[serde(flatten)]
    pub flakiness: Flakiness,
}

/// What was spent on one day.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct SpendDay {
    /// The day's start, in UTC.
    pub day: i64,
    /// By runs.
    pub runs: Spent,
    /// By the loops that started then.
    pub loops: Spent,
}

/// An improve loop, without its iterations.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LoopRow {
    /// Its key in this database.
    pub key: i64,
    /// Its id.
    pub id: String,
    /// Its suite.
    pub suite: Suite,
    /// When it started.
    pub started: i64,
    /// When it was added, or last updated.
    pub stored: i64,
    /// The branch that holds its commits.
    pub branch: String,
    /// The commit that it started from.
    pub start: String,
    /// The scores there.
    pub start_scores: Option<Scores>,
    /// The commit that its branch is at: the last to pass a held-out check.
    pub head: String,
    /// The scores there.
    pub scores: Option<Scores>,
    /// How many iterations it has finished.
    pub iterations: i64,
    /// How many of them stand committed.
    pub commits: i64,
    /// How many were taken back.
    pub reverted: i64,
    /// The number of the iteration that made `head`, or 0.
    pub held: i64,
    /// What it has spent in all.
    pub spent: Spent,
}

/// One iteration of a loop.
#[derive(Clone, Debug, Serialize)]
pub struct IterationRow {
    /// The first has the number 1.
    pub number: i64,
    /// Its aims, diff, fate and scores.
    #[serde(flatten)]
    pub iteration: Iteration,
    /// What it spent.
    pub spent: Spent,
}

impl Flakiness {
    /// The share of odd trials, from 0 to a half. `None` where no code was tried twice.
    pub fn rate(self) -> Option<f64> {
        (self.trials > 0).then(|| self.odd as f64 / self.trials as f64)
    }

    /// Counts all the trials of one code.
    pub(super) fn add(&mut self, passed: i64, trials: i64) {
        if trials > 1 {
            self.odd += passed.min(trials - passed);
            self.trials += trials;
        }
    }
}

impl From<Spend> for Spent {
    fn from(spend: Spend) -> Self {
        // Far past any real figure, and low enough that no sum overflows.
        let count = |count: u64| count.min(1 << 40) as i64;
        Self {
            calls: count(spend.calls),
            tokens: count(spend.tokens),
            dollars: spend.dollars.clamp(0.0, 1e12),
            unpriced_calls: count(spend.unpriced_calls),
        }
    }
}

impl AddAssign for Spent {
    fn add_assign(&mut self, more: Self) {
        self.calls += more.calls;
        self.tokens += more.tokens;
        self.dollars += more.dollars;
        self.unpriced_calls += more.unpriced_calls;
    }
}
