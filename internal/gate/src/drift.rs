//! Tells drift from a regression, where the suite's score is shown to be below the snapshot's.
//!
//! A base that replays its recording is the agent that was recorded. If it does no better than the
//! candidate today, the model has changed. The trials that raised the doubt may have met a bad spell
//! that is over by now, so both agents run fresh rounds.

use crate::{
    Against, Side,
    case_test::{DropTests, reach},
    experiment::{CaseData, Experiment},
    stats::stratified::{Moments, StratifiedDifference},
};

/// The most fresh rounds.
const MAX_ROUNDS: u32 = 8;
/// How much clearer than the suite's test this one must be to give a doubt up, in standard errors.
/// The candidate is already known to be below the snapshot.
const EXTRA_CLEARANCE: f64 = 1.5;

/// What lowered the score.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// The candidate is worse than the base.
    Change,
    Model,
    /// The base does not replay the recording, so it can't acquit the candidate.
    Unknown,
}

#[derive(Debug)]
pub struct DriftTest {
    /// The cases, and where their fresh trials start, by [`Side`].
    cases: Vec<(usize, [usize; 2])>,
    rounds: u32,
    /// The candidate's score less the base's, in those trials.
    pub difference: StratifiedDifference,
    /// `None` until the test has ended.
    pub cause: Option<Cause>,
}

impl DriftTest {
    /// `None` unless the run has a base and a recording for it to replay.
    pub fn new(experiment: &Experiment, drops: &DropTests) -> Option<Self> {
        let is_open = |case: &CaseData| case.info.replays > 0 && !drops.regressed(case.index);
        let start = |case: CaseData| (case.index, Side::BOTH.map(|side| case.all(side).len()));
        let cases: Vec<_> = experiment.reached().filter(is_open).map(start).collect();
        let applies = experiment.design.has_base_and_snapshot() && !cases.is_empty();
        applies.then(|| Self { cases, rounds: 0, difference: Default::default(), cause: None })
    }

    /// Takes in the last round. Returns how many trials each case needs in all with the next one, by
    /// [`Side`], or nothing if the test has ended.
    pub fn next_round(&mut self, experiment: &Experiment) -> Vec<(usize, [u32; 2])> {
        // A base that ran every round beside the candidate has met the same model.
        if self.rounds > 0 || experiment.live_in_rounds {
            self.cause = self.find_cause(experiment);
        }
        self.rounds += 1;
        let wanted =
            |&(case, start): &(_, [usize; 2])| (case, start.map(|it| it as u32 + self.rounds));
        self.cases.iter().filter(|_| self.cause.is_none()).map(wanted).collect()
    }

    fn find_cause(&mut self, experiment: &Experiment) -> Option<Cause> {
        self.cases.retain(|&(case, _)| {
            let case = experiment.case(case);
            reach::base_replays(&case) && !case.base_failed()
        });
        let [mut between, mut base_fall, mut own_fall] = [StratifiedDifference::default(); 3];
        for &(case, start) in &self.cases {
            let case = experiment.case(case);
            let [Some(base), Some(own)] = Side::BOTH.map(|side| {
                let later = case.scored(side).get(start[side as usize]..).unwrap_or_default();
                let trials =
                    if experiment.live_in_rounds { case.fresh(side) } else { later.into() };
                Moments::of(trials.iter().map(|trial| trial.score))
            }) else {
                continue;
            };
            between.add(case.info.weight, &base, &own, true);
            if let Some(stored) = case.stored().map(|stored| stored.total.moments()) {
                base_fall.add(case.info.weight, &stored, &base, false);
                own_fall.add(case.info.weight, &stored, &own, false);
            }
        }
        self.difference = between;
        let design = &experiment.design;
        let is_last = experiment.live_in_rounds || self.rounds == MAX_ROUNDS;
        let is_below_base = between.z() <= -design.thresholds.higher_z;
        let fell_alone = own_fall.z() <= -design.thresholds.higher_z && base_fall.estimate() >= 0.0;
        let bound = design.thresholds.continue_if_lower(Against::Snapshot, self.rounds);
        if between.is_empty() {
            Some(Cause::Unknown)
        } else if is_below_base || fell_alone {
            Some(Cause::Change)
        } else {
            (is_last || between.uncorrected_z() > EXTRA_CLEARANCE - bound).then_some(Cause::Model)
        }
    }

    /// The cases in which the base is below the snapshot.
    pub fn fallen<'a>(&'a self, experiment: &'a Experiment) -> impl Iterator<Item = usize> {
        self.cases.iter().map(|&(case, _)| case).filter(|&case| {
            let case = experiment.case(case);
            let scores = case.counts(Side::Baseline).score.zip(case.stored());
            scores.is_some_and(|(base, stored)| base < stored.total.min - crate::TOLERANCE)
        })
    }
}
