//! The confidence bound on an error rate, for calibrating judges and verifiers.

/// The exact (Clopper-Pearson) one-sided bound: the rate at which `count` or fewer out of `of` would
/// be seen with a probability of `1 - confidence`.
pub fn upper_bound(count: u64, of: u64, confidence: f64) -> f64 {
    if count >= of {
        return 1.0;
    }
    let (mut low, mut high) = (0.0, 1.0);
    for _ in 0..52 {
        let rate = f64::midpoint(low, high);
        *if at_most(count, of, rate) > 1.0 - confidence { &mut low } else { &mut high } = rate;
    }
    high
}

/// The binomial distribution function. Terms are kept as logarithms, since the first ones underflow.
fn at_most(count: u64, of: u64, rate: f64) -> f64 {
    let odds = rate.ln() - (-rate).ln_1p();
    let mut term = of as f64 * (-rate).ln_1p();
    let mut sum = term.exp();
    for seen in 0..count {
        term += ((of - seen) as f64 / (seen + 1) as f64).ln() + odds;
        sum += term.exp();
    }
    sum
}
