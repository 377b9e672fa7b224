//! The test of the whole suite, which is repeated after each round: what the rounds so far show,
//! and whether to run another.

use crate::{
    Against, Limit, Side, TOLERANCE,
    case_test::{Assessment, DropTests, FixTests, reach, suite_accept_covering},
    design::Design,
    experiment::{Experiment, ObservedTrial, Reach},
    limit::LimitStatus,
    own_errors::{ErrorExcess, ExcessStatus},
    recorder::STEADY_TRIALS,
    stats::stratified::{Moments, StratifiedDifference},
};

/// The result of the test after some round. The default shows nothing.
#[derive(Debug, Default)]
pub struct SuiteTest {
    /// By [`Against`].
    pub score_drops: [ScoreDrop; 2],
    /// Whether the candidate is shown to be better than the primary baseline. Beside a base, it has
    /// to be better than the snapshot too.
    pub higher: bool,
    /// Whether it is at least a standard error above the primary baseline.
    pub looks_higher: bool,
    pub limits: Vec<(Limit, LimitStatus)>,
    pub error_excesses: Vec<ErrorExcess>,
    /// Whether another round is allowed, and could change the verdict.
    pub needs_round: bool,
}

impl SuiteTest {
    pub fn run(experiment: &Experiment, drops: &DropTests, fixes: &FixTests) -> Self {
        let (mut this, design) = (Self::default(), &experiment.design);
        let policy = &design.policy;
        if policy.sharding.is_slice() {
            return this;
        }
        let (mut in_doubt, mut cached) = (false, false);
        let (primary, mut rises) = (experiment.primary(), Vec::new());
        for against in Against::BOTH {
            let Some(score) = ScoreTest::run(experiment, drops, against) else { continue };
            let (drop, may_drop) = score.test_for_drop();
            this.score_drops[against as usize] = drop;
            this.error_excesses.extend(ErrorExcess::test(experiment, against));
            in_doubt |= may_drop;
            cached |= score.rests_on_cache;
            if primary == Some(against) {
                this.looks_higher = score.all.uncorrected_z() >= 1.0;
                rises.push(score.test_for_rise(fixes.support_promotion(against)));
            } else if against == Against::Snapshot && design.baselines.base.is_some() {
                // A base that runs badly outside the user's checkout would promote any candidate.
                rises.extend((!design.trades()).then(|| score.test_for_rise(true)));
            }
        }
        let rise = rises.into_iter().min().unwrap_or(ScoreRise::NotShown);
        this.higher = rise == ScoreRise::Shown;
        let may_rise = rise == ScoreRise::InDoubt;
        if !policy.partial {
            let test = |limit: Limit| (limit.clone(), limit.test(experiment));
            this.limits = Limit::all(policy).map(test).collect();
            in_doubt |= may_rise && (design.trades() || !single_cases_reject(experiment, drops));
        }
        in_doubt |= this.limits.iter().any(|(_, status)| matches!(status, LimitStatus::InDoubt(_)));
        in_doubt |= this.error_excess(ExcessStatus::InDoubt).is_some();
        // Cached trials settle nothing, so they earn another round even after the last.
        let allowed = !experiment.is_last_round() || (cached && policy.may_add_rounds());
        Self { needs_round: in_doubt && allowed && !this.rejects(design.trades()), ..this }
    }

    /// Whether the score is shown to be lower than either baseline's.
    pub fn is_lower(&self) -> bool {
        self.score_drops.iter().any(ScoreDrop::is_shown)
    }

    pub fn error_excess(&self, status: ExcessStatus) -> Option<&ErrorExcess> {
        self.error_excesses.iter().find(|excess| excess.status == status)
    }

    fn rejects(&self, trades: bool) -> bool {
        let [live, snapshot] = self.score_drops.each_ref().map(ScoreDrop::is_shown);
        // A better trade can outweigh a lower score than the snapshot's.
        live || (snapshot && !trades)
            || self.error_excess(ExcessStatus::Shown).is_some()
            || self.limits.iter().any(|(_, status)| matches!(status, LimitStatus::Broken(_)))
    }
}

