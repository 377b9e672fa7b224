//! How the error rate is split over the gate's tests, and the bounds that follow.

use super::{Against, Baselines, Policy};

/// The most whole rounds that the gate adds up to by itself.
pub(super) const MAX_ROUNDS: u32 = 8;

#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds {
    /// The error rate that this gate may spend each way.
    pub rate: f64,
    /// The part of it for single cases, against one baseline.
    pub cases: f64,
    /// The p-value at which the candidate is shown to have more errors than one baseline.
    pub errors: f64,
    /// The z at which the suite's score is shown to be lower than one baseline's.
    pub lower: f64,
    /// The z at which it is shown to be higher.
    pub higher: f64,
    both: bool,
}

impl Bounds {
    pub fn new(policy: &Policy, baselines: &Baselines) -> Self {
        let rate = policy.error_rate * policy.share;
        let both = baselines.live.is_some() && baselines.snapshot.is_some();
        let each = if both { rate / 2.0 } else { rate };
        let bound = |rate: f64| match policy.fixed_rounds() {
            Some(_) => z_for(rate / 2.0),
            // The level of one look out of up to eight. Most runs stop early, so it is well above
            // an eighth, but less so as the rate shrinks. The simulation checks both constants.
            None => z_for(rate * 0.26 * (rate / 0.01).powf(0.12).min(1.0)),
        };
        let cases = each * 0.3 / f64::from(policy.sharding.count());
        Self { rate, cases, errors: each / 4.0, lower: bound(each), higher: bound(rate), both }
    }

    /// How far below zero z must be, after this many rounds, to be worth another.
    pub fn doubt_lower(&self, against: Against, rounds: u32) -> f64 {
        match against {
            // A snapshot's many trials make it the better guide.
            Against::Live if self.both => doubt(1.2, 0.05, rounds),
            Against::Live => doubt(0.65, 0.05, rounds),
            Against::Snapshot => doubt(0.85, 0.0, rounds),
        }
    }

    /// How far above zero z must be, after this many rounds, to be worth another.
    pub fn doubt_higher(&self, against: Against, rounds: u32) -> f64 {
        match against {
            Against::Live => doubt(1.1, 0.05, rounds),
            Against::Snapshot => doubt(1.3, 0.0, rounds),
        }
    }

    /// The drop that is caught about 4 times in 5, in standard errors of one round.
    pub fn detectable(&self, against: Against, policy: &Policy) -> f64 {
        let z = self.lower + 0.84;
        let rounds = match policy.fixed_rounds() {
            Some(rounds) => f64::from(rounds),
            // What the rounds that are added only on doubt are worth, by simulation.
            None if against == Against::Live => 4.6,
            None => 6.5,
        };
        // More rounds do nothing for the noise in a snapshot.
        let stuck = if against == Against::Snapshot { 0.1 } else { 0.0 };
        z * (stuck + (1.0 - stuck) / rounds).sqrt()
    }

    /// How many times running a change from `stored` identical trials must be seen: so many that
    /// no pass rate gives first the one streak and then the other more often than is allowed.
    pub fn streak(&self, stored: u32) -> Option<u32> {
        let stored = f64::from(stored.min(3));
        (1..=40).find(|&streak| {
            let streak = f64::from(streak);
            let worst = stored / (stored + streak);
            worst.powf(stored) * (1.0 - worst).powf(streak) <= self.rate / 2.0
        })
    }
}

/// A real change makes z grow with the root of the rounds, and noise does not.
fn doubt(factor: f64, growth: f64, rounds: u32) -> f64 {
    let rounds = f64::from(rounds);
    (factor + growth * (rounds - 1.0)) * rounds.sqrt()
}

/// The z that a standard normal exceeds with probability `tail`, to within 0.0005 (Abramowitz and
/// Stegun, 26.2.23).
pub(super) fn z_for(tail: f64) -> f64 {
    let t = (-2.0 * tail.ln()).sqrt();
    t - (2.515517 + t * (0.802853 + t * 0.010328))
        / (1.0 + t * (1.432788 + t * (0.189269 + t * 0.001308)))
}
