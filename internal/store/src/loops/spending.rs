//! What a loop may spend, and what it has spent.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use forge_harness_core::Spend;
use serde::{Deserialize, Serialize};

use super::files::{self, SPENDING};

/// The limits of a whole loop. One that is `None` was not given, and has its default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LoopLimits {
    /// How many proposals it tries.
    pub iterations: Option<usize>,
    /// How many model calls it makes.
    pub calls: Option<u64>,
    /// How many dollars it spends.
    pub dollars: Option<f64>,
    /// How long it runs.
    #[serde(with = "optional_duration")]
    pub time: Option<Duration>,
    /// How many characters it adds to the spec.
    pub growth: Option<usize>,
}

impl LoopLimits {
    /// The limit on proposals, or its default.
    pub fn max_iterations(&self) -> usize {
        self.iterations.unwrap_or(10)
    }
}

/// For `#[serde(with)]`: an `Option<Duration>` as text, such as `30m`.
pub mod optional_duration {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

    /// Writes it.
    pub fn serialize<S: Serializer>(time: &Option<Duration>, to: S) -> Result<S::Ok, S::Error> {
        time.map(|time| humantime::format_duration(time).to_string()).serialize(to)
    }

    /// Reads it.
    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
        let parse = |text: String| humantime::parse_duration(&text).map_err(D::Error::custom);
        Option::deserialize(from)?.map(parse).transpose()
    }
}

/// What a loop has spent since it began, including before it was resumed.
#[derive(Default, Serialize, Deserialize)]
pub struct Spending {
    /// Calls, tokens and dollars. A trial in which the harness saw no model call counts as one call.
    pub spend: Spend,
    /// How many trials have run.
    pub trials: usize,
    /// How long the loop has run.
    pub time: Duration,
    #[serde(rename = "unsettled")]
    uncounted: Option<UncountedBatch>,
    /// The loop's folder.
    #[serde(skip)]
    folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct UncountedBatch {
    /// Relative to the loop's folder.
    folder: PathBuf,
    trials: usize,
}

impl Spending {
    /// Reads it from a loop's folder. A loop that has not begun has spent nothing.
    pub fn read(folder: &Path) -> io::Result<Self> {
        let saved = files::load(&folder.join(SPENDING))?.unwrap_or_default();
        Ok(Self { folder: folder.into(), ..saved })
    }

    /// Writes it back.
    pub fn save(&self) -> io::Result<()> {
        files::save(&self.folder.join(SPENDING), self)
    }

    /// Notes a batch before it runs in `folder`, so that it is counted even after a crash.
    pub fn begin_batch(&mut self, folder: &Path, trials: usize) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        let folder = folder.strip_prefix(&self.folder).map_err(io::Error::other)?.into();
        self.uncounted = Some(UncountedBatch { folder, trials });
        self.save()
    }

    /// Counts the batch that was begun last, unless it has been counted.
    pub fn count_batch(&mut self) -> io::Result<()> {
        let Some(batch) = self.uncounted.take() else { return Ok(()) };
        let (folder, mut unseen) = (self.folder.join(batch.folder), 0);
        if !folder.exists() {
            self.add_estimate(batch.trials);
        }
        files::for_each_trial(files::journal_in(&folder), |trial| {
            // Each trial holds the loop's running total.
            let later = trial.spend.filter(|later| later.calls >= self.spend.calls);
            self.spend = later.unwrap_or(self.spend);
            self.trials += 1;
            unseen += u64::from(trial.transcript.calls.is_empty());
        })?;
        self.spend.calls += unseen;
        Ok(())
    }

    /// Counts trials whose journal was lost with its machine, at the mean cost of those so far.
    fn add_estimate(&mut self, trials: usize) {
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
    fn a_lost_batch_is_counted_at_the_mean_cost_of_a_trial() {
        let folder = tempfile::tempdir().unwrap();
        let (folder, batch) = (folder.path(), folder.path().join("batch"));
        let mut spending = Spending::read(folder).unwrap();
        (spending.trials, spending.spend.calls, spending.spend.dollars) = (4, 12, 2.0);
        spending.begin_batch(&batch, 2).unwrap();
        let counted = || {
            let mut spending = Spending::read(folder).unwrap();
            spending.count_batch().unwrap();
            (spending.spend.calls, spending.spend.dollars)
        };
        assert_eq!(counted(), (12, 2.0));
        fs::remove_dir(&batch).unwrap();
        assert_eq!(counted(), (18, 3.0));
    }
}
