//! Every decision of the loop that rests on scores. It is pure: trials come from a [`Bench`], which
//! is a test binary in the command and a random number generator in the simulation.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use forge_harness::{
    Digest,
    gate::{
        Baselines, Case, Decision, Depth, Finding, Gate, Measurement, Planned, Policy, Purpose,
        Reason, Side, Snapshot, Stored, TrialId, Verdict,
    },
    plan, snapshot,
};

/// How many failures a proposal aims at.
pub(crate) const AIMS: usize = 3;
/// After each round of a probe, the z below which it gives up and the z that shows promise.
const PROBE: [(f64, f64); 3] = [(0.9, 3.5), (1.9, 3.0), (2.8, 2.8)];
/// A wrong revert costs less than a wrong commit, so the held-out check is quicker to find fault.
const HELD_OUT_ERROR_RATE: f64 = 0.05;
const TOLERANCE: f64 = 1e-4;

/// What trials are run for. Those of one step are never evidence in another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// A first try on the failures that a proposal aims at.
    Probe,
    /// The full gate.
    Gate,
    /// The scores that later proposals are held against, and the held-out check.
    Record,
}

/// Runs trials: the candidate's with the spec on trial, the baseline's with the one to beat.
pub trait Bench {
    /// One measurement for each trial, in their order. Cases are positions in the whole suite.
    fn run(&mut self, step: Step, trials: &[Planned]) -> Result<Vec<Measurement>>;
}

/// A spec's scores, from trials that played no part in choosing it.
#[derive(Clone, Debug)]
pub struct Recording {
    stored: HashMap<usize, Stored>,
    steady: bool,
    /// The cases with a critical failure.
    critical: HashSet<usize>,
    /// The `must_pass` cases that mostly fail.
    broken: HashSet<usize>,
}

/// Why scores speak against a proposal. None of it names a case or quotes one.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Loss {
    /// The probe showed no promise.
    #[error("it did not help the failures that it aimed at")]
    NoPromise,
    /// The gate did not promote.
    #[error("the gate said {0}: {1}")]
    Gate(Verdict, String),
    /// The gate promoted, with a case that looks worse.
    #[error("it probably breaks a case")]
    Suspected,
    /// A critical failure showed only in the recording.
    #[error("it met a critical failure when it was recorded")]
    Critical,
    /// The recording has held-out cases too, which the gate does not see.
    #[error("when it was recorded, it broke a must_pass case or a floor")]
    Broken,
    /// It won a trade, at too much quality.
    #[error("its score is below the one that the loop started with")]
    BelowStart,
    /// A trial ended in an error.
    #[error("it could not be measured")]
    Unmeasured,
}

