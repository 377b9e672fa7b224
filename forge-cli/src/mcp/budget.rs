//! What a session may spend. Each run has a budget, but a coding agent can ask for runs without end.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use forge_harness::plan;
use forge_harness_agent::__private::Budget;
use forge_harness_core::Spend;
use forge_harness_store::journal::Journal;
use tokio::sync::{Mutex, MutexGuard};

use super::call::{Result, ToolError};

const POLL: Duration = Duration::from_millis(250);

pub struct SessionBudget {
    calls: Option<u64>,
    dollars: Option<f64>,
    /// Locked during a run. Otherwise any number of runs could start before the first is counted.
    spent: Mutex<ObservedSpend>,
}

#[derive(Clone, Copy, Default)]
struct ObservedSpend {
    seen: Spend,
    /// Trials in which the harness saw no model call. They may well be paid for.
    unseen: u64,
}

/// The budget of one run. Dropping it adds what the run spent to the session's total, so a run that is
/// cancelled counts too.
pub struct RunBudget<'a> {
    /// What the session had spent before the run.
    earlier: MutexGuard<'a, ObservedSpend>,
    session: Budget,
    suite: Budget,
    locate: Box<dyn Fn() -> Option<PathBuf> + Send + 'a>,
    journal: Option<Journal>,
    /// What the run has spent, in the trials that have been read.
    run: ObservedSpend,
    trials: usize,
}

impl SessionBudget {
    pub fn new(calls: Option<u64>, dollars: Option<f64>) -> Self {
        Self { calls, dollars, spent: Mutex::default() }
    }

    /// Waits for the previous run, and fails unless the session has room for one call for each case.
    /// A limit that the session was not given comes from the package at `root`.
    pub async fn admit(&self, root: &Path, cases: usize) -> Result<RunBudget<'_>> {
        let suite = plan::settings(root).map_err(ToolError::io("read forge.toml"))?.1.budget;
        let (calls, dollars) = (self.calls.or(suite.calls), self.dollars.or(suite.dollars));
        let (session, earlier) = (Budget { calls, dollars, ..suite }, self.spent.lock().await);
        let spent = earlier.total();
        session.admits(&spent, cases as u64, 1).map_err(|_| ToolError::OverBudget(spent.calls))?;
        let (locate, run) = (Box::new(|| None), ObservedSpend::default());
        Ok(RunBudget { earlier, session, suite, locate, journal: None, run, trials: 0 })
    }
}

impl ObservedSpend {
    /// Counts each unseen trial as one remote call.
    fn total(self) -> Spend {
        let mut total = self.seen;
        total.calls += self.unseen;
        total.remote_calls += self.unseen;
        total
    }

    fn and(mut self, other: Self) -> Self {
        self.seen += other.seen;
        Self { unseen: self.unseen + other.unseen, ..self }
    }
}

impl<'a> RunBudget<'a> {
    /// The variables that lower the run's own budget to what the session has left.
    pub fn variables(&self) -> impl Iterator<Item = (&'static str, String)> + use<> {
        let (Self { session, suite, .. }, spent) = (self, self.earlier.total());
        let calls = match (session.calls, suite.calls) {
            (Some(most), Some(own)) => Some(own.min(most - spent.calls)),
            // Any limit on calls lifts the default one on remote calls, and counts local ones too.
            (Some(most), None) => Some(most - spent.calls).filter(|&it| it <= Budget::REMOTE_CALLS),
            (None, _) if self.earlier.seen.remote_calls == 0 => None,
            (None, _) => Some(Budget::REMOTE_CALLS - spent.remote_calls),
        };
        let tokens = session.tokens.map(|most| most - spent.tokens);
        let dollars = session.dollars.map(|most| most - spent.dollars);
        let dollars = dollars.map(|left| left.min(suite.dollars.unwrap_or(left)));
        [
            ("FORGE_BUDGET_CALLS", calls.map(|it| it.to_string())),
            ("FORGE_BUDGET_TOKENS", tokens.map(|it| it.to_string())),
            ("FORGE_BUDGET_DOLLARS", dollars.map(|it| it.to_string())),
        ]
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
    }

    /// Sets how to find the run's journal, which may not exist yet.
    pub fn find_journal_with(&mut self, journal: impl Fn() -> Option<PathBuf> + Send + 'a) {
        self.locate = Box::new(journal);
    }

    /// Resolves once the run has made more calls than the session allows. The run's own budget can't
    /// stop calls that the harness does not see. Meanwhile it reports the number of finished trials.
    pub async fn overrun(&mut self, report: impl Fn(usize)) -> ToolError {
        let calls = Budget { calls: self.session.calls, ..Budget::default() };
        loop {
            self.count_new_trials();
            report(self.trials);
            let spent = self.earlier.and(self.run).total();
            if calls.admits(&spent, 0, 0).is_err() {
                return ToolError::OverBudget(spent.calls);
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// Counts the trials that have finished since it was last called.
    fn count_new_trials(&mut self) {
        if self.journal.is_none() {
            self.journal = (self.locate)().and_then(|path| Journal::open(&path).ok());
        }
        for (_, trial) in self.journal.iter_mut().flatten().map_while(|entry| entry.ok()) {
            let later = trial.spend.filter(|later| later.calls >= self.run.seen.calls);
            self.run.seen = later.unwrap_or(self.run.seen);
            self.run.unseen += u64::from(trial.transcript.calls.is_empty());
            self.trials += 1;
        }
    }
}

impl Drop for RunBudget<'_> {
    fn drop(&mut self) {
        self.count_new_trials();
        *self.earlier = self.earlier.and(self.run);
    }
}
