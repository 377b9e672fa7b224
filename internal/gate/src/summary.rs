//! Scores, latency and cost, over the suite and over groups of its cases.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    Side, Tally,
    experiment::{CaseData, Experiment},
    stats::{p95, weighted_mean},
};

/// One side's results on some cases. Only whole rounds count, so reruns give no case more weight.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// The weighted mean of the cases' scores. `None` where too little was measured to tell.
    pub score: Option<f64>,
    /// How many cases were measured.
    pub cases: usize,
    /// How many of them passed most of their trials.
    pub passed: usize,
    /// How many trials were scored, in whole rounds or not.
    pub trials: usize,
    /// In seconds. A snapshot has none.
    pub p95_latency: Option<f64>,
    /// The mean cost a case, in dollars, over the trials that reported one.
    pub cost: Option<f64>,
    /// `None` unless every case has several trials.
    pub repeats: Option<Repeats>,
}

/// How the cases do over `k` trials each.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repeats {
    /// The fewest trials that any case has.
    pub k: u32,
    /// pass@k: the chance that a case passes at least one of `k` trials.
    pub pass_at_k: f64,
    /// pass^k: the chance that it passes all of them.
    pub pass_all_k: f64,
}

/// Both sides' results on the same cases.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GroupSummary {
    /// The live baseline's or, without one, the snapshot's.
    pub baseline: Option<Summary>,
    /// The candidate's.
    pub candidate: Summary,
}

/// One case's part in a summary.
struct CaseMean {
    weight: f64,
    score: f64,
    passed: u32,
    trials: u32,
}

impl Repeats {
    fn of(cases: &[CaseMean]) -> Option<Self> {
        let k = cases.iter().map(|case| case.trials).min().filter(|&k| k > 1)?;
        // The chance that `k` trials, drawn without replacement, all come from `some` of them.
        let all_from = |some: u32, trials: u32| -> f64 {
            (0..k).map(|i| f64::from(some.saturating_sub(i)) / f64::from(trials - i)).product()
        };
        let mean =
            |of: &dyn Fn(&CaseMean) -> f64| cases.iter().map(of).sum::<f64>() / cases.len() as f64;
        let pass_at_k = mean(&|case| 1.0 - all_from(case.trials - case.passed, case.trials));
        Some(Self { k, pass_at_k, pass_all_k: mean(&|case| all_from(case.passed, case.trials)) })
    }
}

pub(crate) struct Summarizer<'a> {
    pub experiment: &'a Experiment,
    /// Whether enough was measured for a score to mean anything.
    pub has_scores: bool,
    /// Whether the baseline to summarize is the live one.
    pub is_live: bool,
}

impl<'a> Summarizer<'a> {
    pub fn by_tag(&self) -> BTreeMap<Arc<str>, GroupSummary> {
        let mut tagged: BTreeMap<&Arc<str>, Vec<usize>> = BTreeMap::new();
        for (index, case) in self.experiment.infos().iter().enumerate() {
            case.tags.iter().for_each(|tag| tagged.entry(tag).or_default().push(index));
        }
        let group = |(tag, mut cases): (&Arc<str>, Vec<usize>)| {
            cases.dedup();
            (tag.clone(), self.group(cases.iter().map(|&index| self.experiment.case(index))))
        };
        tagged.into_iter().map(group).collect()
    }

    pub fn held_out(&self) -> Option<GroupSummary> {
        let cases = self.experiment.cases().filter(|case| case.info.held_out);
        cases.clone().next().map(|_| self.group(cases))
    }

    pub fn group(&self, cases: impl Iterator<Item = CaseData<'a>> + Clone) -> GroupSummary {
        let baseline = match self.is_live {
            true => Some(self.side(cases.clone(), Side::Baseline)),
            false => self.snapshot(cases.clone()),
        };
        GroupSummary { baseline, candidate: self.side(cases, Side::Candidate) }
    }

    pub fn snapshot(&self, cases: impl Iterator<Item = CaseData<'a>>) -> Option<Summary> {
        self.experiment.design.baselines.snapshot?;
        let mean = |case: CaseData| {
            let Tally { mean, passed, trials, .. } =
                case.stored().filter(|_| case.is_measured())?.total;
            Some(CaseMean { weight: case.info.weight, score: mean, passed, trials })
        };
        let means: Vec<_> = cases.filter_map(mean).collect();
        let trials = means.iter().map(|case| case.trials as usize).sum();
        Some(Summary { trials, ..self.of_means(&means) })
    }

    fn side(&self, cases: impl Iterator<Item = CaseData<'a>>, side: Side) -> Summary {
        let (mut trials, mut means) = (0, Vec::new());
        let (mut seconds, mut dollars) = (Vec::new(), Vec::new());
        for case in cases {
            trials += case.counts(side).trials as usize;
            let (sample, mut sum, mut passed) = (case.fresh(side), 0.0, 0);
            if !case.is_measured() || sample.is_empty() {
                continue;
            }
            for trial in sample.iter() {
                sum += trial.score;
                passed += u32::from(trial.passed);
                seconds.push(trial.seconds);
                if let Some(cost) = trial.cost {
                    dollars.push((1.0, cost.into()));
                }
            }
            let (weight, trials) = (case.info.weight, sample.len() as u32);
            means.push(CaseMean { weight, score: sum / f64::from(trials), passed, trials });
        }
        let (p95_latency, cost) = (p95(&mut seconds), weighted_mean(dollars));
        Summary { trials, p95_latency, cost, ..self.of_means(&means) }
    }

    fn of_means(&self, cases: &[CaseMean]) -> Summary {
        let score = weighted_mean(cases.iter().map(|case| (case.weight, case.score)));
        Summary {
            score: score.filter(|_| self.has_scores),
            cases: cases.len(),
            passed: cases.iter().filter(|case| case.passed * 2 > case.trials).count(),
            repeats: Repeats::of(cases),
            ..Summary::default()
        }
    }
}
