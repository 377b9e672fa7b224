//! Decides whether `forge-harness improve` keeps a proposed spec.
//!
//! A proposal has to pass four steps in order: [`probe`](ProposalGate::probe),
//! [`gate`](ProposalGate::gate), [`control`](ProposalGate::control) and
//! [`confirm`](ProposalGate::confirm). Each returns a [`Discard`] as its error if it does not.

mod discard;
mod probe;
mod source;

use forge_harness_core::Digest;

pub use self::{
    discard::Discard,
    probe::AIMS,
    source::{EarlierScores, ProposalStep, SpecScores, TrialSource},
};
use crate::{
    BaseInfo, Baselines, CaseInfo, Decision, Finding, Gate, Policy, Reason, TOLERANCE, Verdict,
    weighted_mean,
};

/// Higher than the gate's, because a wrong discard costs less than a wrong commit.
const HELD_OUT_ERROR_RATE: f64 = 0.05;
/// Low, because the aims were picked for their low scores and tend to regress to the mean.
const CONTROL_ERROR_RATE: f64 = 0.001;

/// The tests of proposals for one suite. A case is named by its position in the suite.
#[derive(Debug)]
pub struct ProposalGate {
    cases: Vec<CaseInfo>,
    policy: Policy,
    /// The cases that the proposer may see, and that a proposal is gated on.
    pub visible: Vec<usize>,
    /// The other cases.
    pub held_out: Vec<usize>,
}

/// A proposal that has passed every step.
#[derive(Clone, Debug)]
pub struct ConfirmedProposal {
    /// Its scores on every case.
    pub scores: SpecScores,
    /// Whether it has regressions, which the policy allows or trades.
    pub has_regressions: bool,
}

/// Holds out about one case in five, unless the suite marks some as held out. The choice depends on
/// a digest of the id, so that adding a case moves no other.
pub fn hold_out_a_share(cases: &mut [CaseInfo]) {
    if cases.iter().any(|case| case.held_out) {
        return;
    }
    let rank = |case: &CaseInfo| Digest::of(&*case.id).to_string();
    let most = cases.len() / 2;
    let mut ranked: Vec<_> =
        cases.iter_mut().filter(|case| !case.critical && !case.must_pass).collect();
    ranked.sort_by_cached_key(|case| rank(case));
    let fifth = ranked.partition_point(|case| rank(case).as_str() < "333333333333");
    ranked.into_iter().take(fifth.max(1).min(most)).for_each(|case| case.held_out = true);
}

/// The share of the error rate that a loop's next gate may spend: 1/3, 1/6, 1/10 and so on. These
/// add up to 1, so the error rate holds for the whole loop.
pub fn error_share(earlier_gates: usize) -> f64 {
    2.0 / ((earlier_gates + 2) * (earlier_gates + 3)) as f64
}

impl ProposalGate {
    /// Ignores the policy's accept entries, which were written against another baseline.
    pub fn new(cases: Vec<CaseInfo>, policy: Policy) -> Self {
        let (held_out, visible) = (0..cases.len()).partition(|&case| cases[case].held_out);
        Self { cases, policy: Policy { accepts: Vec::new(), ..policy }, visible, held_out }
    }

    /// Whether the policy trades quality for latency or cost.
    pub fn trades(&self) -> bool {
        self.policy.trades()
    }

    /// Every case, visible or held out.
    pub fn all(&self) -> Vec<usize> {
        (0..self.cases.len()).collect()
    }

    /// Records the candidate on these cases. `None` if one could not be measured.
    pub fn record<S: TrialSource>(
        &self,
        source: &mut S,
        among: &[usize],
    ) -> Result<Option<SpecScores>, S::Error> {
        let cases = among.iter().map(|&case| self.cases[case].clone()).collect();
        SpecScores::record(Gate::for_recording(cases, &self.policy), among, source)
    }

    /// The weighted mean score of these cases, if there are any.
    pub fn score(&self, scores: &SpecScores, among: &[usize]) -> Option<f64> {
        weighted_mean(among.iter().map(|&case| (self.cases[case].weight, scores.mean(case))))
    }

