//! Statistics on plain numbers. Nothing here knows of cases, trials or policies.

/// The mean of `(weight, value)` pairs. `None` if they have no weight.
pub fn weighted_mean(values: impl IntoIterator<Item = (f64, f64)>) -> Option<f64> {
    let add =
        |(weights, sum), (weight, value): (f64, f64)| (weights + weight, sum + weight * value);
    let (weights, sum) = values.into_iter().fold((0.0, 0.0), add);
    (weights > 0.0).then(|| sum / weights)
}

/// Student's t for a two-sided 95% interval with these degrees of freedom, to within 0.004
/// (Abramowitz and Stegun, 26.7.5).
pub fn student_t_95(freedom: f64) -> f64 {
    match freedom {
        ..=1.0 => 12.706,
        ..=2.0 => 4.303,
        _ => [1.59, 2.556, 2.8225, 2.3723, 1.96].iter().fold(0.0, |sum, term| sum / freedom + term),
    }
}
