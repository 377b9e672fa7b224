//! A seeded simulation of `forge-harness improve`, which drives the loop's own referee.

use std::collections::HashMap;

use anyhow::{Context, Result};
use fastrand::Rng;
use forge_harness_cli::improve::referee::{
    Bench, Earlier, Loss, Referee, Step, hold_out_a_share, share,
};
use forge_harness_gate::{Case, Measurement, Planned, Policy, Scores, TrialId};

use crate::gate::shifted;

const CASES: usize = 26;

/// What the one proposal that changes anything does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gain {
    /// There is no such proposal.
    None,
    /// The cases that it aims at always pass.
    FixesItsAims,
    /// As that, but the best held-out case never passes, and the worst always does.
    SwapsHeldOut,
    /// The score rises by this much, spread over the suite.
    Broad(f64),
}

/// How proposals are judged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// As the loop does.
    Loop,
    /// Each by a whole gate at the whole error rate, with no probe.
    GateEach,
}

/// Loops over suites of 26 cases.
#[derive(Clone, Copy, Debug)]
pub struct Scenario {
    /// How many proposals a loop gets. The one with the gain comes at a random place.
    pub proposals: usize,
    /// What that one does. The others change nothing.
    pub gain: Gain,
    /// How they are judged.
    pub method: Method,
    /// Whether the loop holds out its stable share, or sees all cases.
    pub holds_out: bool,
}

/// What many loops came to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outcomes {
    /// The share of loops that committed the gain.
    pub gained: f64,
    /// The share that committed a proposal that changes nothing.
    pub fooled: f64,
    /// The share that stopped because the scores seemed to have changed by themselves.
    pub stopped: f64,
    /// The mean agent calls a loop, but for the trials that go into snapshots.
    pub calls: f64,
}

struct Agent<'a> {
    /// The pass rates under the spec to beat, and under the one on trial.
    rates: [&'a [f64]; 2],
    rng: &'a mut Rng,
    calls: &'a mut usize,
    /// As in the loop, the checks of a recording reuse its trials.
    recorded: HashMap<TrialId, bool>,
}

impl<'a> Agent<'a> {
    fn new(rates: [&'a [f64]; 2], rng: &'a mut Rng, calls: &'a mut usize) -> Self {
        Self { rates, rng, calls, recorded: HashMap::new() }
    }

    fn passes(&mut self, step: Step, trial: TrialId) -> bool {
        let rate = self.rates[usize::from(step != Step::Control)][trial.case];
        let is_for_snapshot =
            step == Step::Record && trial.number < Policy::default().record_trials;
        let mut run = || {
            *self.calls += usize::from(!is_for_snapshot);
            self.rng.f64() < rate
        };
        if step == Step::Record { *self.recorded.entry(trial).or_insert_with(run) } else { run() }
    }
}

impl Bench for Agent<'_> {
    fn run(&mut self, step: Step, trials: &[Planned]) -> Result<Vec<Measurement>> {
        let passes = trials.iter().map(|trial| self.passes(step, trial.id));
        Ok(passes.map(|passed| Scores::pass_or_fail("check", passed).into()).collect())
    }
}

impl Scenario {
    /// Runs this many loops, each on its own suite drawn from the pass rates in `pool`.
    pub fn simulate(&self, pool: &[f64], loops: usize, seed: u64) -> Result<Outcomes> {
        let (rng, mut sum) = (&mut Rng::with_seed(seed), Outcomes::default());
        for _ in 0..loops {
            let rates = (0..CASES).map(|_| pool[rng.usize(..pool.len())]).collect();
            let one = self.run(rates, rng)?;
            sum.gained += one.gained / loops as f64;
            sum.fooled += one.fooled / loops as f64;
            sum.stopped += one.stopped / loops as f64;
            sum.calls += one.calls / loops as f64;
        }
        Ok(sum)
    }

    fn run(&self, mut rates: Vec<f64>, rng: &mut Rng) -> Result<Outcomes> {
        let mut cases: Vec<_> = rates.iter().map(|_| Case::new(rng.u64(..).to_string())).collect();
        if self.holds_out {
            hold_out_a_share(&mut cases);
        }
        let referee = Referee::new(cases, Policy::default());
        let (calls, mut gates, mut outcomes) = (&mut 0, 0, Outcomes::default());
        let start = referee.record(&mut Agent::new([&rates; 2], rng, calls), &referee.all())?;
        let start = start.context("simulated trials meet no error")?;
        let (mut current, place) = (start.clone(), rng.usize(..self.proposals));
        for turn in 0..self.proposals {
            let aims = referee.aims(&current, turn);
            let gain = if turn == place { self.gain } else { Gain::None };
            let mut proposed = rates.clone();
            match gain {
                Gain::None => {}
                Gain::FixesItsAims => aims.iter().for_each(|&case| proposed[case] = 1.0),
                Gain::SwapsHeldOut => {
                    let mut held_out = referee.held_out.clone();
                    held_out.sort_by(|&a, &b| rates[a].total_cmp(&rates[b]));
                    aims.iter().chain(held_out.first()).for_each(|&case| proposed[case] = 1.0);
                    held_out.last().into_iter().for_each(|&case| proposed[case] = 0.0);
                }
                Gain::Broad(by) => proposed = shifted(&rates, by),
            }
            let agent = &mut Agent::new([&rates, &proposed], rng, calls);
            let share = match self.method {
                Method::GateEach => 1.0,
                Method::Loop if referee.probe(agent, &current, &aims)?.is_err() => continue,
                Method::Loop => share(gates),
            };
            gates += 1;
            if referee.gate(agent, &current, share)?.is_err() {
                continue;
            }
            if self.method == Method::Loop
                && referee.control(agent, &current, &aims)? == Err(Loss::Drift)
            {
                outcomes.stopped = 1.0;
                break;
            }
            let earlier = Earlier { current: &current, start: &start, snapshot: None };
            if let Ok(confirmed) = referee.confirm(agent, earlier)? {
                (current, rates) = (confirmed.recording, proposed);
                *if gain == Gain::None { &mut outcomes.fooled } else { &mut outcomes.gained } = 1.0;
            }
        }
        Ok(Outcomes { calls: *calls as f64, ..outcomes })
    }
}
