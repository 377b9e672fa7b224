//! Cases that rose in screening, and when proving them is enough to promote.

use super::{
    Against, Gate, Purpose, Sharding, Side, TOLERANCE, contrast::Moments, evidence::Proof,
    inquiry::Direction, look::Prices, record::STEADY_TRIALS,
};

/// The most rises that one fix's proof has to answer for. With more, more of them need proof.
const FIX_SPLIT: usize = 8;

impl Gate {
    /// How far a case's screening trial is above its primary baseline.
    fn screening_gain(&self, case: usize) -> Option<f64> {
        let before = match self.baselines.primary()? {
            Against::Live => self.ledger.scored(case, Side::Baseline).first()?.score,
            Against::Snapshot => self.sides(case, Against::Snapshot, Prices::default())?.0.mean,
        };
        Some(self.ledger.scored(case, Side::Candidate).first()?.score - before)
    }

    /// For each pool, whether nothing fell in screening but what is proven to have.
    pub(super) fn clean_pools(&self) -> Vec<bool> {
        let proven = |case| {
            self.inquiries.get(&case).is_some_and(|i| i.proofs()[..2].contains(&Proof::Proven))
        };
        let fell = |case| self.screening_gain(case).is_some_and(|gain| gain < -TOLERANCE);
        let mut clean = vec![self.is_measurable(); self.pools.len()];
        for (case, _) in self.measured().filter(|&(case, _)| fell(case) && !proven(case)) {
            clean[self.pool_index(case)] = false;
        }
        clean
    }

    pub(super) fn confirm_fixes(&mut self, in_pool: impl Fn(usize) -> bool) {
        let rose = |case: &usize| self.screening_gain(*case).is_some_and(|gain| gain > TOLERANCE);
        let cases = self.measured().map(|(case, _)| case);
        let rises: Vec<_> =
            cases.filter(|&case| in_pool(self.pool_index(case))).filter(rose).collect();
        self.fixes = rises.iter().map(|&case| (case, Proof::Cleared)).collect();
        for case in rises {
            self.confirm_fix(case);
        }
    }

    pub(super) fn confirm_fix(&mut self, case: usize) {
        let Some(against) = self.baselines.primary() else { return };
        let split = match self.policy.sharding {
            Sharding::Off if self.clean => self.fixes.len().min(FIX_SPLIT),
            Sharding::Off => 1,
            // A shard can't count the others' rises. Its error rate is already split over them all.
            sharding => FIX_SPLIT.div_ceil(sharding.count().into()),
        };
        let mut proof = self.change(case, against, Direction::Up, split).proof;
        // Such a case takes the longest to prove, and where that decides nothing it is just flaky.
        let only_names = self.policy.sharding == Sharding::Off && !self.clean;
        if only_names && proof.wanted() > 0 && self.still_mostly_fails(case) {
            proof = Proof::Cleared;
        }
        self.fixes.insert(case, proof);
        self.top_up(case, [proof.wanted(); 2], Purpose::Confirm);
    }

    fn still_mostly_fails(&self, case: usize) -> bool {
        let trials = self.ledger.scored(case, Side::Candidate);
        let failed = trials.iter().filter(|trial| !trial.passed).count();
        failed >= 3 && failed * 2 > trials.len()
    }

    /// Whether enough rounds are in for fixes to promote without the suite's test. One clean round
    /// can miss cases that now flake, and together those may outweigh a fix.
    pub(super) fn no_loss_could_hide(&self) -> bool {
        self.rounds >= STEADY_TRIALS || self.is_last_round()
    }

    /// Whether any case's score has differed between the trials of one agent.
    pub(super) fn is_noisy(&self) -> bool {
        self.measured().any(|(index, case)| {
            let scores = |side| self.ledger.scored(index, side).iter().map(|trial| trial.score);
            let live = Side::BOTH.into_iter().filter_map(|side| Moments::of(scores(side)));
            let stored = case.stored.iter().map(|stored| stored.total.moments());
            live.chain(stored).any(|scores| scores.max - scores.min > TOLERANCE)
        })
    }

    /// Whether fixes are proven and nothing speaks against them.
    pub(super) fn fixes_suggest_gain(&self) -> bool {
        let proven = self.fixes.values().filter(|&&proof| proof == Proof::Proven).count();
        // Against a snapshot, each proof already answers for every case.
        let enough = self.baselines.live.is_none() || proven * FIX_SPLIT >= self.fixes.len();
        self.clean && proven > 0 && enough
    }
}
