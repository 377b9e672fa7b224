//! Every decision of the loop that rests on scores. It is pure: trials come from a [`Bench`], which
//! is a test binary in the command and a random number generator in the simulation.

mod confirm;
mod loss;

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use forge_harness::plan;
use forge_harness_core::Digest;
use forge_harness_gate::{
    Baselines, Case, Decision, Depth, Finding, Gate, Measurement, Planned, Policy, Purpose, Reason,
    Side, Snapshot, Stored, TrialId, Verdict,
};
use forge_harness_store::snapshot;

pub use confirm::{Confirmed, Earlier};
pub use loss::Loss;

/// How many failures a proposal aims at.
pub(crate) const AIMS: usize = 3;
/// After each round of a probe, the z below which it gives up and the z that shows promise.
const PROBE: [(f64, f64); 3] = [(0.9, 3.5), (1.9, 3.0), (2.8, 2.8)];
const TOLERANCE: f64 = 1e-4;

/// What trials are run for. Those of one step are never evidence in another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// A first try on the failures that a proposal aims at.
    Probe,
    /// The full gate.
    Gate,
    /// The spec to beat on a proposal's aims, where it should still fail.
    Control,
    /// The scores that later proposals are held against, and the checks of them.
    Record,
}

/// Runs trials: the candidate's with the spec on trial, and the baseline's and those of
/// [`Step::Control`] with the one to beat.
pub trait Bench {
    /// One measurement for each trial, in their order. Cases are positions in the whole suite.
    fn run(&mut self, step: Step, trials: &[Planned]) -> Result<Vec<Measurement>>;
}

/// A spec's scores, from trials that played no part in choosing it.
#[derive(Clone, Debug, PartialEq)]
pub struct Recording {
    stored: HashMap<usize, Stored>,
    steady: bool,
    /// The cases with a critical failure.
    critical: HashSet<usize>,
}

/// A suite's cases and policy, as the loop applies them.
#[derive(Debug)]
pub struct Referee {
    cases: Vec<Case>,
    policy: Policy,
    /// The positions of the cases that the proposer may see and that decide on a proposal.
    pub visible: Vec<usize>,
    /// The positions of the others.
    pub held_out: Vec<usize>,
}

/// Holds out about one case in five, unless some are marked. It goes by a digest of the id, so
/// that adding a case moves no other.
pub fn hold_out_a_share(cases: &mut [Case]) {
    if cases.iter().any(|case| case.held_out) {
        return;
    }
    let rank = |case: &Case| Digest::of(&*case.id).to_string();
    let most = cases.len() / 2;
    let mut ranked: Vec<_> =
        cases.iter_mut().filter(|case| !case.critical && !case.must_pass).collect();
    ranked.sort_by_cached_key(|case| rank(case));
    let share = ranked.partition_point(|case| rank(case).as_str() < "333333333333");
    ranked.into_iter().take(share.max(1).min(most)).for_each(|case| case.held_out = true);
}

/// The share of the error rate for a loop's next gate: 1/3, 1/6, 1/10 and so on, which add up to 1.
pub fn share(earlier_gates: usize) -> f64 {
    2.0 / ((earlier_gates + 2) * (earlier_gates + 3)) as f64
}

impl Referee {
    /// The referee of these cases.
    pub fn new(cases: Vec<Case>, mut policy: Policy) -> Self {
        let (held_out, visible): (Vec<_>, Vec<_>) =
            (0..cases.len()).partition(|&case| cases[case].held_out);
        // Those trade-offs were accepted against another baseline.
        policy.accepts.clear();
        Self { cases, policy, visible, held_out }
    }

    /// Whether the policy trades quality for latency or cost.
    pub fn trades(&self) -> bool {
        trades(&self.policy)
    }

    /// The positions of all cases.
    pub fn all(&self) -> Vec<usize> {
        (0..self.cases.len()).collect()
    }

