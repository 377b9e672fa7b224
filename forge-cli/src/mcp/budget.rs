//! What a session may spend. Each run has a budget, but a coding agent can ask for runs without end.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use forge_harness::{agent::calls::Budget, plan};
use forge_harness_core::Spend;
use forge_harness_store::journal::Journal;
use tokio::sync::{Mutex, MutexGuard};

use super::{
    Options,
    trouble::{Result, Trouble},
};

const POLL: Duration = Duration::from_millis(250);

pub struct Account {
    calls: Option<u64>,
    dollars: Option<f64>,
    /// Held during a run, or any number could start before the first is counted.
    spent: Mutex<Spent>,
}

#[derive(Clone, Copy, Default)]
struct Spent {
    seen: Spend,
    /// Trials in which the harness saw no model call. They may well be paid for.
    unseen: u64,
}

/// The right to make one run. It counts that run's journal when dropped, so also after a cancel.
pub struct Bill<'a> {
    /// What the session had spent before the run.
    earlier: MutexGuard<'a, Spent>,
    session: Budget,
    suite: Budget,
    locate: Box<dyn Fn() -> Option<PathBuf> + Send + 'a>,
    journal: Option<Journal>,
    /// What the run has spent, in the trials that have been read.
    run: Spent,
    trials: usize,
}

impl Account {
    pub fn new(options: &Options) -> Self {
        Self { calls: options.max_calls, dollars: options.max_dollars, spent: Mutex::default() }
    }

    /// Waits for the run before, and refuses unless the budget of the package at `root` has room
    /// for a call a case.
    pub async fn admit(&self, root: &Path, cases: usize) -> Result<Bill<'_>> {
        let suite = plan::settings(root).map_err(Trouble::io("read forge.toml"))?.1.budget;
        let (calls, dollars) = (self.calls.or(suite.calls), self.dollars.or(suite.dollars));
        let (session, earlier) = (Budget { calls, dollars, ..suite }, self.spent.lock().await);
        let spent = earlier.total();
        session.admits(&spent, cases as u64, 1).map_err(|_| Trouble::Spent(spent.calls))?;
        let (locate, run) = (Box::new(|| None), Spent::default());
        Ok(Bill { earlier, session, suite, locate, journal: None, run, trials: 0 })
    }
}

impl Spent {
    /// With each unseen trial as one remote call.
    fn total(self) -> Spend {
        let mut total = self.seen;
        total.calls += self.unseen;
        total.remote_calls += self.unseen;
        total
    }

    fn and(mut self, other: Self) -> Self {
        self.seen.calls += other.seen.calls;
        self.seen.remote_calls += other.seen.remote_calls;
        self.seen.tokens += other.seen.tokens;
        self.seen.dollars += other.seen.dollars;
        Self { unseen: self.unseen + other.unseen, ..self }
    }
}

impl<'a> Bill<'a> {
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

    /// Says how to find the run's journal.
    pub fn covers(&mut self, journal: impl Fn() -> Option<PathBuf> + Send + 'a) {
        self.locate = Box::new(journal);
    }

    /// Keeps telling how many trials the run has finished, until they have made more calls than the
    /// session may. The run's own budget can't stop those that the harness does not see.
    pub async fn overrun(&mut self, tell: impl Fn(usize)) -> Trouble {
        let calls = Budget { calls: self.session.calls, ..Budget::default() };
        loop {
            self.read_on();
            tell(self.trials);
            let spent = self.earlier.and(self.run).total();
            if calls.admits(&spent, 0, 0).is_err() {
                return Trouble::Spent(spent.calls);
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// Counts the trials that have finished since it was last called.
    fn read_on(&mut self) {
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

impl Drop for Bill<'_> {
    fn drop(&mut self) {
        self.read_on();
        *self.earlier = self.earlier.and(self.run);
    }
}