    /// Whether the candidate is shown to be worse than the suite's snapshot.
    pub fn is_below<S: TrialSource>(
        &self,
        source: &mut S,
        snapshot: &SpecScores,
    ) -> Result<bool, S::Error> {
        let policy = Policy { error_rate: self.policy.error_rate, ..Policy::default() };
        let decision = self.decide(source, ProposalStep::Record, &self.all(), snapshot, policy)?;
        let fell = |it: &_| matches!(it, Reason::Regressions { .. } | Reason::LowerScore { .. });
        Ok(decision.reasons.iter().any(fell))
    }

    /// The visible failures that the proposal of this turn should fix.
    pub fn aims(&self, current: &SpecScores, turn: usize) -> Vec<usize> {
        probe::choose_aims(&self.cases, &self.visible, current, turn)
    }

    /// Tries a proposal on its aims alone. Passing proves nothing, but failing saves the calls of a
    /// gate. Under a trade this is skipped, since a proposal can win without fixing anything.
    pub fn probe<S: TrialSource>(
        &self,
        source: &mut S,
        current: &SpecScores,
        aims: &[usize],
    ) -> Result<(), S::Error> {
        if self.trades() { Ok(()) } else { probe::run(source, &self.cases, current, aims) }
    }

    /// Runs the suite's own gate on the visible cases, at an [`error_share`] of its error rate.
    pub fn gate<S: TrialSource>(
        &self,
        source: &mut S,
        current: &SpecScores,
        share: f64,
    ) -> Result<Decision, S::Error> {
        let mut policy = Policy { share, ..self.policy.clone() };
        let tagged = |among: &[usize], tag: &str| among.iter().any(|&c| self.cases[c].has_tag(tag));
        // The floor of a tag that only held-out cases have can't be measured in this step.
        let floors = &mut policy.min_tag_score;
        floors.retain(|tag, _| tagged(&self.visible, tag) || !tagged(&self.held_out, tag));
        let decision = self.decide(source, ProposalStep::Gate, &self.visible, current, policy)?;
        match decision.verdict {
            // A small share makes a regression harder to prove, which must not let one through.
            Verdict::Promote if has(&decision, Finding::Suspected) => {
                Err(Discard::Suspected.into())
            }
            Verdict::Promote => Ok(decision),
            _ => Err(discard_for(&decision, Discard::Gate).into()),
        }
    }

    /// Checks that the gain is due to the proposal, by running the current spec on the aims again:
    /// a dataset, a service or the model may have changed since it was recorded. Under a trade this
    /// is skipped, since both specs have just run live.
    pub fn control<S: TrialSource>(
        &self,
        source: &mut S,
        current: &SpecScores,
        aims: &[usize],
    ) -> Result<(), S::Error> {
        if self.trades() {
            return Ok(());
        }
        let policy = Policy { error_rate: CONTROL_ERROR_RATE, ..Policy::default() };
        let step = ProposalStep::Control;
        let decision = self.by_scores_alone().decide(source, step, aims, current, policy)?;
        require(decision.verdict != Verdict::Promote, Discard::Drift)?;
        Ok(require(!has(&decision, Finding::Unmeasured), Discard::Unmeasured)?)
    }

