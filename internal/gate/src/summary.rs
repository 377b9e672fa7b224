//! Scores, latency and cost over the suite and over groups of its cases.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    Against, Difference, Gate, Side, contrast::Contrast, evidence::Proof, ledger::Entry,
    look::Prices,
};

/// One side over some cases. Only the whole rounds count, so that each case counts alike.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// The weighted mean of the cases' scores. `None` where too little was measured to tell.
    pub score: Option<f64>,
    /// How many cases were measured.
    pub cases: usize,
    /// How many of them passed most of their trials.
    pub passed: usize,
    /// How many trials passed or failed, for any purpose.
    pub trials: usize,
    /// In seconds. A snapshot has none.
    pub p95_latency: Option<f64>,
    /// The mean cost a case, in dollars, over the trials that reported one.
    pub cost: Option<f64>,
    /// Where every case has several trials.
    pub repeats: Option<Repeats>,
}

/// How the cases fare over `k` trials each.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repeats {
    /// The fewest trials that any case has.
    pub k: u32,
    /// pass@k: the chance that a case passes at least one of `k` trials.
    pub pass_at_k: f64,
    /// pass^k: the chance that it passes all of them.
    pub pass_all_k: f64,
}

/// Both sides over some of the cases.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GroupSummary {
    /// The live baseline or, without one, the snapshot.
    pub baseline: Option<Summary>,
    /// The candidate.
    pub candidate: Summary,
}

pub(super) struct Summaries {
    pub baseline: Option<Summary>,
    pub snapshot: Option<Summary>,
    pub candidate: Summary,
    pub tags: BTreeMap<Arc<str>, GroupSummary>,
    pub held_out: Option<GroupSummary>,
}

#[derive(Default)]
struct Totals {
    summary: Summary,
    weight: f64,
    score: f64,
    seconds: Vec<f32>,
    dollars: f64,
    priced: u32,
    /// Passes and trials, a case.
    passes: Vec<(u32, u32)>,
}

impl Totals {
    fn add(&mut self, weight: f64, score: f64, passed: u32, trials: u32) {
        self.weight += weight;
        self.score += weight * score;
        self.summary.cases += 1;
        self.summary.passed += usize::from(passed * 2 > trials);
        self.passes.push((passed, trials));
    }

    fn add_trials(&mut self, weight: f64, trials: &[Entry]) {
        let (mut sum, mut passed) = (0.0, 0);
        for trial in trials {
            sum += trial.score;
            passed += u32::from(trial.passed);
            self.seconds.push(trial.seconds);
            if let Some(cost) = trial.cost {
                self.dollars += f64::from(cost);
                self.priced += 1;
            }
        }
        self.add(weight, sum / trials.len() as f64, passed, trials.len() as u32);
    }

    fn finish(mut self, sound: bool) -> Summary {
        let k = self.passes.iter().map(|&(_, trials)| trials).min().filter(|&k| k > 1);
        let repeats = k.map(|k| {
            // The chance that `k` of a case's trials, drawn without replacement, are all of a kind.
            let all = |kind: u32, trials: u32| -> f64 {
                (0..k).map(|i| f64::from(kind.saturating_sub(i)) / f64::from(trials - i)).product()
            };
            let mean = |of: &dyn Fn(u32, u32) -> f64| {
                let sum: f64 = self.passes.iter().map(|&(passed, trials)| of(passed, trials)).sum();
                sum / self.passes.len() as f64
            };
            let pass_at_k = mean(&|passed, trials| 1.0 - all(trials - passed, trials));
            Repeats { k, pass_at_k, pass_all_k: mean(&all) }
        });
        Summary {
            score: (sound && self.weight > 0.0).then(|| self.score / self.weight),
            p95_latency: p95(&mut self.seconds),
            cost: (self.priced > 0).then(|| self.dollars / f64::from(self.priced)),
            repeats,
            ..self.summary
        }
    }
}

