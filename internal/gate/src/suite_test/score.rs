//! The group sequential test of the suite's score against one baseline.

use crate::{
    Against, Limit, Side,
    case_test::{DropTests, suite_accept_covering},
    design::Design,
    experiment::{Experiment, ObservedTrial},
    limit::LimitStatus,
    stats::stratified::StratifiedDifference,
};

/// Whether the suite's score fell against one baseline.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ScoreDrop {
    #[default]
    NotShown,
    /// It looks lower, and the accept entry at this position in the policy covers that.
    Accepted(usize),
    /// It is shown to be lower, by this much.
    Shown(f64),
}

impl ScoreDrop {
    pub fn is_shown(&self) -> bool {
        matches!(self, Self::Shown(_))
    }
}

pub(super) struct ScoreTest<'a> {
    experiment: &'a Experiment,
    against: Against,
    /// Over every case. It tests for a higher score.
    all: StratifiedDifference,
    /// Without the accepted cases and proven regressions. It tests for a lower score, where those
    /// cases would reject what the policy or an accept entry has already allowed.
    rest: StratifiedDifference,
    /// Whether it includes cached trials, which may call for another round but decide nothing.
    pub rests_on_cache: bool,
}

impl<'a> ScoreTest<'a> {
    /// `None` if the run has no such baseline.
    pub fn run(experiment: &'a Experiment, drops: &DropTests, against: Against) -> Option<Self> {
        let (design, live) = (&experiment.design, against == Against::Live);
        if !design.has(against) {
            return None;
        }
        let trade = if live && design.trades() { Trade::new(experiment) } else { Trade::NONE };
        let [mut all, mut rest] = [StratifiedDifference::default(); 2];
        let mut rests_on_cache = false;
        for case in experiment.measured() {
            let Some([before, after]) = case.moments(against, |it| trade.utility(it)) else {
                continue;
            };
            let cached = |side| case.all(side)[0].cached;
            rests_on_cache |= experiment.rounds == 1
                && ((cached(Side::Candidate) && design.policy.may_add_rounds())
                    || (live && cached(Side::Baseline)));
            all.add(case.info.weight, &before, &after, live);
            // A trade weighs every case, regressed or not.
            let regressed = !design.trades()
                && drops.regressed(case.index)
                && suite_accept_covering(&case, against).is_none();
            let mut accepts = design.case_accepts(case.index);
            if !regressed && !accepts.any(|(_, entry)| entry.holds(against, &design.baselines)) {
                rest.add(case.info.weight, &before, &after, live);
            }
        }
        Some(Self { experiment, against, all, rest, rests_on_cache })
    }

    /// Whether the score fell, and whether more rounds could change that answer.
    pub fn test_for_drop(&self) -> (ScoreDrop, bool) {
        let Design { policy, thresholds, .. } = &self.experiment.design;
        let shown = policy.reruns && !self.rests_on_cache && self.rest.z() <= -thresholds.lower_z;
        let boundary = thresholds.continue_if_lower(self.against, self.experiment.rounds);
        if !shown && self.rest.uncorrected_z() >= -boundary.min(thresholds.lower_z) {
            return (ScoreDrop::NotShown, false);
        }
        for (position, entry) in self.experiment.design.suite_accepts(self.against) {
            match Limit::Score(entry.down_to).test(self.experiment) {
                _ if policy.partial => return (ScoreDrop::Accepted(position), false),
                LimitStatus::Met => return (ScoreDrop::Accepted(position), false),
                LimitStatus::InDoubt(_) => return (ScoreDrop::Accepted(position), true),
                LimitStatus::Broken(_) | LimitStatus::Unmeasurable => {}
            }
        }
        (if shown { ScoreDrop::Shown(-self.rest.estimate()) } else { ScoreDrop::NotShown }, !shown)
    }

    /// Whether the estimate is higher, significantly or not.
    pub fn rose(&self) -> bool {
        self.all.estimate() > 0.0
    }

    /// Whether the score is shown to be higher. With `reruns` off, any rise is.
    pub fn is_higher(&self) -> bool {
        (!self.rests_on_cache && self.all.z() >= self.experiment.design.thresholds.higher_z)
            || (self.rose() && !self.experiment.design.policy.reruns)
    }

    /// Whether a rise is worth another round. With proven fixes, a drop's boundary applies.
    pub fn may_be_higher(&self, has_fixes: bool) -> bool {
        let (thresholds, rounds) = (&self.experiment.design.thresholds, self.experiment.rounds);
        let boundary = match has_fixes {
            true => thresholds.continue_if_lower(self.against, rounds),
            false => thresholds.continue_if_higher(self.against, rounds),
        };
        self.all.uncorrected_z() > boundary.min(thresholds.higher_z)
    }
}

/// What a second and a dollar are worth in score, when the policy trades quality for them.
struct Trade {
    per_second: f64,
    per_dollar: f64,
}

impl Trade {
    const NONE: Self = Self { per_second: 0.0, per_dollar: 0.0 };

    /// Latency and cost count relative to their means over both sides, so the weights have no unit.
    fn new(experiment: &Experiment) -> Self {
        let policy = &experiment.design.policy;
        let (mut count, mut seconds, mut dollars) = (0.0, 0.0, 0.0);
        let mut reports_cost = [false; 2];
        for case in experiment.measured() {
            for side in Side::BOTH {
                for trial in case.fresh(side, experiment.rounds) {
                    count += 1.0;
                    seconds += f64::from(trial.seconds);
                    dollars += f64::from(trial.cost.unwrap_or(0.0));
                    reports_cost[side as usize] |= trial.cost.is_some();
                }
            }
        }
        let rate = |weight: f64, sum: f64| if sum > 0.0 { weight * count / sum } else { 0.0 };
        // An agent that reports no cost is not free, so cost counts only if both report it.
        let cost_weight = if reports_cost == [true; 2] { policy.cost_weight } else { 0.0 };
        let per_second = rate(policy.latency_weight, seconds);
        Self { per_second, per_dollar: rate(cost_weight, dollars) }
    }

    fn utility(&self, trial: &ObservedTrial) -> f64 {
        let dollars = f64::from(trial.cost.unwrap_or(0.0));
        trial.score - self.per_second * f64::from(trial.seconds) - self.per_dollar * dollars
    }
}