/// Whether any case's score has differed between the trials of one agent.
fn any_score_varied(experiment: &Experiment) -> bool {
    experiment.reached().any(|case| {
        let live = |side| Moments::of(case.scored(side).iter().map(|trial| trial.score));
        let stored = case.stored().map(|stored| stored.total.moments());
        let mut samples = Side::BOTH.into_iter().filter_map(live).chain(stored);
        samples.any(|scores| scores.max - scores.min > TOLERANCE)
    })
}

/// Whether the tests of single cases already reject, so that a higher score could not promote.
fn single_cases_reject(experiment: &Experiment, drops: &DropTests) -> bool {
    let (mut regressions, allowed) = (0, experiment.design.policy.allow_regressions);
    experiment.cases().map(|case| Assessment::of(&case, drops)).any(|case| {
        regressions += usize::from(case.regression.is_some());
        case.critical || case.must_pass_broken || regressions > allowed
    })
}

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

/// Whether the suite's score rose against one baseline.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ScoreRise {
    NotShown,
    /// Another round could show it.
    InDoubt,
    Shown,
}

struct ScoreTest<'a> {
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
        if !experiment.compares_rounds(against) {
            return None;
        }
        let trade = if live && design.trades() { Trade::new(experiment) } else { Trade::NONE };
        let [mut all, mut rest] = [StratifiedDifference::default(); 2];
        let mut rests_on_cache = false;
        for case in experiment.measured() {
            let Some([before, after]) = case.moments(against, |it| trade.utility(it)) else {
                continue;
            };
            if case.reach() == Reach::NotReached {
                [&mut all, &mut rest]
                    .into_iter()
                    .for_each(|it| it.add_exact(case.info.weight, 0.0));
                continue;
            }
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
            let drifted = !live && experiment.has_drifted && reach::base_replays(&case);
            if regressed
                || drifted
                || accepts.any(|(_, entry)| entry.holds(against, &design.baselines))
            {
                continue;
            }
            let has_base = design.baselines.base.is_some() && case.primary() == Some(Against::Live);
            let comparable = match case.info.edit.as_ref().filter(|_| !live && has_base) {
                // The base judges what was edited. One check stands for the rest, as a case's checks
                // are not independent.
                Some(edit) => edit.same_checks.iter().find_map(|id| case.check_moments(id)),
                None => Some([before, after]),
            };
            if let Some([before, after]) = comparable {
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

    /// `has_fixes` is whether proven fixes support a promotion.
    pub fn test_for_rise(&self, has_fixes: bool) -> ScoreRise {
        let Self { experiment, against, all, .. } = *self;
        let (Design { policy, thresholds, .. }, rounds) = (&experiment.design, experiment.rounds);
        let rose = all.estimate() > 0.0;
        // Where no score varies, the suite's z has nothing to go by, and proven fixes decide. They
        // wait a few rounds, since one can miss cases that now flake.
        let by_fixes = rose && has_fixes && !any_score_varied(experiment);
        let waited = rounds >= STEADY_TRIALS || experiment.is_last_round();
        let by_z = !self.rests_on_cache && all.z() >= thresholds.higher_z;
        if by_z || (by_fixes && waited) || (rose && !policy.reruns) {
            return ScoreRise::Shown;
        }
        // With other evidence of a rise, another round is worth as much as for a drop.
        let snapshot_shows_it = experiment.live_in_rounds && experiment.design.defers_base();
        let boundary = match has_fixes {
            _ if snapshot_shows_it => thresholds.continue_if_confirming(rounds),
            true => thresholds.continue_if_lower(against, rounds),
            false => thresholds.continue_if_higher(against, rounds),
        };
        let may_be = by_fixes || all.uncorrected_z() > boundary.min(thresholds.higher_z);
        if may_be { ScoreRise::InDoubt } else { ScoreRise::NotShown }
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
                for trial in case.fresh(side).iter() {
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
