//! A seeded simulation of `forge-harness improve`, with the real [`ProposalGate`].

use std::collections::HashMap;

use fastrand::Rng;
use forge_harness_gate::{
    CaseInfo, Measurement, Planned, Policy, Scores, Side, TrialId,
    proposal::{
        Discard, EarlierScores, ProposalGate, ProposalStep, TrialSource, error_share,
        hold_out_a_share,
    },
};

use crate::gate::shifted;

const CASES: usize = 26;

/// What the one proposal that changes anything does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gain {
    /// There is no such proposal.
    None,
    /// The cases that it aims at always pass.
    FixesItsAims,
    /// It fixes its aims and the worst held-out case, and breaks the best held-out case.
    SwapsHeldOut,
    /// It fixes its aims, and halves the best visible case.
    HalvesACase,
    /// The score rises by this much, spread over the suite.
    Broad(f64),
}

/// How proposals are tested.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// As the loop does.
    Loop,
    /// Each by a whole gate at the whole error rate, with no probe.
    GateEach,
}

/// Loops over suites of 26 cases.
#[derive(Clone, Copy, Debug)]
pub struct LoopScenario {
    /// How many proposals a loop gets. The one with the gain comes at a random turn.
    pub proposals: usize,
    /// What that proposal does. The others change nothing.
    pub gain: Gain,
    /// How the proposals are tested.
    pub method: Method,
    /// Whether the loop holds out a fifth of the cases, or sees them all.
    pub holds_out: bool,
}

/// The averages over many loops.
#[derive(Clone, Copy, Debug, Default)]
pub struct LoopOutcomes {
    /// The share of loops that committed the gain.
    pub gained: f64,
    /// The share that committed a proposal that changes nothing.
    pub fooled: f64,
    /// The share that stopped because the scores seemed to have changed by themselves.
    pub stopped: f64,
    /// The mean agent calls a loop, leaving out the trials that go into snapshots.
    pub calls: f64,
}

struct SimulatedTrials<'a> {
    /// The pass rates under the current spec, and under the proposed one.
    rates: [&'a [f64]; 2],
    rng: &'a mut Rng,
    calls: &'a mut usize,
    /// As in the loop, the checks of a recording reuse its trials.
    recorded: HashMap<TrialId, bool>,
}

impl<'a> SimulatedTrials<'a> {
    fn new(rates: [&'a [f64]; 2], rng: &'a mut Rng, calls: &'a mut usize) -> Self {
        Self { rates, rng, calls, recorded: HashMap::new() }
    }

    fn passes(&mut self, step: ProposalStep, trial: TrialId) -> bool {
        let is_proposed = step != ProposalStep::Control && trial.side == Side::Candidate;
        let rate = self.rates[usize::from(is_proposed)][trial.case];
        let is_for_snapshot = step == ProposalStep::Record
            && is_proposed
            && trial.number < Policy::default().record_trials;
        let mut run = || {
            *self.calls += usize::from(!is_for_snapshot);
            self.rng.f64() < rate
        };
        if step == ProposalStep::Record {
            *self.recorded.entry(trial).or_insert_with(run)
        } else {
            run()
        }
    }
}

impl TrialSource for SimulatedTrials<'_> {
    type Error = Discard;

    fn run(&mut self, step: ProposalStep, trials: &[Planned]) -> Result<Vec<Measurement>, Discard> {
        let passes = trials.iter().map(|trial| self.passes(step, trial.id));
        Ok(passes.map(|passed| Scores::pass_or_fail("check", passed).into()).collect())
    }
}

impl LoopScenario {
    /// Runs this many loops, each on its own suite drawn from the pass rates in `pool`.
    pub fn simulate(&self, pool: &[f64], loops: usize, seed: u64) -> LoopOutcomes {
        let (rng, mut sum) = (&mut Rng::with_seed(seed), LoopOutcomes::default());
        for _ in 0..loops {
            let rates = (0..CASES).map(|_| pool[rng.usize(..pool.len())]).collect();
            let one = self.run(rates, rng);
            sum.gained += one.gained / loops as f64;
            sum.fooled += one.fooled / loops as f64;
            sum.stopped += one.stopped / loops as f64;
            sum.calls += one.calls / loops as f64;
        }
        sum
    }

    fn run(&self, mut rates: Vec<f64>, rng: &mut Rng) -> LoopOutcomes {
        let mut cases: Vec<_> =
            rates.iter().map(|_| CaseInfo::new(rng.u64(..).to_string())).collect();
        if self.holds_out {
            hold_out_a_share(&mut cases);
        }
        let gate = ProposalGate::new(cases, Policy::default());
        let (calls, mut gates, mut outcomes) = (&mut 0, 0, LoopOutcomes::default());
        let start = gate.record(&mut SimulatedTrials::new([&rates; 2], rng, calls), &gate.all());
        let start = start.ok().flatten().expect("simulated trials meet no error");
        let (mut current, place) = (start.clone(), rng.usize(..self.proposals));
        for turn in 0..self.proposals {
            let aims = gate.aims(&current, turn);
            let gain = if turn == place { self.gain } else { Gain::None };
            let mut proposed = rates.clone();
            match gain {
                Gain::None => {}
                Gain::FixesItsAims => aims.iter().for_each(|&case| proposed[case] = 1.0),
                Gain::SwapsHeldOut => {
                    let mut held_out = gate.held_out.clone();
                    held_out.sort_by(|&a, &b| rates[a].total_cmp(&rates[b]));
                    aims.iter().chain(held_out.first()).for_each(|&case| proposed[case] = 1.0);
                    held_out.last().into_iter().for_each(|&case| proposed[case] = 0.0);
                }
                Gain::HalvesACase => {
                    aims.iter().for_each(|&case| proposed[case] = 1.0);
                    let best = gate.visible.iter().max_by(|&&a, &&b| rates[a].total_cmp(&rates[b]));
                    best.into_iter().for_each(|&case| proposed[case] /= 2.0);
                }
                Gain::Broad(by) => proposed = shifted(&rates, by),
            }
            let trials = &mut SimulatedTrials::new([&rates, &proposed], rng, calls);
            let share = match self.method {
                Method::GateEach => 1.0,
                Method::Loop if gate.probe(trials, &current, &aims).is_err() => continue,
                Method::Loop => error_share(gates),
            };
            gates += 1;
            if gate.gate(trials, &current, share).is_err() {
                continue;
            }
            if self.method == Method::Loop
                && gate.control(trials, &current, &aims) == Err(Discard::Drift)
            {
                outcomes.stopped = 1.0;
                break;
            }
            let earlier = EarlierScores { current: &current, start: &start, snapshot: None };
            if let Ok(confirmed) = gate.confirm(trials, earlier) {
                (current, rates) = (confirmed.scores, proposed);
                *if gain == Gain::None { &mut outcomes.fooled } else { &mut outcomes.gained } = 1.0;
            }
        }
        LoopOutcomes { calls: *calls as f64, ..outcomes }
    }
}
