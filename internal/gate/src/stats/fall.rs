//! Whether and where scores fall, from one list of them to the next.
//!
//! A score counts as high or low by a cut, so that a small but steady fall of a graded score shows
//! as clearly as one from passing to failing.

use crate::TOLERANCE;

/// The rates of high scores before and after a fall, with the weight of each pair.
const FALLS: [(f64, f64, f64); 12] = [
    (0.99, 0.01, 0.3),
    (0.99, 0.2, 0.1),
    (0.99, 0.5, 0.15),
    (0.99, 0.7, 0.03),
    (0.9, 0.05, 0.07),
    (0.9, 0.3, 0.1),
    (0.9, 0.55, 0.03),
    (0.75, 0.02, 0.06),
    (0.75, 0.3, 0.04),
    (0.5, 0.01, 0.08),
    (0.5, 0.12, 0.02),
    (0.3, 0.01, 0.02),
];

/// The e-value below which a fall is not worth more trials.
const FUTILE: f64 = 0.03;
/// How many pairs a comparison starts with. They prove a total break.
const FIRST_PAIRS: usize = 6;

/// Where a comparison of two lists stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    /// The first is shown to be higher.
    Higher,
    /// It is not, and more trials are unlikely to show it.
    NotHigher,
    /// It needs this many scores of each.
    Open { pairs: usize },
}

/// Compares two lists pair by pair, and stops at the first boundary that it crosses. If they come
/// from one agent, the result is `Higher` with a chance of at most 1 in `threshold`.
pub fn compare(before: &[f64], after: &[f64], threshold: f64) -> Comparison {
    let mut pairs = FIRST_PAIRS;
    while pairs <= before.len().min(after.len()) {
        let (before, after) = (&before[..pairs], &after[..pairs]);
        let (cut, choices) = best_cut(before, after);
        let (before, after) = (Counts::of(before, cut), Counts::of(after, cut));
        // As for `EValue`: the likelihood of a fall, over that of both at the mean of its rates.
        let ratio = |&(high, low, weight): &(f64, f64, f64)| {
            let shared = f64::midpoint(high, low);
            let fall = before.log_chance(high) + after.log_chance(low);
            weight * (fall - before.log_chance(shared) - after.log_chance(shared)).exp()
        };
        let e_value: f64 = FALLS.iter().map(ratio).sum();
        // The cut was chosen to fit these scores.
        if e_value >= threshold * choices as f64 {
            return Comparison::Higher;
        } else if e_value < FUTILE {
            return Comparison::NotHigher;
        }
        pairs += (pairs / 2).next_multiple_of(2);
    }
    Comparison::Open { pairs }
}

/// The chance that the one fall is after each list but the last, from odds of `prior` before any
/// score. The first list must have higher scores than the last.
pub fn chances(lists: &[&[f64]], prior: &[f64]) -> Vec<f64> {
    let (cut, _) = best_cut(lists[0], lists[prior.len()]);
    let counts: Vec<_> = lists.iter().map(|scores| Counts::of(scores, cut)).collect();
    let logs = FALLS.map(|(high, low, weight)| {
        let all_low: f64 = counts.iter().map(|counts| counts.log_chance(low)).sum();
        let raise = |log: &mut f64, counts: &Counts| {
            *log += counts.log_chance(high) - counts.log_chance(low);
            Some(*log)
        };
        Vec::from_iter(counts[..prior.len()].iter().scan(all_low + weight.ln(), raise))
    });
    let most = logs.iter().flatten().copied().fold(f64::MIN, f64::max);
    let odds = |place: usize| logs.iter().map(|logs| (logs[place] - most).exp()).sum::<f64>();
    let odds: Vec<_> = prior.iter().enumerate().map(|(place, it)| it * odds(place)).collect();
    let total: f64 = odds.iter().sum();
    odds.into_iter().map(|odds| odds / total).collect()
}

/// The cut that leaves the most of `before` above it and of `after` below, and how many there were
/// to choose from.
fn best_cut(before: &[f64], after: &[f64]) -> (f64, usize) {
    let mut scores = [before, after].concat();
    scores.sort_by(f64::total_cmp);
    scores.dedup_by(|later, earlier| *later - *earlier < TOLERANCE);
    let share = |scores: &[f64], cut| Counts::of(scores, cut).high / scores.len() as f64;
    let cuts = scores.windows(2).map(|pair| pair[0].midpoint(pair[1]));
    let gaps = cuts.map(|cut| (share(before, cut) - share(after, cut), cut));
    let best = gaps.max_by(|one, other| one.0.total_cmp(&other.0));
    (best.map_or(0.5, |(_, cut)| cut), scores.len().saturating_sub(1).max(1))
}

/// How many scores are on each side of a cut.
struct Counts {
    high: f64,
    low: f64,
}

impl Counts {
    fn of(scores: &[f64], cut: f64) -> Self {
        let high = scores.iter().filter(|&&score| score > cut).count();
        Self { high: high as f64, low: (scores.len() - high) as f64 }
    }

    fn log_chance(&self, rate: f64) -> f64 {
        self.high * rate.ln() + self.low * (1.0 - rate).ln()
    }
}