/// A suite's cases and policy, as the loop applies them.
#[derive(Debug)]
pub struct Referee {
    cases: Vec<Case>,
    policy: Policy,
    /// The floors by tag, those that only held-out cases have included.
    floors: BTreeMap<String, f64>,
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
        let floors = policy.min_tag_score.clone();
        policy.min_tag_score.retain(|tag, _| {
            let tagged = |among: &[usize]| {
                among.iter().any(|&case| cases[case].tags.iter().any(|own| **own == **tag))
            };
            tagged(&visible) || !tagged(&held_out)
        });
        Self { cases, policy, floors, visible, held_out }
    }

    /// Whether the policy trades quality for latency or cost.
    pub fn trades(&self) -> bool {
        self.policy.latency_weight > 0.0 || self.policy.cost_weight > 0.0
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
        let results = gate.decision().cases;
        let found = |is: fn(&Finding) -> bool| {
            let results = among.iter().zip(&results);
            results.filter(|(_, result)| is(&result.finding)).map(|(&case, _)| case).collect()
        };
        let critical = found(|finding| matches!(finding, Finding::CriticalFailure(_)));
        let broken = found(|finding| matches!(finding, Finding::MustPassBroken));
        let stored: Option<_> = stored.collect();
        Ok(stored.map(|stored| Recording { stored, steady: gate.is_steady(), critical, broken }))
    }

    /// Whether the spec that `bench` runs is worse than the suite's snapshot. It judges the trials
    /// of that spec's recording, so a bench that has those at hand runs few more.
    pub fn is_below(&self, bench: &mut impl Bench, snapshot: &snapshot::Snapshot) -> Result<bool> {
        let cases = self.cases.iter().map(|case| Case {
            stored: snapshot.cases.get(&case.id).map(|line| line.stored()),
            ..case.clone()
        });
        let stored = Some(Snapshot { steady: snapshot.steady, ..Snapshot::default() });
        let policy =
            Policy { error_rate: self.policy.error_rate, name_fixes: false, ..Policy::default() };
        let mut gate =
            Gate::new(cases.collect(), Baselines { live: None, snapshot: stored }, policy);
        drive(&mut gate, &self.all(), bench, Step::Record)?;
        let fell = |reason: &Reason| {
            matches!(reason, Reason::Regressions { .. } | Reason::LowerScore { .. })
        };
        Ok(gate.decision().reasons.iter().any(fell))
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
        let policy = Policy { share, name_fixes: false, ..self.policy.clone() };
        let mut baselines = current.baselines();
        // A recording has no latency or cost.
        baselines.live = self.trades().then(|| "the spec to beat".into());
        let cases = self.visible.iter().map(|&case| self.against(current, case)).collect();
        let mut gate = Gate::new(cases, baselines, policy);
        drive(&mut gate, &self.visible, bench, Step::Gate)?;
        let decision = gate.decision();
        let found = |finding| decision.cases.iter().any(|case| case.finding == finding);
        Ok(match decision.verdict {
            // A small share makes a regression harder to prove, which must not let one through.
            Verdict::Promote if found(Finding::Suspected) => Err(Loss::Suspected),
            Verdict::Promote => Ok(decision),
            Verdict::Invalid if found(Finding::Unmeasured) => Err(Loss::Unmeasured),
            verdict => {
                let reasons: Vec<_> = decision.reasons.iter().map(ToString::to_string).collect();
                Err(Loss::Gate(verdict, reasons.join("; ")))
            }
        })
    }

    /// Records a proposal that the gate promoted, which is its last chance to fail.
    pub fn confirm(
        &self,
        bench: &mut impl Bench,
        start: &Recording,
    ) -> Result<Result<Recording, Loss>> {
        let Some(new) = self.record(bench, &self.all())? else { return Ok(Err(Loss::Unmeasured)) };
        let score = |recording| self.score(recording, &self.visible).unwrap_or(0.0);
        let excused = self.policy.allow_known_critical && new.critical.is_subset(&start.critical);
        Ok(if !new.critical.is_empty() && !excused {
            Err(Loss::Critical)
        } else if !new.broken.is_subset(&start.broken) || self.sinks(&new, start) {
            Err(Loss::Broken)
        } else if score(&new) < score(start) - TOLERANCE {
            Err(Loss::BelowStart)
        } else {
            Ok(new)
        })
    }

    /// Whether the suite or a tag, held-out cases and all, has fallen and is under its floor.
    fn sinks(&self, new: &Recording, start: &Recording) -> bool {
        let tagged = |tag: &str| {
            let has = |case: &usize| self.cases[*case].tags.iter().any(|own| **own == *tag);
            self.all().into_iter().filter(has).collect()
        };
        let of_tags = self.floors.iter().map(|(tag, floor)| (tagged(tag), *floor));
        let mut floors = of_tags.chain(self.policy.min_score.map(|floor| (self.all(), floor)));
        floors.any(|(among, floor): (Vec<_>, _)| {
            let scores = self.score(new, &among).zip(self.score(start, &among));
            scores.is_some_and(|(new, start)| new < floor.min(start) - TOLERANCE)
        })
    }

    /// Whether the held-out cases, taken together, are worse than in `before`. It judges the trials
    /// of the candidate's recording, so a bench that has those at hand runs few more.
    pub fn held_out_fell(&self, bench: &mut impl Bench, before: &Recording) -> Result<bool> {
        if self.held_out.is_empty() {
            return Ok(false);
        }
        let rounds = self.held_out.iter().map(|case| before.stored[case].total.trials).min();
        let policy = Policy { error_rate: HELD_OUT_ERROR_RATE, rounds, ..Policy::default() };
        let plain = |&case: &usize| Case {
            critical: false,
            must_pass: false,
            ..self.against(before, case)
        };
        let cases = self.held_out.iter().map(plain).collect();
        let mut gate = Gate::new(cases, before.baselines(), policy);
        drive(&mut gate, &self.held_out, bench, Step::Record)?;
        let decision = gate.decision();
        anyhow::ensure!(
            decision.measured == self.held_out.len(),
            "the held-out cases could not be measured"
        );
        let lower = decision.difference.is_some_and(|by| by.estimate < -TOLERANCE);
        Ok(lower && decision.verdict != Verdict::Hold && decision.verdict != Verdict::Promote)
    }

    fn against(&self, recording: &Recording, case: usize) -> Case {
        Case { stored: recording.stored.get(&case).cloned(), ..self.cases[case].clone() }
    }
}

impl Recording {
    fn mean(&self, case: usize) -> f64 {
        self.stored[&case].total.mean
    }

    fn baselines(&self) -> Baselines {
        let snapshot = Snapshot { steady: self.steady, ..Snapshot::default() };
        Baselines { live: None, snapshot: Some(snapshot) }
    }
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