    /// Records these cases. `None` if one could not be measured.
    pub fn record(&self, bench: &mut impl Bench, among: &[usize]) -> Result<Option<Recording>> {
        let cases = among.iter().map(|&case| self.cases[case].clone()).collect();
        let mut gate = plan::recorder(cases, &self.policy);
        drive(&mut gate, among, bench, Step::Record)?;
        gate.record(0..among.len(), Depth::Full);
        drive(&mut gate, among, bench, Step::Record)?;
        let stored = among.iter().enumerate().map(|(position, &case)| {
            gate.stored(position, Side::Candidate).map(|stored| (case, stored))
        });
        let results = among.iter().zip(gate.decision().cases);
        let critical = results.filter(|(_, it)| matches!(it.finding, Finding::CriticalFailure(_)));
        let critical = critical.map(|(&case, _)| case).collect();
        let stored: Option<_> = stored.collect();
        Ok(stored.map(|stored| Recording { stored, steady: gate.is_steady(), critical }))
    }

    /// A snapshot's scores of the cases that it has.
    pub fn recorded_in(&self, snapshot: &snapshot::Snapshot) -> Recording {
        let stored = |(case, it): (_, &Case)| Some((case, snapshot.cases.get(&it.id)?.stored()));
        let stored = self.cases.iter().enumerate().filter_map(stored).collect();
        Recording { stored, steady: snapshot.steady, critical: HashSet::new() }
    }

    /// Whether the spec that `bench` runs is worse than the suite's snapshot. It judges the trials
    /// of that spec's recording, so a bench that has those at hand runs few more.
    pub fn is_below(&self, bench: &mut impl Bench, snapshot: &Recording) -> Result<bool> {
        let policy = Policy { error_rate: self.policy.error_rate, ..Policy::default() };
        let decision = self.judge(bench, Step::Record, &self.all(), snapshot, policy)?;
        let fell = |reason: &Reason| {
            matches!(reason, Reason::Regressions { .. } | Reason::LowerScore { .. })
        };
        Ok(decision.reasons.iter().any(fell))
    }

    /// The weighted score of these recorded cases, if there are any.
    pub fn score(&self, recording: &Recording, among: &[usize]) -> Option<f64> {
        let sum = |of: &dyn Fn(usize) -> f64| -> f64 {
            among.iter().map(|&case| self.cases[case].weight * of(case)).sum()
        };
        (!among.is_empty()).then(|| sum(&|case| recording.mean(case)) / sum(&|_| 1.0))
    }

    /// The visible failures to aim at. It goes round the worst ones as `turn` grows, and keeps to
    /// any critical case that fails, since nothing can pass the gate until that is fixed.
    pub fn aims(&self, current: &Recording, turn: usize) -> Vec<usize> {
        let room = |case: usize| self.cases[case].weight * (1.0 - current.mean(case));
        let failing = self.visible.iter().copied().filter(|&case| room(case) > TOLERANCE);
        let (mut aims, mut worst): (Vec<_>, Vec<_>) = failing.partition(|&case| {
            let Stored { total, checks } = &current.stored[&case];
            (self.cases[case].critical && total.passed < total.trials)
                || checks.iter().any(|it| it.critical && it.tally.passed < it.tally.trials)
        });
        worst.sort_by(|&a, &b| room(b).total_cmp(&room(a)));
        let grave = worst.partition_point(|&case| room(case) >= room(worst[0]) * 0.6);
        worst.truncate(grave.max(AIMS));
        let skipped = turn * AIMS % worst.len().max(1);
        aims.extend(worst.iter().cycle().skip(skipped).take(worst.len()));
        aims.truncate(AIMS);
        aims
    }

