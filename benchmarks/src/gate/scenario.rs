//! One scenario, run many times through the real gate, and targets for its outcomes.

use std::{fmt, num::NonZeroU16};

use fastrand::Rng;
use forge_harness_gate::{
    Baselines, CaseInfo, Depth, Finding, Gate, Policy, Scores, Shard, Sharding, Side, SnapshotInfo,
    Verdict,
};

use super::agent::{ScoreModel, SimAgent, SimAgents};

/// What the candidate is compared with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Baseline {
    /// A live baseline.
    Live,
    /// A live baseline whose screening is cached from before the model got 10 points worse.
    StaleCache,
    /// A snapshot, recorded in full by the gate.
    Stored,
    /// A snapshot whose cases hold 1, 2, 3 and 10 trials in turn.
    Uneven,
    /// The snapshot that a run against a live baseline records with no further calls.
    Leftover,
    /// A live baseline and a full snapshot.
    Both,
}

/// How the candidate differs from the baseline.
#[derive(Clone, Debug, PartialEq)]
pub enum RateChange {
    /// Not at all.
    None,
    /// One case, picked at random among those that pass at `from` or more, falls to `to`.
    Falls {
        /// The least pass rate before.
        from: f64,
        /// The pass rate after.
        to: f64,
    },
    /// The suite's score moves this much: each case loses the same share of its passes or fails.
    Shifts(f64),
    /// The worst case is fixed, and the others shift this much.
    FixesOneAndShifts(f64),
    /// It has these pass rates.
    Becomes(Vec<f64>),
}

/// A suite, a baseline and a change.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// The baseline's pass rates.
    pub rates: Vec<f64>,
    /// How they turn into scores.
    pub scoring: ScoreModel,
    /// What the candidate is compared with.
    pub baseline: Baseline,
    /// How the candidate differs.
    pub change: RateChange,
    /// Cases that pass at this rate or more are marked `must_pass`.
    pub must_pass_from: f64,
    /// The gate's settings.
    pub policy: Policy,
    /// How many shards it is run in.
    pub shards: Option<NonZeroU16>,
}

/// The averages over many runs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Outcomes {
    /// The share of runs that rejected.
    pub rejected: f64,
    /// The share that promoted.
    pub promoted: f64,
    /// The mean calls a case, not counting the recording.
    pub calls: f64,
    /// The standard error of `calls`.
    pub calls_error: f64,
    /// The mean number of cases that were named as fixed.
    pub fixed: f64,
    /// The mean of the detectable drop that the runs reported.
    pub detectable_drop: f64,
}

impl Scenario {
    /// An unchanged agent with pass or fail scores, under the default policy.
    pub fn new(rates: &[f64], baseline: Baseline) -> Self {
        Self {
            rates: rates.to_vec(),
            scoring: ScoreModel::PassOrFail,
            baseline,
            change: RateChange::None,
            must_pass_from: f64::INFINITY,
            policy: Policy::default(),
            shards: None,
        }
    }

    /// Runs the gate `runs` times.
    pub fn simulate(&self, runs: usize, seed: u64) -> Outcomes {
        let rng = &mut Rng::with_seed(seed);
        let baseline = SimAgent::new(&self.rates, self.scoring);
        let cached = SimAgent::new(&shifted(&self.rates, 0.1), self.scoring);
        let cached = (self.baseline == Baseline::StaleCache).then_some(&cached);
        // Recording takes longer than a run, and large snapshots differ little, so reuse those.
        let runs_a_snapshot = (self.rates.len() / 50).clamp(1, 10);
        let (mut sum, mut squared_calls) = (Outcomes::default(), 0.0);
        let (mut cases, mut baselines) = Default::default();
        for run in 0..runs {
            if run % runs_a_snapshot == 0 {
                (cases, baselines) = self.prepare(&baseline, rng);
            }
            let candidate = SimAgent::new(&self.changed_rates(rng), self.scoring);
            let agents = SimAgents { baseline: &baseline, candidate: &candidate, cached };
            let (gate, calls) = self.run_once(&cases, &baselines, &agents, rng);
            let calls = calls as f64 / cases.len() as f64;
            let decision = gate.decision();
            assert_ne!(decision.verdict, Verdict::Invalid, "{:?}", decision.reasons);
            sum.rejected += f64::from(decision.verdict == Verdict::Reject);
            sum.promoted += f64::from(decision.verdict == Verdict::Promote);
            sum.detectable_drop += decision.difference.map_or(0.0, |d| d.detectable_drop);
            let fixed = decision.cases.iter().filter(|case| case.finding == Finding::Fixed);
            sum.fixed += fixed.count() as f64;
            sum.calls += calls;
            squared_calls += calls * calls;
        }
        let runs = runs as f64;
        let calls = sum.calls / runs;
        Outcomes {
            rejected: sum.rejected / runs,
            promoted: sum.promoted / runs,
            calls,
            calls_error: ((squared_calls / runs - calls * calls).max(0.0) / runs).sqrt(),
            fixed: sum.fixed / runs,
            detectable_drop: sum.detectable_drop / runs,
        }
    }

