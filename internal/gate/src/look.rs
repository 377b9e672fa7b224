//! A look at the whole suite after a round: what is shown, and whether to run another.

use super::{
    Against, Gate, Limit, Sharding, Side,
    bounds::{Bounds, MAX_ROUNDS},
    contrast::{Contrast, Moments},
    evidence::Proof,
    ledger::Entry,
    limit::Standing,
    own_errors::{Excess, ExcessStanding},
};

/// What the rounds so far show.
#[derive(Debug, Default)]
pub(super) struct Look {
    /// By [`Against`].
    pub falls: [Fall; 2],
    /// Whether the candidate is shown to be better than the primary baseline.
    pub higher: bool,
    pub limits: Vec<(Limit, Standing)>,
    /// Where the candidate has more errors of its own than a baseline.
    pub errors: Vec<Excess>,
    /// Whether another round could change the verdict.
    pub in_doubt: bool,
}

/// Whether the suite's score fell against one baseline.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Fall {
    #[default]
    NotShown,
    /// It looks lower, and the accept entry at this position covers that.
    Accepted(usize),
    /// It is shown to be lower, by this much.
    Shown(f64),
}

impl Fall {
    pub fn is_shown(&self) -> bool {
        matches!(self, Self::Shown(_))
    }
}

/// The suite against one baseline.
#[derive(Default)]
struct Trend {
    all: Contrast,
    /// Without the cases that are accepted or proven to have regressed. Those answer for
    /// themselves, and would otherwise reject again what the policy or an entry allows.
    rest: Contrast,
    /// Whether it rests on cached trials, which decide nothing.
    stale: bool,
}

/// What a second and a dollar are worth in score.
#[derive(Clone, Copy, Default)]
pub(super) struct Prices {
    second: f64,
    dollar: f64,
}

impl Prices {
    fn worth(self, trial: &Entry) -> f64 {
        let dollars = f64::from(trial.cost.unwrap_or(0.0));
        trial.score - self.second * f64::from(trial.seconds) - self.dollar * dollars
    }
}

impl Gate {
    pub(super) fn is_last_round(&self) -> bool {
        self.rounds >= self.policy.fixed_rounds().unwrap_or(MAX_ROUNDS)
    }

    fn may_add_rounds(&self) -> bool {
        self.policy.reruns && self.policy.sharding == Sharding::Off
    }

    pub(super) fn trades(&self) -> bool {
        self.policy.trades() && self.baselines.live.is_some()
    }

    pub(super) fn take_look(&self) -> Look {
        let mut look = Look::default();
        if self.policy.sharding.is_slice() {
            return look;
        }
        let (mut may_rise, mut stale) = (false, false);
        for against in Against::BOTH {
            let Some(trend) = self.trend(against) else { continue };
            let (fall, in_doubt) = self.fall(against, &trend);
            look.falls[against as usize] = fall;
            look.in_doubt |= in_doubt;
            look.errors.extend(self.excess_errors(against));
            stale |= trend.stale;
            if self.baselines.primary() == Some(against) {
                let by_suite = !trend.stale && trend.all.z() >= self.bounds.higher;
                let rose = trend.all.difference() > 0.0;
                let fixed = rose && self.fixes_suggest_gain();
                let by_fixes = fixed && !self.is_noisy();
                look.higher = by_suite
                    || (rose && !self.policy.reruns)
                    || (by_fixes && self.no_loss_could_hide());
                // A proven fix is a reason to look as closely as for a drop.
                let doubt = if fixed { Bounds::doubt_lower } else { Bounds::doubt_higher };
                let doubt = doubt(&self.bounds, against, self.rounds).min(self.bounds.higher);
                may_rise = !look.higher && (by_fixes || trend.all.rough_z() > doubt);
            }
        }
        if !self.policy.partial {
            let limits = Limit::all(&self.policy).into_iter();
            look.limits = limits.map(|limit| (limit.clone(), self.standing(&limit))).collect();
        }
        look.in_doubt |= look.limits.iter().any(|(_, s)| matches!(s, Standing::Doubtful(_)));
        look.in_doubt |=
            may_rise && !self.policy.partial && (self.trades() || !self.case_rejects());
        let errors = |standing| look.errors.iter().any(|excess| excess.standing == standing);
        let (errs_more, may_err_more) =
            (errors(ExcessStanding::Shown), errors(ExcessStanding::Doubtful));
        look.in_doubt |= may_err_more;
        let shown = |against: Against| look.falls[against as usize].is_shown();
        // A trade can outweigh a lower score than the snapshot's.
        let rejected = errs_more
            || shown(Against::Live)
            || (shown(Against::Snapshot) && !self.trades())
            || look.limits.iter().any(|(_, standing)| matches!(standing, Standing::Broken(_)));
        // A round that rests on the cache can't settle a doubt, even if it was to be the only one.
        let owed = stale && self.may_add_rounds();
        look.in_doubt &= !rejected && (owed || !self.is_last_round());
        look
    }

