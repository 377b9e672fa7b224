//! The test of the whole suite, which is repeated after each round: what the rounds so far show, and
//! whether to run another.

mod score;

pub use score::ScoreDrop;

use self::score::ScoreTest;
use crate::{
    Against, Limit, Side, TOLERANCE,
    case_test::{Assessment, DropTests, FixTests},
    design::Design,
    limit::LimitStatus,
    observations::Observations,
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
    pub fn run(
        design: &Design,
        observed: &Observations,
        drops: &DropTests,
        fixes: &FixTests,
    ) -> Self {
        let (mut this, policy) = (Self::default(), &design.policy);
        if policy.sharding.is_slice() {
            return this;
        }
        let (mut in_doubt, mut may_rise, mut cached) = (false, false, false);
        for against in Against::BOTH {
            let Some(score) = ScoreTest::run(design, observed, drops, against) else { continue };
            let (drop, may_drop) = score.drop();
            this.score_drops[against as usize] = drop;
            this.error_excesses.extend(ErrorExcess::test(design, observed, against));
            in_doubt |= may_drop;
            cached |= score.rests_on_cache;
            if design.baselines.primary() == Some(against) {
                let fixed = score.rose() && fixes.support_promotion(design);
                // Where no score varies, the suite's z has nothing to go by, and proven fixes decide.
                // They wait for a few rounds, since one round can miss cases that now flake.
                let by_fixes = fixed && !any_score_varied(observed);
                let waited =
                    observed.rounds >= STEADY_TRIALS || design.is_last_round(observed.rounds);
                this.higher = score.is_higher() || (by_fixes && waited);
                may_rise = !this.higher && (by_fixes || score.may_be_higher(fixed));
            }
        }
        if !policy.partial {
            let test = |limit: Limit| (limit.clone(), limit.test(design, observed));
            this.limits = Limit::all(policy).map(test).collect();
            in_doubt |=
                may_rise && (design.trades() || !single_cases_reject(design, observed, drops));
        }
        in_doubt |= this.limits.iter().any(|(_, status)| matches!(status, LimitStatus::InDoubt(_)));
        in_doubt |= this.error_excess(ExcessStatus::InDoubt).is_some();
        // Cached trials settle nothing, so they earn another round even if theirs was to be the last.
        let allowed = !design.is_last_round(observed.rounds) || (cached && policy.may_add_rounds());
        Self { needs_round: in_doubt && allowed && !this.rejects(design), ..this }
    }

    /// Whether the score is shown to be lower than either baseline's.
    pub fn is_lower(&self) -> bool {
        self.score_drops.iter().any(ScoreDrop::is_shown)
    }

    pub fn error_excess(&self, status: ExcessStatus) -> Option<&ErrorExcess> {
        self.error_excesses.iter().find(|excess| excess.status == status)
    }

    fn rejects(&self, design: &Design) -> bool {
        let [live, snapshot] = self.score_drops.each_ref().map(ScoreDrop::is_shown);
        // A better trade can outweigh a lower score than the snapshot's.
        live || (snapshot && !design.trades())
            || self.error_excess(ExcessStatus::Shown).is_some()
            || self.limits.iter().any(|(_, status)| matches!(status, LimitStatus::Broken(_)))
    }
}

/// Whether any case's score has differed between the trials of one agent.
fn any_score_varied(observed: &Observations) -> bool {
    observed.measured().any(|case| {
        let live = |side| Moments::of(case.scored(side).iter().map(|trial| trial.score));
        let stored = case.stored().map(|stored| stored.total.moments());
        let mut samples = Side::BOTH.into_iter().filter_map(live).chain(stored);
        samples.any(|scores| scores.max - scores.min > TOLERANCE)
    })
}

/// Whether the tests of single cases already reject, so that a higher score could not promote.
fn single_cases_reject(design: &Design, observed: &Observations, drops: &DropTests) -> bool {
    let mut regressions = 0;
    observed.cases().map(|case| Assessment::of(design, drops, case)).any(|case| {
        regressions += usize::from(case.regression.is_some());
        case.critical || case.must_pass_broken || regressions > design.policy.allow_regressions
    })
}