    /// One run: its finished gate, and how many calls it took.
    fn run_once(
        &self,
        cases: &[CaseInfo],
        baselines: &Baselines,
        agents: &SimAgents,
        rng: &mut Rng,
    ) -> (Gate, usize) {
        let gate = |cases, sharding| {
            Gate::new(cases, baselines.clone(), Policy { sharding, ..self.policy.clone() })
        };
        let mut whole = gate(cases.to_vec(), self.shards.map_or(Sharding::Off, Sharding::Merged));
        let Some(count) = self.shards else {
            let calls = agents.serve(&mut whole, rng);
            return (whole, calls);
        };
        let mut calls = 0;
        for shard in Shard::all(count) {
            let held: Vec<_> = (0..cases.len()).filter(|&at| shard.holds(&cases[at].id)).collect();
            let own = held.iter().map(|&at| cases[at].clone()).collect();
            let mut slice = gate(own, Sharding::Slice(shard));
            let merge = |id, scores: &Scores| whole.observe(id, scores.clone().into());
            calls += agents.serve_slice(&mut slice, rng, |case| held[case], merge);
        }
        (whole, calls)
    }

    /// The cases and baselines of a run, with a new snapshot if it has one.
    fn prepare(&self, agent: &SimAgent, rng: &mut Rng) -> (Vec<CaseInfo>, Baselines) {
        let mut cases: Vec<_> =
            (0..self.rates.len()).map(|n| CaseInfo::new(n.to_string())).collect();
        let live = Baselines::live("baseline");
        let agents = SimAgents { baseline: agent, candidate: agent, cached: None };
        let mut record = |baselines: &Baselines, record_trials, depth| {
            let policy = Policy { record_trials, ..Policy::default() };
            let mut gate = Gate::new(cases.clone(), baselines.clone(), policy);
            agents.serve(&mut gate, rng);
            gate.record(0..cases.len(), depth);
            agents.serve(&mut gate, rng);
            gate
        };
        let mut full = |trials| record(&Baselines::default(), trials, Depth::Full);
        let recordings = match self.baseline {
            Baseline::Live | Baseline::StaleCache => Vec::new(),
            Baseline::Stored | Baseline::Both => vec![full(10)],
            Baseline::Uneven => [1, 2, 3, 10].map(full).into(),
            Baseline::Leftover => vec![record(&live, 10, Depth::WhileSteady)],
        };
        for (index, case) in cases.iter_mut().enumerate() {
            case.must_pass = self.rates[index] >= self.must_pass_from;
            let recording = recordings.get(index % recordings.len().max(1));
            case.stored = recording.and_then(|gate| gate.stored(index, Side::Candidate));
        }
        let steady = recordings.iter().all(Gate::is_steady);
        let snapshot = Some(SnapshotInfo { steady, ..SnapshotInfo::default() });
        let baselines = match self.baseline {
            Baseline::Live | Baseline::StaleCache => live,
            Baseline::Both => Baselines { snapshot, ..live },
            _ => Baselines { snapshot, live: None },
        };
        (cases, baselines)
    }

    pub(super) fn changed_rates(&self, rng: &mut Rng) -> Vec<f64> {
        let mut rates = self.rates.clone();
        match self.change {
            RateChange::None => {}
            RateChange::Becomes(ref others) => rates.clone_from(others),
            RateChange::Falls { from, to } => {
                let solid: Vec<_> = (0..rates.len()).filter(|&case| rates[case] >= from).collect();
                if let Some(case) = rng.choice(solid) {
                    rates[case] = to;
                }
            }
            RateChange::Shifts(by) => rates = shifted(&rates, by),
            RateChange::FixesOneAndShifts(by) => {
                rates = shifted(&rates, by);
                if let Some(worst) = rates.iter_mut().min_by(|a, b| a.total_cmp(b)) {
                    *worst = 1.0;
                }
            }
        }
        rates
    }
}

/// Moves the mean by `by`: every case loses the same share of its passes, or of its fails.
pub fn shifted(rates: &[f64], by: f64) -> Vec<f64> {
    let mean = rates.iter().sum::<f64>() / rates.len() as f64;
    let shift = |rate: f64| if by < 0.0 { rate / mean } else { (1.0 - rate) / (1.0 - mean) };
    rates.iter().map(|&rate| (rate + by * shift(rate)).clamp(0.0, 1.0)).collect()
}

/// The standard errors by which a quick run may miss a target. With about 140 targets, most of
/// them met with room to spare, a sound gate then hardly ever fails by chance.
pub const QUICK_SLACK: f64 = 3.0;

/// A figure of [`Outcomes`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Figure {
    /// The share of runs that rejected.
    Rejected,
    /// The share that promoted.
    Promoted,
    /// The calls a case.
    Calls,
}

/// What a figure must be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FigureTarget {
    /// No more than this.
    AtMost(Figure, f64),
    /// No less than this.
    AtLeast(Figure, f64),
}

impl FigureTarget {
    /// Whether the outcomes of `runs` runs miss it by no more than `slack` standard errors.
    pub fn is_met(self, outcomes: &Outcomes, runs: usize, slack: f64) -> bool {
        let (Self::AtMost(figure, bound) | Self::AtLeast(figure, bound)) = self;
        let share_error = (bound * (1.0 - bound) / runs as f64).sqrt();
        let (value, error) = match figure {
            Figure::Rejected => (outcomes.rejected, share_error),
            Figure::Promoted => (outcomes.promoted, share_error),
            Figure::Calls => (outcomes.calls, outcomes.calls_error),
        };
        match self {
            Self::AtMost(..) => value <= bound + slack * error,
            Self::AtLeast(..) => value >= bound - slack * error,
        }
    }
}

impl fmt::Display for FigureTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, figure, bound) = match *self {
            Self::AtMost(figure, bound) => ('≤', figure, bound),
            Self::AtLeast(figure, bound) => ('≥', figure, bound),
        };
        match figure {
            Figure::Rejected => write!(f, "rejected {sign} {:.1}%", bound * 100.0),
            Figure::Promoted => write!(f, "promoted {sign} {:.1}%", bound * 100.0),
            Figure::Calls => write!(f, "calls {sign} {bound}"),
        }
    }
}
