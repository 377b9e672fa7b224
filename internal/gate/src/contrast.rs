//! The difference between two sides over many cases, and how much of it noise could explain.

use super::TOLERANCE;

/// What the suite's tests need to know of some values.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moments {
    pub count: f64,
    pub mean: f64,
    /// The sum of squared distances from the mean.
    pub squares: f64,
    pub min: f64,
    pub max: f64,
}

impl Moments {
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

/// A comparison stratified by case. Its variance is that of shuffling each case's trials between
/// the sides, which for pass or fail scores makes it the Cochran–Mantel–Haenszel test.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Contrast {
    weight: f64,
    squared_weights: f64,
    sum: f64,
    variance: f64,
    /// The variance that one round would have had.
    first_variance: f64,
    /// The most that swapping two trials could move `sum`.
    step: f64,
}

impl Contrast {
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
        self.first_variance += variance * if live { 2.0 } else { 1.0 + 1.0 / before.count };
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
    pub fn difference(&self) -> f64 {
        // Gains and losses that cancel leave a rounding error, which must not count as a gain.
        if self.sum.abs() > 1e-9 * self.step { self.sum / self.weight } else { 0.0 }
    }

    pub fn standard_error(&self) -> f64 {
        self.variance.sqrt() / self.weight
    }

    /// The z that raises doubts.
    pub fn rough_z(&self) -> f64 {
        if self.variance > 0.0 { self.sum / self.variance.sqrt() } else { 0.0 }
    }

    /// The z that decides. Without its continuity correction, a nearly steady suite, whose sum can
    /// take only a few values, would be rejected several times too often.
    pub fn z(&self) -> f64 {
        let corrected = (self.sum.abs() - self.step / 2.0).max(0.0);
        if self.variance > 0.0 { corrected.copysign(self.sum) / self.variance.sqrt() } else { 0.0 }
    }

    /// The drop, spread over the suite, that is `z` standard errors of one round. Flaking cases
    /// make up such a drop, so it brings a variance of its own.
    pub fn drop_at(&self, z: f64) -> f64 {
        let scale = z * z / (self.weight * self.weight);
        let (own, rest) = (scale * self.squared_weights, scale * self.first_variance);
        // Solves drop² = rest + own · drop · (1 − drop).
        ((own + (own * own + 4.0 * (1.0 + own) * rest).sqrt()) / (2.0 + 2.0 * own)).min(1.0)
    }
}
