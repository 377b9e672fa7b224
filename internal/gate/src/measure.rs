//! One agent's score with a 95% interval, over all cases or a random sample. Nothing is compared.
//!
//! The score is the weighted mean, over all cases, of what each scores on average. The interval
//! holds every value that the trials don't refute, if part of the scores may be a 0 or a 1 that no
//! trial happened to show. So it has a width even when all trials agree. For one trial each of
//! equal cases that pass or fail, it is Wilson's interval with a continuity correction.

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{CaseInfo, stats::weighted_mean};

/// The two-sided 95% point of the normal distribution.
const Z: f64 = 1.96;

/// A case that is to be run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DrawnCase {
    /// Its position among the cases that it was drawn from.
    pub case: usize,
    /// How much weight it stands for: its own, and that of cases that were not drawn.
    weight: f64,
    /// The chance that it had of being drawn.
    chance: f64,
}

/// Draws `count` of the cases, each with a chance in proportion to its weight, so that no heavy
/// case is missed. With a `count` of all that have weight or more, it takes just those.
pub fn draw(cases: &[CaseInfo], count: usize, seed: u64) -> Vec<DrawnCase> {
    let weight = |case: usize| cases[case].weight;
    let mut left: Vec<_> = (0..cases.len()).filter(|&case| weight(case) > 0.0).collect();
    left.sort_by(|&one, &other| weight(one).total_cmp(&weight(other)));
    let mut places = count.min(left.len());
    let mut total: f64 = left.iter().map(|&case| weight(case)).sum();
    let mut drawn = Vec::with_capacity(places);
    // A case that outweighs one place is sure to be drawn.
    while let Some(&case) = left.last()
        && (places == left.len() || (places > 1 && weight(case) * places as f64 >= total))
    {
        drawn.push(DrawnCase { case, weight: weight(case), chance: 1.0 });
        (places, total) = (places - 1, total - weight(case));
        left.pop();
    }
    // The others are laid end to end in a random order, and drawn at even steps.
    let random = |text: &str| xxh3_64_with_seed(text.as_bytes(), seed);
    left.sort_by_cached_key(|&case| random(&cases[case].id));
    let step = left.iter().map(|&case| weight(case)).sum::<f64>() / places as f64;
    let mut to_next = step * (random("") >> 11) as f64 / (1u64 << 53) as f64;
    for case in left {
        to_next -= weight(case);
        if to_next < 0.0 && drawn.len() < count {
            drawn.push(DrawnCase { case, weight: step, chance: (weight(case) / step).min(1.0) });
            to_next += step;
        }
    }
    drawn.sort_by_key(|drawn| drawn.case);
    drawn
}

/// A score with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ScoreEstimate {
    /// Over the cases that have a scored trial.
    pub score: f64,
    /// The interval's lower end.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
}

/// The estimate from each drawn case's scores, of which there should be `trials`. A trial that is
/// missing counts for nothing in the score, and as anything from 0 to 1 in the interval. `None` if
/// all are missing.
pub fn estimate(cases: &[(DrawnCase, Vec<f64>)], trials: u32) -> Option<ScoreEstimate> {
    let scored = || cases.iter().filter(|(_, scores)| !scores.is_empty());
    let score = weighted_mean(scored().map(|(case, scores)| (case.weight, mean(scores))))?;
    let weight = |(case, scores): &(DrawnCase, Vec<f64>)| {
        case.weight * scores.len() as f64 / f64::from(trials)
    };
    let known: f64 = scored().map(weight).sum();
    let share_known = known / cases.iter().map(|(case, _)| case.weight).sum::<f64>();
    let bound = |of: fn(f64) -> f64| {
        let parts = scored().map(|it| CasePart::new(weight(it) / known, it.0.chance, &it.1, of));
        share_known * lower_bound(&Vec::from_iter(parts))
    };
    Some(ScoreEstimate { score, low: bound(|it| it), high: 1.0 - bound(|it| 1.0 - it) })
}

fn mean(scores: &[f64]) -> f64 {
    scores.iter().sum::<f64>() / scores.len() as f64
}

/// One case's part in the score.
struct CasePart {
    /// The shares of all cases add up to 1.
    share: f64,
    /// How far its error is that of the draw, from 0 to 1. The rest is that of the agent's noise.
    of_draw: f64,
    trials: f64,
    mean: f64,
    mean_square: f64,
}

impl CasePart {
    fn new(share: f64, chance: f64, scores: &[f64], of: fn(f64) -> f64) -> Self {
        let scores: Vec<_> = scores.iter().map(|&score| of(score)).collect();
        let (trials, squares) = (scores.len() as f64, scores.iter().map(|score| score * score));
        // One trial shows no noise. The differences between cases, which include it, stand in.
        let of_draw = if scores.len() == 1 { 1.0 } else { 1.0 - chance };
        let mean_square = squares.sum::<f64>() / trials;
        Self { share, of_draw, trials, mean: mean(&scores), mean_square }
    }

    /// Its part in the variance of the score, from that of a drawn case and that of a trial.
    fn variance(&self, of_case: f64, of_trial: f64) -> f64 {
        let noise = (1.0 - self.of_draw) * of_trial / self.trials;
        self.share.powi(2) * (self.of_draw * of_case + noise)
    }
}

/// The lowest true score from which this one is within chance.
fn lower_bound(cases: &[CasePart]) -> f64 {
    let sum = |of: &dyn Fn(&CasePart) -> f64| cases.iter().map(of).sum::<f64>();
    let score = sum(&|case| case.share * case.mean);
    let drawn = cases.iter().map(|case| (case.share * case.of_draw, case.mean));
    let centre = weighted_mean(drawn).unwrap_or(score);
    let seen = sum(&|case| {
        let spread = (case.mean_square - case.mean.powi(2)).max(0.0);
        let noise = spread * case.trials / (case.trials - 1.0).max(1.0);
        case.variance((case.mean - centre).powi(2), noise)
    });
    let squares = sum(&|case| case.variance(case.mean.powi(2), case.mean_square));
    let steps = cases.iter().map(|it| it.share * (it.of_draw + (1.0 - it.of_draw) / it.trials));
    let corrected = score - steps.fold(0.0, f64::max) / 2.0;
    if corrected <= 0.0 {
        return 0.0;
    }
    // If only a share `kept` of all scores are like those seen and the rest are 0, the mean is
    // kept·score and the variance kept²·seen + kept·(1 − kept)·squares. At the bound, `corrected`
    // is Z deviations above that mean, which is a quadratic equation in `kept`.
    let a = score.powi(2) + Z * Z * (squares - seen);
    let b = 2.0 * corrected * score + Z * Z * squares;
    let c = corrected.powi(2);
    score * 2.0 * c / (b + (b * b - 4.0 * a * c).max(0.0).sqrt())
}