impl Gate {
    /// `sound` is whether enough was measured for a score to mean anything.
    pub(super) fn summaries(&self, sound: bool) -> (Summaries, Option<Difference>) {
        let mut tagged: BTreeMap<&Arc<str>, Vec<usize>> = BTreeMap::new();
        let mut held_out = Vec::new();
        for (index, case) in self.cases.iter().enumerate() {
            for tag in &case.tags {
                let cases = tagged.entry(tag).or_default();
                if cases.last() != Some(&index) {
                    cases.push(index);
                }
            }
            if case.held_out {
                held_out.push(index);
            }
        }
        let group = |cases: &[usize]| GroupSummary {
            baseline: match self.baselines.live {
                Some(_) => Some(self.side_summary(cases, Side::Baseline, sound)),
                None => self.stored_summary(cases, sound),
            },
            candidate: self.side_summary(cases, Side::Candidate, sound),
        };
        let all: Vec<_> = (0..self.cases.len()).collect();
        let GroupSummary { baseline, candidate } = group(&all);
        let summaries = Summaries {
            baseline,
            snapshot: self.baselines.live.as_ref().and_then(|_| self.stored_summary(&all, sound)),
            candidate,
            tags: tagged.into_iter().map(|(tag, cases)| (tag.clone(), group(&cases))).collect(),
            held_out: (!held_out.is_empty()).then(|| group(&held_out)),
        };
        (summaries, self.baselines.primary().filter(|_| sound).and_then(|a| self.difference(a)))
    }

    fn side_summary(&self, cases: &[usize], side: Side, sound: bool) -> Summary {
        // With nothing to compare them to, the recorded trials are the run.
        let fewest = |case: &usize| self.ledger.scored(*case, side).len() as u32;
        let measured = cases.iter().filter(|&&case| self.is_measured(case));
        let rounds = match self.baselines.primary() {
            Some(_) => self.rounds,
            None => measured.map(fewest).min().unwrap_or(1),
        };
        let mut totals = Totals::default();
        for &case in cases {
            for trial in self.ledger.all(case, side) {
                totals.summary.trials += usize::from(trial.is_scored());
            }
            if self.is_measured(case) {
                totals.add_trials(self.cases[case].weight, self.round_trials(case, side, rounds));
            }
        }
        totals.finish(sound)
    }

    fn stored_summary(&self, cases: &[usize], sound: bool) -> Option<Summary> {
        self.baselines.snapshot?;
        let mut totals = Totals::default();
        for &index in cases {
            let case = &self.cases[index];
            if let Some(stored) = case.stored.as_ref().filter(|_| self.is_measured(index)) {
                totals.add(
                    case.weight,
                    stored.total.mean,
                    stored.total.passed,
                    stored.total.trials,
                );
                totals.summary.trials += stored.total.trials as usize;
            }
        }
        Some(totals.finish(sound))
    }

    fn difference(&self, against: Against) -> Option<Difference> {
        let mut contrast = Contrast::default();
        for (index, case) in self.measured() {
            let Some((before, after)) = self.sides(index, against, Prices::default()) else {
                continue;
            };
            // A proven change that never varied adds nothing to the doubt.
            let exact = before.min == before.max
                && before.mean != after.mean
                && self.is_proven(index, against)
                && !Side::BOTH.into_iter().any(|side| self.varied(index, side));
            if exact {
                contrast.add_exact(case.weight, after.mean - before.mean);
            } else {
                contrast.add(case.weight, &before, &after, against == Against::Live);
            }
        }
        if contrast.is_empty() {
            return None;
        }
        let (estimate, margin) = (contrast.difference(), 1.96 * contrast.standard_error());
        Some(Difference {
            against,
            estimate,
            low: (estimate - margin).max(-1.0),
            high: (estimate + margin).min(1.0),
            detectable_drop: contrast.drop_at(self.bounds.detectable(against, &self.policy)),
        })
    }

    fn is_proven(&self, case: usize, against: Against) -> bool {
        let drop = self.inquiries.get(&case).map(|inquiry| inquiry.against(against).proof);
        self.policy.reruns && [drop, self.fixes.get(&case).copied()].contains(&Some(Proof::Proven))
    }
}

/// The least value that 95% of them don't exceed.
pub(super) fn p95(values: &mut [f32]) -> Option<f64> {
    let rank = (values.len() * 95).div_ceil(100).checked_sub(1)?;
    Some((*values.select_nth_unstable_by(rank, f32::total_cmp).1).into())
}

pub(super) fn percent(score: f64) -> String {
    format!("{:.1}%", score * 100.0)
}
