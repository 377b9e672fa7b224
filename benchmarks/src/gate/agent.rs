//! Simulated agents.

use std::{collections::VecDeque, fs, io, ops::Range, path::Path};

use fastrand::Rng;
use forge_harness_core::Digest;
use forge_harness_gate::{
    CheckId, CheckScore, Gate, Measurement, Planned, Purpose, Scores, Side, TrialId,
};

/// Bands of pass rates, and the share of real agents' cases in each: the systems that score 50–88%
/// in the repeated runs of antoinezambelli/forge (Antoine Zambelli, MIT).
const BANDS: [(f64, f64, f64); 6] = [
    (0.0, 0.0, 0.112),
    (0.01, 0.2, 0.086),
    (0.21, 0.5, 0.081),
    (0.51, 0.8, 0.096),
    (0.81, 0.99, 0.194),
    (1.0, 1.0, 0.430),
];

/// The pass rates of a typical suite of this many cases, evenly spaced within each band.
pub fn typical_rates(cases: usize) -> Vec<f64> {
    let rate_at = |mut quantile: f64| {
        for (low, high, share) in BANDS {
            if quantile < share {
                return low + (high - low) * quantile / share;
            }
            quantile -= share;
        }
        1.0
    };
    (0..cases).map(|case| rate_at((case as f64 + 0.5) / cases as f64)).collect()
}

/// The pass rates in a file that holds a JSON array, or without one those of 200 typical cases.
pub fn reference_rates(file: Option<&Path>) -> io::Result<Vec<f64>> {
    let Some(file) = file else { return Ok(typical_rates(200)) };
    let read = || {
        let rates: Vec<f64> = serde_json::from_slice(&fs::read(file)?)?;
        if rates.len() < 2 || rates.iter().any(|rate| !(0.0..=1.0).contains(rate)) {
            return Err(io::Error::other("expected two pass rates or more, each from 0 to 1"));
        }
        Ok(rates)
    };
    read().map_err(|error| io::Error::other(format!("{}: {error}", file.display())))
}

/// How a case's pass rate turns into scores.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ScoreModel {
    /// One check that scores 1 or 0.
    PassOrFail,
    /// One check that scores from 0.7 to 1 when it passes, and up to 0.6 when it fails.
    Graded,
    /// Three independent checks, which all pass at the case's rate.
    ThreeChecks,
}

/// An agent that passes each case at some rate.
#[derive(Clone, Debug)]
pub(super) struct SimAgent {
    /// How often each check of a case passes.
    rates: Vec<f64>,
    scoring: ScoreModel,
    checks: Vec<CheckId>,
}

impl SimAgent {
    pub fn new(rates: &[f64], scoring: ScoreModel) -> Self {
        let (count, rates) = match scoring {
            ScoreModel::ThreeChecks => (3, rates.iter().map(|rate| rate.cbrt()).collect()),
            _ => (1, rates.to_vec()),
        };
        let checks = (1..=count).map(|ordinal| CheckId { name: "check".into(), ordinal }).collect();
        Self { rates, scoring, checks }
    }

    fn trial(&self, case: usize, rng: &mut Rng) -> Scores {
        self.trial_at(self.rates[case], rng)
    }

    fn trial_at(&self, rate: f64, rng: &mut Rng) -> Scores {
        let mut answer = 0;
        let checks = self.checks.iter().map(|id| {
            let passed = rng.f64() < rate;
            answer = answer * 2 + u8::from(passed);
            let score = match self.scoring {
                ScoreModel::Graded if passed => 0.7 + 0.3 * rng.f64(),
                ScoreModel::Graded => 0.6 * rng.f64(),
                _ => passed.into(),
            };
            CheckScore { id: id.clone(), weight: 1.0, critical: false, score, passed }
        });
        let checks = checks.collect();
        Scores { checks, answers: Digest::of(answer.to_le_bytes()), ..Scores::default() }
    }
}

/// How many trials run at once.
const IN_FLIGHT: usize = 64;

/// What serving a gate took.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Served {
    pub calls: usize,
    /// How long it took, if every trial takes the time of one reply.
    pub replies: usize,
    pub ran_baseline: bool,
}

/// The agents of one run.
pub(super) struct SimAgents<'a> {
    pub baseline: &'a SimAgent,
    pub candidate: &'a SimAgent,
    /// The agent whose trials a cache serves as the baseline's screening.
    pub cached: Option<&'a SimAgent>,
    /// For each case, whether the candidate's requests differ from the recording's. Empty without one.
    pub reached: &'a [bool],
    /// Whether the base does not replay the recording either.
    pub base_differs: bool,
    /// The share of its answers that the provider gets wrong today.
    pub wrong: f64,
    /// The calls of the run that it gets all wrong.
    pub bad_spell: Range<usize>,
}

impl<'a> SimAgents<'a> {
    /// Two agents on a provider that is as it always was.
    pub fn new(baseline: &'a SimAgent, candidate: &'a SimAgent) -> Self {
        let (cached, reached, base_differs, wrong, bad_spell) = Default::default();
        Self { baseline, candidate, cached, reached, base_differs, wrong, bad_spell }
    }

    /// The result of a trial of `case` that is the run's call number `call`, unless it is replayed.
    fn answer(&self, trial: Planned, case: usize, call: usize, rng: &mut Rng) -> Measurement {
        let (side, is_replay) = (trial.id.side, trial.purpose == Purpose::Replay);
        let differs = || self.reached[case] && (side == Side::Candidate || self.base_differs);
        let agent = if side == Side::Baseline { self.baseline } else { self.candidate };
        let scores = match self
            .cached
            .filter(|_| (side, trial.purpose) == (Side::Baseline, Purpose::Screen))
        {
            Some(cached) => Scores { cached: true, ..cached.trial(case, rng) },
            None if is_replay && !differs() => {
                Scores { cached: true, as_recorded: true, ..self.baseline.trial(case, rng) }
            }
            None if !trial.may_call() => return Measurement::Error,
            None if self.bad_spell.contains(&call)
                || (self.wrong > 0.0 && rng.f64() < self.wrong) =>
            {
                agent.trial_at(0.0, rng)
            }
            None => agent.trial(case, rng),
        };
        scores.into()
    }
}

impl SimAgents<'_> {
    /// Runs all that the gate plans.
    pub fn serve(&self, gate: &mut Gate, rng: &mut Rng) -> Served {
        self.serve_slice(gate, rng, |case| case, |_, _| {})
    }

    /// The same for one shard's gate. `position` maps its cases to the suite's, and `journal` is
    /// called with each trial.
    pub fn serve_slice(
        &self,
        gate: &mut Gate,
        rng: &mut Rng,
        position: impl Fn(usize) -> usize,
        mut journal: impl FnMut(TrialId, &Measurement),
    ) -> Served {
        let (mut served, mut waiting) = (Served::default(), VecDeque::new());
        while !gate.is_finished() {
            waiting.extend(gate.plan());
            served.replies += 1;
            for trial in waiting.drain(..IN_FLIGHT.min(waiting.len())) {
                let case = position(trial.id.case);
                let result = self.answer(trial, case, served.calls, rng);
                let is_live = matches!(&result, Measurement::Scored(scores) if !scores.cached);
                served.calls += usize::from(is_live);
                served.ran_baseline |= trial.id.side == Side::Baseline;
                journal(TrialId { case, ..trial.id }, &result);
                gate.observe(trial.id, result);
            }
        }
        served
    }
}
