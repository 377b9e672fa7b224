//! The difference between two sides over many cases, and how much of it noise could explain.

use crate::TOLERANCE;

/// The count, mean, spread and range of a sample.
#[derive(Clone, Copy, Debug)]
pub struct Moments {
    pub count: f64,
    pub mean: f64,
    /// The sum of squared deviations from the mean.
    pub squares: f64,
    pub min: f64,
    pub max: f64,
}

impl Moments {
    /// By Welford's method. `None` for an empty sample.
    pub fn of(mut values: impl Iterator<Item = f64>) -> Option<Self> {
        let first = values.next()?;
        let mut all = Self { count: 1.0, mean: first, squares: 0.0, min: first, max: first };
        for value in values {
            let distance = value - all.mean;
            all.count += 1.0;
            all.mean += distance / all.count;
            all.squares += distance * (value - all.mean);
            all.min = all.min.min(value);
            all.max = all.max.max(value);
        }
        Some(all)
    }
}

/// A weighted difference of means, with each case as a stratum. Its variance is that of permuting
/// each case's trials between the sides. For pass or fail scores this is the
/// Cochran–Mantel–Haenszel test.
#[derive(Clone, Copy, Debug, Default)]
pub struct StratifiedDifference {
    weight: f64,
    squared_weights: f64,
    /// The weighted sum of the cases' differences.
    sum: f64,
    /// The variance of `sum`.
    variance: f64,
    one_round_variance: f64,
    /// The most that swapping two trials could move `sum`.
    step: f64,
}

impl StratifiedDifference {
    /// Adds a case. `live` is whether `before` gains a trial in each round, as `after` does.
    pub fn add(&mut self, weight: f64, before: &Moments, after: &Moments, live: bool) {
        let range = before.max.max(after.max) - before.min.min(after.min);
        if range <= TOLERANCE {
            return self.add_exact(weight, 0.0);
        }
        let difference = after.mean - before.mean;
        self.add_exact(weight, difference);
        let count = before.count + after.count;
        let between = difference * difference * before.count * after.count / count;
        let variance = weight * weight * (before.squares + after.squares + between) / (count - 1.0);
        let scale = 1.0 / before.count + 1.0 / after.count;
        self.variance += variance * scale;
        self.one_round_variance += variance * if live { 2.0 } else { 1.0 + 1.0 / before.count };
        self.step = self.step.max(weight * range * scale);
    }

    /// Adds a case whose difference is known without noise.
    pub fn add_exact(&mut self, weight: f64, difference: f64) {
        self.weight += weight;
        self.squared_weights += weight * weight;
        if difference.abs() > TOLERANCE {
            self.sum += weight * difference;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.weight == 0.0
    }

    /// The candidate's weighted mean less the baseline's.
    pub fn estimate(&self) -> f64 {
        // Gains and losses that cancel leave a rounding error, which must not count as a gain.
        if self.sum.abs() > 1e-9 * self.step { self.sum / self.weight } else { 0.0 }
    }

    /// The weighted sum of the cases' differences.
    pub fn sum(&self) -> f64 {
        self.sum
    }

    pub fn standard_error(&self) -> f64 {
        self.variance.sqrt() / self.weight
    }

    /// The uncorrected z, which only decides whether to run another round.
    pub fn uncorrected_z(&self) -> f64 {
        if self.variance > 0.0 { self.sum / self.variance.sqrt() } else { 0.0 }
    }

    /// The test statistic. It has a continuity correction, since the sum of a nearly steady suite
    /// takes only a few values and would be rejected several times too often.
    pub fn z(&self) -> f64 {
        let corrected = (self.sum.abs() - self.step / 2.0).max(0.0);
        if self.variance > 0.0 { corrected.copysign(self.sum) / self.variance.sqrt() } else { 0.0 }
    }

    /// The drop, spread over the suite, that equals `z` standard errors of one round. Such a drop
    /// consists of cases that start to flake, so it adds variance of its own.
    pub fn drop_at(&self, z: f64) -> f64 {
        let scale = z * z / (self.weight * self.weight);
        let (own, rest) = (scale * self.squared_weights, scale * self.one_round_variance);
        // Solves drop² = rest + own · drop · (1 − drop).
        ((own + (own * own + 4.0 * (1.0 + own) * rest).sqrt()) / (2.0 + 2.0 * own)).min(1.0)
    }
}