    /// Whether the suite's score fell, and whether that is still in doubt.
    fn fall(&self, against: Against, trend: &Trend) -> (Fall, bool) {
        let bound = self.bounds.lower;
        let shown = self.policy.reruns && !trend.stale && trend.rest.z() <= -bound;
        let doubt = self.bounds.doubt_lower(against, self.rounds).min(bound);
        if !shown && trend.rest.rough_z() >= -doubt {
            return (Fall::NotShown, false);
        }
        for (position, entry) in self.policy.accepts.iter().enumerate() {
            if entry.case.is_none() && entry.holds(against, &self.baselines) {
                match self.standing(&Limit::Score(entry.down_to)) {
                    _ if self.policy.partial => return (Fall::Accepted(position), false),
                    Standing::Kept => return (Fall::Accepted(position), false),
                    Standing::Doubtful(_) => return (Fall::Accepted(position), true),
                    Standing::Broken(_) | Standing::Unmeasurable => {}
                }
            }
        }
        let by = -trend.rest.difference();
        if shown { (Fall::Shown(by), false) } else { (Fall::NotShown, true) }
    }

    fn trend(&self, against: Against) -> Option<Trend> {
        let live = against == Against::Live;
        let stored = self.pools.iter().any(|pool| pool.stored > 0);
        if if live { self.baselines.live.is_none() } else { !stored } {
            return None;
        }
        let prices = if live && self.trades() { self.prices() } else { Prices::default() };
        let mut trend = Trend::default();
        for (index, case) in self.measured() {
            let Some((before, after)) = self.sides(index, against, prices) else { continue };
            let cached = |side| self.ledger.all(index, side)[0].cached;
            trend.stale |= self.rounds == 1
                && ((cached(Side::Candidate) && self.may_add_rounds())
                    || (live && cached(Side::Baseline)));
            trend.all.add(case.weight, &before, &after, live);
            // A trade weighs every case, regressed or not.
            let proven = !self.trades()
                && (self.inquiries.get(&index))
                    .is_some_and(|i| i.drops.iter().any(|drop| drop.proof == Proof::Proven))
                && self.suite_entry_covering(index, against).is_none();
            let accepted = self.entries(index).any(|(_, e)| e.holds(against, &self.baselines));
            if !proven && !accepted {
                trend.rest.add(case.weight, &before, &after, live);
            }
        }
        Some(trend)
    }

    /// A case's baseline and candidate over the whole rounds.
    ///
    /// These are the first trials by number, whatever they were run for. Taking all that a suspect
    /// has would favour the side that was unlucky in screening.
    pub(super) fn sides(
        &self,
        case: usize,
        against: Against,
        prices: Prices,
    ) -> Option<(Moments, Moments)> {
        let moments = |trials: &[Entry]| Moments::of(trials.iter().map(|t| prices.worth(t)));
        let before = match against {
            Against::Snapshot => self.cases[case].stored.as_ref()?.total.moments(),
            Against::Live => moments(self.round_trials(case, Side::Baseline, self.rounds))?,
        };
        Some((before, moments(self.round_trials(case, Side::Candidate, self.rounds))?))
    }

    /// A side's trials in the first `rounds` rounds, less a cached one once there are fresh ones.
    pub(super) fn round_trials(&self, case: usize, side: Side, rounds: u32) -> &[Entry] {
        match self.ledger.first(case, side, rounds) {
            [first, fresh @ ..] if first.cached && !fresh.is_empty() => fresh,
            trials => trials,
        }
    }

    /// Latency and cost count relative to their mean over both sides, so the weights have no unit.
    fn prices(&self) -> Prices {
        let (mut count, mut seconds, mut dollars) = (0.0, 0.0, 0.0);
        let mut priced = [false; 2];
        for (index, _) in self.measured() {
            for side in Side::BOTH {
                for trial in self.round_trials(index, side, self.rounds) {
                    count += 1.0;
                    seconds += f64::from(trial.seconds);
                    dollars += f64::from(trial.cost.unwrap_or(0.0));
                    priced[side as usize] |= trial.cost.is_some();
                }
            }
        }
        let price = |weight: f64, sum: f64| if sum > 0.0 { weight * count / sum } else { 0.0 };
        // An agent that reports no cost is not free.
        let cost_weight = if priced == [true; 2] { self.policy.cost_weight } else { 0.0 };
        Prices {
            second: price(self.policy.latency_weight, seconds),
            dollar: price(cost_weight, dollars),
        }
    }
}
