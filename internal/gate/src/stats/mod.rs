//! Statistics on plain numbers. Nothing here knows of cases, trials or policies.

pub mod fall;
pub mod fisher;
pub mod odds;
pub mod sequential;
pub mod stratified;

/// The mean of `(weight, value)` pairs. `None` if they have no weight.
pub fn weighted_mean(values: impl IntoIterator<Item = (f64, f64)>) -> Option<f64> {
    let add =
        |(weights, sum), (weight, value): (f64, f64)| (weights + weight, sum + weight * value);
    let (weights, sum) = values.into_iter().fold((0.0, 0.0), add);
    (weights > 0.0).then(|| sum / weights)
}

/// The 95th percentile, by nearest rank.
pub fn p95(values: &mut [f32]) -> Option<f64> {
    let rank = (values.len() * 95).div_ceil(100).checked_sub(1)?;
    Some((*values.select_nth_unstable_by(rank, f32::total_cmp).1).into())
}

/// The z that a standard normal exceeds with probability `tail`, to within 0.0005 (Abramowitz and
/// Stegun, 26.2.23).
pub fn critical_z(tail: f64) -> f64 {
    let t = (-2.0 * tail.ln()).sqrt();
    t - (2.515517 + t * (0.802853 + t * 0.010328))
        / (1.0 + t * (1.432788 + t * (0.189269 + t * 0.001308)))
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
