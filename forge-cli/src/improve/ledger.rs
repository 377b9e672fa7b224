//! What a loop has spent.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
use forge_harness::plan;
use forge_harness_core::Spend;
use serde::{Deserialize, Serialize};

use super::{history, lab};

pub const LEDGER: &str = "spent.json";

/// It runs over all of a loop's starts.
#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    /// A trial in which the harness saw no model call counts as one.
    pub spend: Spend,
    pub trials: usize,
    pub time: Duration,
    unsettled: Option<Batch>,
}

/// A plan that is not counted yet.
#[derive(Serialize, Deserialize)]
struct Batch {
    /// From the loop's folder.
    folder: PathBuf,
    trials: usize,
}

impl Ledger {
    /// The one in `home`, a loop's folder.
    pub fn read(home: &Path) -> Result<Self> {
        Ok(history::load(&home.join(LEDGER))?.unwrap_or_default())
    }

    pub fn save(&self, home: &Path) -> Result<()> {
        history::save(&home.join(LEDGER), self)
    }

    /// Notes a plan before it runs in `folder`, so that it is counted even after a crash.
    pub fn expect(&mut self, home: &Path, folder: &Path, trials: usize) -> Result<()> {
        fs::create_dir_all(folder)?;
        self.unsettled = Some(Batch { folder: folder.strip_prefix(home)?.into(), trials });
        self.save(home)
    }

    /// Counts what that plan spent.
    pub fn count(&mut self, home: &Path) -> Result<()> {
        if let Some(batch) = self.unsettled.take() {
            let folder = home.join(batch.folder);
            if !folder.exists() {
                self.presume(batch.trials);
            }
            self.add(&folder.join(plan::JOURNAL))?;
        }
        Ok(())
    }

    /// Counts the trials of a journal that went on from this ledger.
    fn add(&mut self, journal: &Path) -> Result<()> {
        let mut unseen = 0;
        for trial in lab::read(journal)? {
            let trial = trial?;
            let later = trial.spend.filter(|later| later.calls >= self.spend.calls);
            self.spend = later.unwrap_or(self.spend);
            self.trials += 1;
            unseen += u64::from(trial.transcript.calls.is_empty());
        }
        self.spend.calls += unseen;
        Ok(())
    }

    /// Counts trials whose journal was lost with its machine, at what a trial has cost so far.
    fn presume(&mut self, trials: usize) {
        let share = trials as f64 / self.trials.max(1) as f64;
        let scaled = |count: u64| (count as f64 * share).ceil() as u64;
        self.spend.calls += scaled(self.spend.calls).max(trials as u64);
        self.spend.remote_calls += scaled(self.spend.remote_calls);
        self.spend.tokens += scaled(self.spend.tokens);
        self.spend.dollars += self.spend.dollars * share;
        self.trials += trials;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_that_was_lost_costs_what_its_like_did() {
        let home = tempfile::tempdir().unwrap();
        let (home, mut ledger) = (home.path(), Ledger { trials: 4, ..Ledger::default() });
        (ledger.spend.calls, ledger.spend.dollars) = (12, 2.0);
        ledger.expect(home, &home.join("batch"), 2).unwrap();
        let counted = || {
            let mut ledger = Ledger::read(home).unwrap();
            ledger.count(home).unwrap();
            (ledger.spend.calls, ledger.spend.dollars)
        };
        assert_eq!(counted(), (12, 2.0));
        fs::remove_dir(home.join("batch")).unwrap();
        assert_eq!(counted(), (18, 3.0));
    }
}