    /// Tries a proposal on its aims alone. That proves nothing, and only saves the calls of a gate.
    /// A trade can win without fixing anything, so there every proposal is promising.
    pub fn probe(
        &self,
        bench: &mut impl Bench,
        current: &Recording,
        aims: &[usize],
    ) -> Result<Result<(), Loss>> {
        if self.trades() {
            return Ok(Ok(()));
        }
        let (mut gain, mut variance, mut recording_variance) = (0.0, 0.0, 0.0);
        for tally in aims.iter().map(|case| current.stored[case].total) {
            // Ten failures in a row don't show that a noisy case never passes.
            let unseen = if current.steady { TOLERANCE } else { 0.2 * (1.0 - tally.mean) };
            let own = tally.spread.powi(2) + unseen.powi(2);
            variance += own;
            recording_variance += own / f64::from(tally.trials);
        }
        for (number, (hopeless, promising)) in (0..).zip(PROBE) {
            let trial = |&case: &usize| Planned {
                id: TrialId { case, side: Side::Candidate, number },
                purpose: Purpose::Screen,
            };
            let trials: Vec<_> = aims.iter().map(trial).collect();
            for (&case, measurement) in aims.iter().zip(bench.run(Step::Probe, &trials)?) {
                let Measurement::Scored(scores) = measurement else {
                    return Ok(Err(Loss::Unmeasured));
                };
                gain += scores.grade(self.cases[case].pass_mark).score - current.mean(case);
            }
            let rounds = f64::from(number + 1);
            match gain / (rounds * variance + rounds * rounds * recording_variance).sqrt() {
                z if z >= promising => return Ok(Ok(())),
                z if z >= hopeless => {}
                _ => break,
            }
        }
        Ok(Err(Loss::NoPromise))
    }

    /// The suite's own gate on the visible cases, at a [`share`] of its error rate.
    pub fn gate(
        &self,
        bench: &mut impl Bench,
        current: &Recording,
        share: f64,
    ) -> Result<Result<Decision, Loss>> {
        let mut policy = Policy { share, ..self.policy.clone() };
        let tagged = |among: &[usize], tag: &str| {
            among.iter().any(|&case| self.cases[case].tags.iter().any(|own| **own == *tag))
        };
        policy
            .min_tag_score
            .retain(|tag, _| tagged(&self.visible, tag) || !tagged(&self.held_out, tag));
        let decision = self.judge(bench, Step::Gate, &self.visible, current, policy)?;
        Ok(match decision.verdict {
            // A small share makes a regression harder to prove, which must not let one through.
            Verdict::Promote if has(&decision, Finding::Suspected) => Err(Loss::Suspected),
            Verdict::Promote => Ok(decision),
            _ => Err(Loss::of(&decision, Loss::Gate)),
        })
    }

    /// A gate's decision on the cases at the positions `among`, against `before`.
    fn judge(
        &self,
        bench: &mut impl Bench,
        step: Step,
        among: &[usize],
        before: &Recording,
        policy: Policy,
    ) -> Result<Decision> {
        let against = |&case: &usize| Case {
            stored: before.stored.get(&case).cloned(),
            ..self.cases[case].clone()
        };
        let baselines = Baselines {
            // A recording has no latency or cost.
            live: trades(&policy).then(|| "the spec to beat".into()),
            snapshot: Some(Snapshot { steady: before.steady, ..Snapshot::default() }),
        };
        let policy = Policy { name_fixes: false, ..policy };
        let mut gate = Gate::new(among.iter().map(against).collect(), baselines, policy);
        drive(&mut gate, among, bench, step)?;
        Ok(gate.decision())
    }
}

impl Recording {
    fn mean(&self, case: usize) -> f64 {
        self.stored[&case].total.mean
    }

    /// How many trials every case has.
    fn trials(&self) -> Option<u32> {
        self.stored.values().map(|stored| stored.total.trials).min()
    }
}

fn trades(policy: &Policy) -> bool {
    policy.latency_weight > 0.0 || policy.cost_weight > 0.0
}

fn has(decision: &Decision, finding: Finding) -> bool {
    decision.cases.iter().any(|case| case.finding == finding)
}

/// Runs a gate whose cases are those of the suite at the positions `among`.
fn drive(gate: &mut Gate, among: &[usize], bench: &mut impl Bench, step: Step) -> Result<()> {
    while !gate.is_finished() {
        let plan = gate.plan();
        let mut trials = plan.clone();
        trials.iter_mut().for_each(|trial| trial.id.case = among[trial.id.case]);
        for (trial, measurement) in plan.iter().zip(bench.run(step, &trials)?) {
            gate.observe(trial.id, measurement);
        }
    }
    Ok(())
}
