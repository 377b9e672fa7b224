//! One scenario, run many times through the real gate.

use std::num::NonZeroU16;

use fastrand::Rng;
use forge_harness_gate::{
    BaseInfo, Baselines, CaseInfo, Depth, Effort, Finding, Gate, Measurement, Policy, Shard,
    Sharding, Side, SnapshotInfo, Verdict,
};

use super::agent::{ScoreModel, Served, SimAgent, SimAgents};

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
    /// The base and a full snapshot.
    Base,
    /// The same where the base is the candidate in disguise, so that the change is on both sides.
    DisguisedBase,
    /// The base and a snapshot, and the run records every case again.
    Rerecording,
    /// The base with no snapshot.
    BaseAlone,
}

/// How the candidate differs from the baseline.
#[derive(Clone, Debug, PartialEq)]
pub enum RateChange {
    /// Not at all.
    None,
    /// Cases that are picked at random among those that pass at `from` or more fall to `to`.
    Falls {
        /// How many.
        cases: usize,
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

impl RateChange {
    /// One case that always passes falls to this rate.
    pub fn one_falls_to(to: f64) -> Self {
        Self::Falls { cases: 1, from: 1.0, to }
    }
}

/// How the provider does on the day of the run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Provider {
    /// As it did when the snapshot was recorded.
    Same,
    /// It gets this share of its answers wrong.
    Worse(f64),
    /// It gets the run's first so many calls wrong.
    BadStart(usize),
    /// It gets so many calls in a row wrong, from any point of the first three rounds.
    BadSpell(usize),
}

/// How many trials of each case a simulated recording holds.
const RECORDED_TRIALS: u32 = 6;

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
    /// If there is a recording of the base, the share of the cases that the change reaches besides
    /// those whose pass rates it moves.
    pub reach: Option<f64>,
    /// How the provider does.
    pub provider: Provider,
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
    /// The mean time to a verdict with 64 trials in flight, in replies.
    pub replies: f64,
    /// The share of runs in which the live baseline ran.
    pub ran_baseline: f64,
    /// The share of recordings that changed a line.
    pub changed_a_line: f64,
    /// The mean number of cases that were named as fixed.
    pub fixed: f64,
    /// The mean of the detectable drop that the runs reported.
    pub detectable_drop: f64,
    /// The mean chance that they gave for catching a case that falls to half.
    pub halved_case_caught: f64,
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
            reach: None,
            provider: Provider::Same,
        }
    }

    /// The same at another effort.
    pub fn at(self, effort: Effort) -> Self {
        Self { policy: Policy { effort, ..self.policy }, ..self }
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
            let rates = self.changed_rates(rng);
            let candidate = SimAgent::new(&rates, self.scoring);
            let reached = self.reached(&rates);
            let base_differs = self.baseline == Baseline::DisguisedBase;
            let live = if base_differs { &candidate } else { &baseline };
            let mut agents = SimAgents {
                cached,
                reached: &reached,
                base_differs,
                ..SimAgents::new(live, &candidate)
            };
            match self.provider {
                Provider::Same => {}
                Provider::Worse(share) => agents.wrong = share,
                Provider::BadStart(calls) => agents.bad_spell = 0..calls,
                Provider::BadSpell(calls) => {
                    let start = rng.usize(..3 * cases.len());
                    agents.bad_spell = start..start + calls;
                }
            }
            let (mut gate, served) = self.run_once(&cases, &baselines, &agents, rng);
            if self.baseline == Baseline::Rerecording && gate.decision().verdict.passes() {
                gate.record(0..cases.len(), Depth::Full);
                agents.serve(&mut gate, rng);
                sum.changed_a_line += f64::from(!gate.lines_to_replace().is_empty());
            }
            let calls = served.calls as f64 / cases.len() as f64;
            sum.replies += served.replies as f64;
            sum.ran_baseline += f64::from(served.ran_baseline);
            let decision = gate.decision();
            assert_ne!(decision.verdict, Verdict::Invalid, "{:?}", decision.reasons);
            sum.rejected += f64::from(decision.verdict == Verdict::Reject);
            sum.promoted += f64::from(decision.verdict == Verdict::Promote);
            sum.detectable_drop += decision.difference.map_or(0.0, |d| d.detectable_drop);
            let halved = decision.difference.and_then(|it| it.halved_case_caught);
            sum.halved_case_caught += halved.unwrap_or(0.0);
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
            replies: sum.replies / runs,
            ran_baseline: sum.ran_baseline / runs,
            changed_a_line: sum.changed_a_line / runs,
            halved_case_caught: sum.halved_case_caught / runs,
            fixed: sum.fixed / runs,
            detectable_drop: sum.detectable_drop / runs,
        }
    }

    /// One run: its finished gate, and what that took.
    fn run_once(
        &self,
        cases: &[CaseInfo],
        baselines: &Baselines,
        agents: &SimAgents,
        rng: &mut Rng,
    ) -> (Gate, Served) {
        let gate = |cases, sharding| {
            Gate::new(cases, baselines.clone(), Policy { sharding, ..self.policy.clone() })
        };
        let mut whole = gate(cases.to_vec(), self.shards.map_or(Sharding::Off, Sharding::Merged));
        let Some(count) = self.shards else {
            let served = agents.serve(&mut whole, rng);
            return (whole, served);
        };
        let mut all = Served::default();
        for shard in Shard::all(count) {
            let held: Vec<_> = (0..cases.len()).filter(|&at| shard.holds(&cases[at].id)).collect();
            let own = held.iter().map(|&at| cases[at].clone()).collect();
            let mut slice = gate(own, Sharding::Slice(shard));
            let merge = |id, result: &Measurement| whole.observe(id, result.clone());
            let own = agents.serve_slice(&mut slice, rng, |case| held[case], merge);
            all.calls += own.calls;
            all.replies = all.replies.max(own.replies);
            all.ran_baseline |= own.ran_baseline;
        }
        (whole, all)
    }

    /// The cases and baselines of a run, with a new snapshot if it has one.
    fn prepare(&self, agent: &SimAgent, rng: &mut Rng) -> (Vec<CaseInfo>, Baselines) {
        let mut cases: Vec<_> =
            (0..self.rates.len()).map(|n| CaseInfo::new(n.to_string())).collect();
        let live = Baselines::live("baseline");
        let agents = SimAgents::new(agent, agent);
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
            Baseline::Live | Baseline::StaleCache | Baseline::BaseAlone => Vec::new(),
            Baseline::Uneven => [1, 2, 3, 10].map(full).into(),
            Baseline::Leftover => vec![record(&live, 10, Depth::WhileSteady)],
            _ => vec![full(10)],
        };
        for (index, case) in cases.iter_mut().enumerate() {
            case.replays = self.reach.map_or(0, |_| RECORDED_TRIALS);
            case.recorded_by_base = true;
            case.must_pass = self.rates[index] >= self.must_pass_from;
            let recording = recordings.get(index % recordings.len().max(1));
            case.stored = recording.and_then(|gate| gate.stored(index, Side::Candidate));
        }
        let steady = recordings.iter().all(Gate::is_steady);
        let snapshot = Some(SnapshotInfo { steady, ..SnapshotInfo::default() });
        let baselines = match self.baseline {
            Baseline::Live | Baseline::StaleCache => live,
            Baseline::Both => Baselines { snapshot, ..live },
            Baseline::BaseAlone => Baselines::with_base(BaseInfo::default(), None),
            Baseline::Base | Baseline::DisguisedBase | Baseline::Rerecording => {
                Baselines::with_base(BaseInfo::default(), snapshot)
            }
            Baseline::Stored | Baseline::Uneven | Baseline::Leftover => {
                Baselines { snapshot, ..Baselines::default() }
            }
        };
        (cases, baselines)
    }

    /// For each case, whether a change to these rates reaches it. Those that it reaches without
    /// moving them are spread evenly over the suite.
    fn reached(&self, rates: &[f64]) -> Vec<bool> {
        let Some(share) = self.reach else { return Vec::new() };
        let is_picked = |case: f64| ((case + 1.0) * share).floor() > (case * share).floor();
        (0..rates.len())
            .map(|case| is_picked(case as f64) || rates[case] != self.rates[case])
            .collect()
    }

    pub(super) fn changed_rates(&self, rng: &mut Rng) -> Vec<f64> {
        let mut rates = self.rates.clone();
        match self.change {
            RateChange::None => {}
            RateChange::Becomes(ref others) => rates.clone_from(others),
            RateChange::Falls { cases, from, to } => {
                let solid = (0..rates.len()).filter(|&case| rates[case] >= from);
                rng.choose_multiple(solid, cases).into_iter().for_each(|case| rates[case] = to);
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