    /// Records a promoted proposal on every case, and compares that with all earlier scores.
    pub fn confirm<S: TrialSource>(
        &self,
        source: &mut S,
        EarlierScores { current, start, snapshot }: EarlierScores<'_>,
    ) -> Result<ConfirmedProposal, S::Error> {
        let all = self.all();
        let scores = self.record(source, &all)?.ok_or(Discard::Unmeasured)?;
        let known = self.policy.allow_known_critical && scores.critical.is_subset(&start.critical);
        require(scores.critical.is_empty() || known, Discard::Critical)?;
        let visible_score = |scores| self.score(scores, &self.visible).unwrap_or(0.0);
        require(visible_score(&scores) >= visible_score(start) - TOLERANCE, Discard::BelowStart)?;

        let mut earlier = vec![current, start];
        earlier.dedup();
        earlier.iter().try_for_each(|before| self.check_held_out(source, before))?;
        let mut policy = self.policy.clone();
        if self.trades() {
            // Stored scores have no latency or cost, and only the current spec can run live.
            earlier.truncate(1);
        } else {
            earlier.extend(snapshot);
            policy.rounds = policy.rounds.max(scores.fewest_trials());
        }
        let mut has_regressions = false;
        for (position, before) in earlier.into_iter().enumerate() {
            // The current spec is the proposal's base, which can prove that a case fell only partly.
            let mut baselines = before.as_baselines(&policy);
            if position == 0 && !self.trades() {
                baselines = Baselines::with_base(BaseInfo::default(), baselines.snapshot);
            }
            let mut gate = self.gate_against(&all, before, baselines, policy.clone());
            source::run_to_end(&mut gate, &all, source, ProposalStep::Record)?;
            let decision = gate.decision();
            require(decision.verdict.passes(), discard_for(&decision, Discard::WholeSuite))?;
            has_regressions |= regressions(&decision) > 0;
        }
        Ok(ConfirmedProposal { scores, has_regressions })
    }

    /// Fails if the held-out cases are worse than in `before`, singly or in total.
    pub fn check_held_out<S: TrialSource>(
        &self,
        source: &mut S,
        before: &SpecScores,
    ) -> Result<(), S::Error> {
        if self.held_out.is_empty() {
            return Ok(());
        }
        let (step, rounds) = (ProposalStep::Record, before.fewest_trials());
        let policy = Policy { error_rate: HELD_OUT_ERROR_RATE, rounds, ..Policy::default() };
        let decision =
            self.by_scores_alone().decide(source, step, &self.held_out, before, policy)?;
        require(decision.measured == self.held_out.len(), Discard::Unmeasured)?;
        let lower = decision.difference.is_some_and(|it| it.estimate < -TOLERANCE);
        let regressed = !self.trades() && regressions(&decision) > self.policy.allow_regressions;
        Ok(require((decision.verdict.passes() || !lower) && !regressed, Discard::HeldOut)?)
    }

    /// Runs a gate on these cases, with `before` as its snapshot.
    fn decide<S: TrialSource>(
        &self,
        source: &mut S,
        step: ProposalStep,
        among: &[usize],
        before: &SpecScores,
        policy: Policy,
    ) -> Result<Decision, S::Error> {
        let mut gate = self.gate_against(among, before, before.as_baselines(&policy), policy);
        source::run_to_end(&mut gate, among, source, step)?;
        Ok(gate.decision())
    }

    fn gate_against(
        &self,
        among: &[usize],
        before: &SpecScores,
        baselines: Baselines,
        policy: Policy,
    ) -> Gate {
        let with_scores = |&case: &usize| CaseInfo {
            stored: before.by_case.get(&case).cloned(),
            ..self.cases[case].clone()
        };
        let policy = Policy { traces_causes: false, ..policy };
        Gate::new(among.iter().map(with_scores).collect(), baselines, policy)
    }

    /// A copy in which no case is critical or `must_pass`.
    fn by_scores_alone(&self) -> Self {
        let plain =
            |case: &CaseInfo| CaseInfo { critical: false, must_pass: false, ..case.clone() };
        Self::new(self.cases.iter().map(plain).collect(), self.policy.clone())
    }
}

fn require(holds: bool, otherwise: Discard) -> Result<(), Discard> {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// Why a decision is not good enough. `with_reasons` is the variant that quotes it.
fn discard_for(decision: &Decision, with_reasons: fn(Verdict, String) -> Discard) -> Discard {
    if decision.verdict == Verdict::Invalid && has(decision, Finding::Unmeasured) {
        return Discard::Unmeasured;
    }
    let reasons: Vec<_> = decision.reasons.iter().map(ToString::to_string).collect();
    with_reasons(decision.verdict, reasons.join("; "))
}

fn has(decision: &Decision, finding: Finding) -> bool {
    decision.cases.iter().any(|case| case.finding == finding)
}

fn regressions(decision: &Decision) -> usize {
    decision.cases.iter().filter(|case| case.finding.is_regression()).count()
}
