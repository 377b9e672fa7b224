//! The test of the whole suite, which is repeated after each round: what the rounds so far show,
//! and whether to run another.

mod score;

pub use score::ScoreDrop;

use self::score::ScoreTest;
use crate::{
    Against, Limit, Side, TOLERANCE,
    case_test::{Assessment, DropTests, FixTests},
    experiment::Experiment,
    limit::LimitStatus,
    own_errors::{ErrorExcess, ExcessStatus},
    recorder::STEADY_TRIALS,
    stats::stratified::Moments,
};

/// The result of the test after some round. The default shows nothing.
#[derive(Debug, Default)]
pub struct SuiteTest {
    /// By [`Against`].
    pub score_drops: [ScoreDrop; 2],
    /// Whether the candidate is shown to be better than the primary baseline.
    pub higher: bool,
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
        let (mut in_doubt, mut may_rise, mut cached) = (false, false, false);
        for against in Against::BOTH {
            let Some(score) = ScoreTest::run(experiment, drops, against) else { continue };
            let (drop, may_drop) = score.test_for_drop();
            this.score_drops[against as usize] = drop;
            this.error_excesses.extend(ErrorExcess::test(experiment, against));
            in_doubt |= may_drop;
            cached |= score.rests_on_cache;
            if design.baselines.primary() == Some(against) {
                let fixed = score.rose() && fixes.support_promotion(against);
                // Where no score varies, the suite's z has nothing to go by, and proven fixes
                // decide. They wait a few rounds, since one can miss cases that now flake.
                let by_fixes = fixed && !any_score_varied(experiment);
                let waited = experiment.rounds >= STEADY_TRIALS || experiment.is_last_round();
                this.higher = score.is_higher() || (by_fixes && waited);
                may_rise = !this.higher && (by_fixes || score.may_be_higher(fixed));
            }
        }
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
    experiment.measured().any(|case| {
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
