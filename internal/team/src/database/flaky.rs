//! Flaky cases: those whose trials of the same code disagree.
//!
//! Ranking them reads every case of many runs, which would be a million rows of `results` in a long
//! history. So the table `tallies` also holds each run's counts as one value: four bytes per case,
//! indexed by the case's number.

use std::collections::HashMap;

use anyhow::Result;
use forge_harness_gate::Counts;
use serde::Serialize;

use super::{
    Database,
    sql::{bigint, text},
};

/// How many of a suite's newest runs [`flakiest`] reads, so that a repaired case drops out.
pub const FLAKY_RUNS: usize = 200;

/// How often trials of the same code disagree. Code that had only one trial is left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Flakiness {
    /// The trials whose outcome differed from that of most trials of the same code.
    pub odd: i64,
    /// The trials that could be compared with another of the same code.
    pub trials: i64,
}

/// A case whose trials of the same code disagree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FlakyCase {
    /// The case's id.
    pub id: String,
    /// How often they disagree.
    #[serde(flatten)]
    pub flakiness: Flakiness,
}

impl Flakiness {
    /// The share of odd trials, from 0 to a half. `None` if no code was tried twice.
    pub fn rate(self) -> Option<f64> {
        (self.trials > 0).then(|| self.odd as f64 / self.trials as f64)
    }

    /// Counts all the trials of one version of the code.
    pub(super) fn add(&mut self, passed: i64, trials: i64) {
        if trials > 1 {
            self.odd += passed.min(trials - passed);
            self.trials += trials;
        }
    }
}

/// Encodes the passes and then the trials of each numbered case, as little-endian `u16`s.
pub(super) fn encode_tallies(cases: impl Iterator<Item = (i64, Counts)>) -> Vec<u8> {
    let mut tallies = Vec::new();
    for (number, Counts { passed, trials, .. }) in cases {
        // Counts that overflow a `u16` are scaled down together, which keeps their ratio.
        let scale = trials.div_ceil(u16::MAX.into()).max(1);
        let [passed, trials] = [passed.min(trials), trials].map(|it| (it / scale) as u16);
        let number = number as usize;
        tallies.resize(tallies.len().max(number + 1), [[0; 2]; 2]);
        tallies[number] = [passed.to_le_bytes(), trials.to_le_bytes()];
    }
    tallies.into_flattened().into_flattened()
}

/// At most `limit` of a suite's cases, those with the most odd trials first.
pub async fn flakiest(
    db: &Database,
    suite: i64,
    branch: Option<&str>,
    limit: usize,
) -> Result<Vec<FlakyCase>> {
    let sql = "SELECT r.code, t.tallies FROM runs r JOIN tallies t ON t.run = r.key \
               WHERE r.suite = $1 AND ($2 IS NULL OR r.branch = $2) \
               ORDER BY r.started DESC, r.key DESC LIMIT $3";
    let runs = sqlx::query_as(sql).bind(suite).bind(branch.map(text)).bind(bigint(FLAKY_RUNS));
    let mut runs: Vec<(String, Vec<u8>)> = runs.fetch_all(db.pool()).await?;
    runs.sort_by(|a, b| a.0.cmp(&b.0));
    let width = runs.iter().map(|(_, tallies)| tallies.len() / 4).max().unwrap_or(0);
    let mut cases = vec![Flakiness::default(); width];
    for same_code in runs.chunk_by(|a, b| a.0 == b.0) {
        let mut sums = vec![(0, 0); width];
        for (_, tallies) in same_code {
            for (sum, &[a, b, c, d]) in sums.iter_mut().zip(tallies.as_chunks().0) {
                sum.0 += i64::from(u16::from_le_bytes([a, b]));
                sum.1 += i64::from(u16::from_le_bytes([c, d]));
            }
        }
        for (case, (passed, trials)) in cases.iter_mut().zip(sums) {
            case.add(passed, trials);
        }
    }
    let ids = sqlx::query_as("SELECT number, id FROM cases WHERE suite = $1").bind(suite);
    let mut ids: HashMap<i64, String> = ids.fetch_all(db.pool()).await?.into_iter().collect();
    let named = |(number, flakiness)| Some(FlakyCase { id: ids.remove(&number)?, flakiness });
    let mut flaky: Vec<_> =
        (0..).zip(cases).filter(|(_, case)| case.odd > 0).filter_map(named).collect();
    // Rank by count. By rate, 1 odd trial of 2 would outrank 40 of 100.
    flaky.sort_by(|a, b| {
        let rank = |case: &FlakyCase| (-case.flakiness.odd, case.flakiness.trials);
        rank(a).cmp(&rank(b)).then_with(|| a.id.cmp(&b.id))
    });
    flaky.truncate(limit);
    Ok(flaky)
}
