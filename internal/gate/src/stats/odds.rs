//! The odds that a case passes less often than it did, under a prior for real agents' pass rates.
//!
//! They choose which trials to run and decide nothing, so a wrong prior only costs calls or power.

/// Pass rates, and the share of real agents' cases near each. They follow the repeated runs of
/// antoinezambelli/forge (Antoine Zambelli, MIT).
const PRIOR: [(f64, f64); 7] = [
    (0.005, 0.11),
    (0.1, 0.09),
    (0.35, 0.08),
    (0.65, 0.1),
    (0.85, 0.08),
    (0.95, 0.11),
    (0.998, 0.43),
];

/// How many of some trials passed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Passes {
    pub passed: u32,
    pub trials: u32,
}

impl Passes {
    pub fn of(trials: impl IntoIterator<Item = bool>) -> Self {
        trials.into_iter().fold(Self::default(), Self::and)
    }

    /// With one more trial.
    pub fn and(self, passed: bool) -> Self {
        Self { passed: self.passed + u32::from(passed), trials: self.trials + 1 }
    }

    fn likelihood(self, rate: f64) -> f64 {
        rate.powi(self.passed as i32) * (1.0 - rate).powi((self.trials - self.passed) as i32)
    }
}

/// That a solid case now passes half as often, or that one that mostly passed now never does.
pub fn of_fall(before: Passes, after: Passes) -> f64 {
    bayes_factor(before, after, |rate| match rate {
        0.8.. => Some(rate / 2.0),
        0.5.. => Some(0.02),
        _ => None,
    })
}

/// That a case has lost this share of its passes.
pub fn of_loss(before: Passes, after: Passes, share: f64) -> f64 {
    bayes_factor(before, after, |rate| Some(rate * (1.0 - share)))
}

/// The likelihood of `after` if each rate `became` another, over that if it stayed the same.
fn bayes_factor(before: Passes, after: Passes, became: impl Fn(f64) -> Option<f64>) -> f64 {
    let (mut changed, mut same) = (0.0, f64::MIN_POSITIVE);
    for (rate, share) in PRIOR {
        let weight = share * before.likelihood(rate);
        changed += became(rate).map_or(0.0, |new| weight * after.likelihood(new));
        same += weight * after.likelihood(rate);
    }
    changed / same
}
