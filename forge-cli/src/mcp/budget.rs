//! What a session may spend. Each run has a budget, but a coding agent can ask for runs without end.

use std::path::{Path, PathBuf};

use forge_harness::{agent::calls::Spend, plan};
use tokio::sync::{Mutex, MutexGuard};

use super::{
    Options,
    trouble::{Result, Trouble},
};
use crate::improve::ledger::Ledger;

pub struct Account {
    calls: Option<u64>,
    dollars: Option<f64>,
    /// Held during a run, or any number could start before the first is counted.
    spent: Mutex<Spend>,
}

/// The right to make one run. It counts that run's journal when dropped, so also after a cancel.
pub struct Bill<'a> {
    spent: MutexGuard<'a, Spend>,
    journal: Box<dyn Fn() -> Option<PathBuf> + Send + 'a>,
}

impl Account {
    pub fn new(options: &Options) -> Self {
        Self { calls: options.max_calls, dollars: options.max_dollars, spent: Mutex::default() }
    }

    /// Waits for the run before, and refuses once the budget of the package at `root` is spent.
    pub async fn admit(&self, root: &Path) -> Result<Bill<'_>> {
        let mut budget = plan::settings(root).map_err(Trouble::io("read forge.toml"))?.1.budget;
        budget.calls = self.calls.or(budget.calls);
        budget.dollars = self.dollars.or(budget.dollars);
        let spent = self.spent.lock().await;
        budget.admits(&spent, 1, 1).map_err(|_| Trouble::Spent(spent.calls))?;
        Ok(Bill { spent, journal: Box::new(|| None) })
    }
}

impl<'a> Bill<'a> {
    /// Says how to find the run's journal.
    pub fn covers(&mut self, journal: impl Fn() -> Option<PathBuf> + Send + 'a) {
        self.journal = Box::new(journal);
    }
}

impl Drop for Bill<'_> {
    fn drop(&mut self) {
        let mut run = Ledger::default();
        // What an agent does out of the harness's sight may well be paid for.
        let unseen = (self.journal)().and_then(|journal| run.add(&journal).ok()).unwrap_or(0);
        self.spent.calls += run.spend.calls;
        self.spent.remote_calls += run.spend.remote_calls + unseen;
        self.spent.tokens += run.spend.tokens;
        self.spent.dollars += run.spend.dollars;
    }
}
