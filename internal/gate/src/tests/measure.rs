//! The interval of `measure`. Add `--nocapture` to see the coverage.

use fastrand::Rng;

use crate::{
    CaseInfo,
    measure::{ScoreEstimate, draw, estimate},
    weighted_mean,
};

fn cases(weights: impl IntoIterator<Item = f64>) -> Vec<CaseInfo> {
    let case = |(at, weight)| CaseInfo { weight, ..CaseInfo::new(format!("case{at}")) };
    weights.into_iter().enumerate().map(case).collect()
}

/// The estimate, in whole points, from these scores of equal cases that were all run.
fn points(scores: &[&[f64]], trials: u32) -> Option<[f64; 3]> {
    let drawn = draw(&cases(vec![1.0; scores.len()]), usize::MAX, 0);
    let results: Vec<_> = drawn.into_iter().zip(scores.iter().map(|it| it.to_vec())).collect();
    let ScoreEstimate { score, low, high } = estimate(&results, trials)?;
    Some([low, score, high].map(|it| (it * 100.0).round()))
}

#[test]
fn trials_that_all_agree_leave_an_interval() {
    assert_eq!(points(&[&[1.0]], 1), Some([5.0, 100.0, 100.0]));
    assert_eq!(points(&[&[0.0]], 1), Some([0.0, 0.0, 95.0]));
    assert_eq!(points(&[&[1.0][..]; 20], 1), Some([80.0, 100.0, 100.0]));
    assert_eq!(points(&[&[1.0; 5][..]; 20], 5), Some([95.0, 100.0, 100.0]));
    assert_eq!(points(&[&[1.0; 50], &[0.0; 50]], 50), Some([46.0, 50.0, 54.0]));
}

#[test]
fn a_missing_trial_widens_the_interval_and_is_no_failure() {
    assert_eq!(points(&[&[1.0; 100], &[]], 100), Some([48.0, 100.0, 100.0]));
    assert_eq!(points(&[&[0.0; 100]], 200), Some([0.0, 0.0, 52.0]));
    assert_eq!(points(&[&[], &[]], 3), None);
}

#[test]
fn a_draw_has_the_size_asked_for_and_misses_no_heavy_case() {
    let cases = cases([0.0, 100.0].into_iter().chain((0..98).map(|at| 0.1 + f64::from(at % 7))));
    for seed in 0..200 {
        for count in [1, 5, 50, 98, 99, 500] {
            let drawn: Vec<_> = draw(&cases, count, seed).iter().map(|it| it.case).collect();
            assert_eq!(drawn.len(), count.min(99));
            assert!(count == 1 || drawn[0] == 1, "{drawn:?}");
        }
    }
    assert_ne!(draw(&cases, 5, 1), draw(&cases, 5, 2));
}

/// A case's mean score, from its place in the suite between 0 and 1.
type Means = fn(f64) -> f64;

/// Each with whether its scores are graded.
const AGENTS: [(&str, Means, bool); 7] = [
    ("coin", |_| 0.5, false),
    ("nearly always", |_| 0.97, false),
    ("steady", |at| f64::from(at < 0.8), false),
    ("rare failures", |at| f64::from(at > 0.03), false),
    ("typical", |at| [0.98, 0.98, 0.98, 0.6, 0.05][(at * 5.0) as usize], false),
    ("spread", |at| at, false),
    ("graded", |at| 0.6 + 0.3 * at, true),
];

const WEIGHTS: [fn(usize) -> f64; 3] =
    [|_| 1.0, |at| 1.0 + (at % 5) as f64, |at| if at == 0 { 60.0 } else { 1.0 }];

/// How many cases, how many of them are drawn, and the trials of each.
const SIZES: [(usize, usize, u32); 9] = [
    (1, 1, 1),
    (1, 1, 10),
    (5, 5, 2),
    (26, 26, 1),
    (26, 26, 3),
    (100, 3, 5),
    (100, 20, 1),
    (100, 30, 3),
    (100, 90, 2),
];

#[test]
fn the_interval_holds_the_true_score_in_95_of_100_runs() {
    const RUNS: u32 = 400;
    let (mut rng, mut all) = (Rng::with_seed(1), Vec::new());
    for (size, count, trials) in SIZES {
        for (name, mean_at, graded) in AGENTS {
            for weight in WEIGHTS {
                let cases = cases((0..size).map(weight));
                let mean = |case: usize| mean_at((case as f64 + 0.5) / size as f64);
                let truth = weighted_mean((0..size).map(|at| (weight(at), mean(at)))).unwrap();
                let (mut held, mut width) = (0, 0.0);
                for _ in 0..RUNS {
                    let drawn = draw(&cases, count, rng.u64(..));
                    let mut score = |case| match graded {
                        true => mean(case) + 0.2 * (rng.f64() - 0.5),
                        false => f64::from(rng.f64() < mean(case)),
                    };
                    let run =
                        drawn.iter().map(|it| (*it, (0..trials).map(|_| score(it.case)).collect()));
                    let found = estimate(&Vec::from_iter(run), trials).unwrap();
                    held += u32::from(found.low - 1e-9 <= truth && truth <= found.high + 1e-9);
                    width += (found.high - found.low) / f64::from(RUNS);
                }
                let coverage = f64::from(held) / f64::from(RUNS);
                let row = format!("{name}, {count} of {size} cases, {trials} trials: {coverage}");
                println!("{row}, width {width:.2}");
                // 400 runs at a true 95% fall below this once in 1,000 times.
                assert!(coverage >= 0.915, "{row}");
                all.push(coverage);
            }
        }
    }
    let mean = all.iter().sum::<f64>() / all.len() as f64;
    println!("mean {mean:.3}, least {}", all.iter().copied().fold(1.0, f64::min));
    assert!((0.95..0.995).contains(&mean), "{mean}");
}
