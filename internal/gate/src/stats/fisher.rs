//! Fisher's exact test, one-sided.
//!
//! A sample is `(events, trials)`. Both functions give the probability that `low` would have so few
//! of all the events, if the two samples had the same rate.

/// For the few trials of one case, which are tested again after each new one.
pub fn p_small(low: (u32, u32), high: (u32, u32)) -> f64 {
    let events = low.0 + high.0;
    let ways: f64 = (0..=low.0).map(|k| choose(low.1, k) * choose(high.1, events - k)).sum();
    ways / choose(low.1 + high.1, events)
}

fn choose(n: u32, k: u32) -> f64 {
    if k > n {
        return 0.0;
    }
    (0..k.min(n - k)).fold(1.0, |ways, i| ways * f64::from(n - i) / f64::from(i + 1))
}

/// For the trials of a whole suite. It works in logarithms, since the coefficients would overflow.
pub fn p_large(low: (u32, u32), high: (u32, u32)) -> f64 {
    let ln = |count: u32| f64::from(count).ln();
    let events = low.0 + high.0;
    let fewest = events.saturating_sub(high.1);
    // The ways to give `low` each number of the events, relative to the fewest that it can have.
    let (mut ln_ways, mut all_ways) = (0.0, vec![0.0]);
    for k in fewest..events.min(low.1) {
        ln_ways += ln(low.1 - k) + ln(events - k);
        ln_ways -= ln(k + 1) + ln(high.1 + k + 1 - events);
        all_ways.push(ln_ways);
    }
    let most = all_ways.iter().copied().fold(0.0, f64::max);
    let sum = |ways: &[f64]| ways.iter().map(|ways| (ways - most).exp()).sum::<f64>();
    sum(&all_ways[..=(low.0 - fewest) as usize]) / sum(&all_ways)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fishers_test_gives_the_textbook_figures() {
        for p in [p_small, p_large] {
            assert!((p((0, 4), (4, 4)) - 1.0 / 70.0).abs() < 1e-12);
            assert!((p((1, 4), (3, 4)) - 17.0 / 70.0).abs() < 1e-12);
        }
        assert!((p_large((50_000, 100_000), (50_000, 100_000)) - 0.5).abs() < 0.01);
    }
}
