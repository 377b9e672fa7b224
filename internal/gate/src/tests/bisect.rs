//! Simulated searches. Add `--nocapture` to see the figures, and set `RUNS` for more runs of each.

use fastrand::Rng;

use crate::bisect::{Bisection, Step};

/// A trial's score at a revision, or `None` if that does not build.
trait Agent: FnMut(usize, &mut Rng) -> Option<f64> {}
impl<F: FnMut(usize, &mut Rng) -> Option<f64>> Agent for F {}

/// The last step, and how many calls and builds it took. The last revision is always built.
fn search(
    mut search: Bisection,
    bad: usize,
    rng: &mut Rng,
    mut agent: impl Agent,
) -> (Step, [u32; 2]) {
    let (mut calls, mut builds, mut built) = (0, 0, bad);
    loop {
        let (revision, trials) = match search.next() {
            Step::Run { revision, trials } => (revision, trials),
            last => return (last, [calls, builds]),
        };
        if revision != bad && revision != built {
            (builds, built) = (builds + 1, revision);
        }
        for _ in 0..trials {
            let Some(score) = agent(revision, rng) else {
                search.skip(revision);
                break;
            };
            search.observe(revision, score);
            calls += 1;
        }
        assert!(trials > 0 && calls < 2_000 && builds < 80, "{search:?}");
    }
}

/// Shares of all runs.
#[derive(Debug, Default)]
struct Results {
    right: f64,
    /// It named another commit, or a range without the true one.
    wrong: f64,
    range: f64,
    no_fall: f64,
    calls: f64,
    builds: f64,
}

/// Searches of `commits` after a good one, of which one at random takes the agent from one level
/// to another. `score` gives a trial's score at a level.
fn simulate(
    commits: usize,
    [before, after]: [f64; 2],
    start: fn(usize) -> Bisection,
    score: fn(f64, &mut Rng) -> f64,
) -> Results {
    let runs = std::env::var("RUNS").map_or(200, |runs| runs.parse().unwrap());
    let (mut rng, mut results, share) = (Rng::with_seed(1), Results::default(), 1.0 / runs as f64);
    for _ in 0..runs {
        let culprit = rng.usize(1..=commits);
        let agent = |at, rng: &mut Rng| Some(score(if at < culprit { before } else { after }, rng));
        let (last, [calls, builds]) = search(start(commits + 1), commits, &mut rng, agent);
        *match last {
            Step::Fell { good, bad } if before == after || culprit <= good || bad < culprit => {
                &mut results.wrong
            }
            Step::Fell { good, bad } if bad == good + 1 => &mut results.right,
            Step::Fell { .. } => &mut results.range,
            _ => &mut results.no_fall,
        } += share;
        results.calls += f64::from(calls) * share;
        results.builds += f64::from(builds) * share;
    }
    println!("{commits} commits, {before} to {after}: {results:.4?}");
    assert!(results.wrong < 0.0101, "{results:?}");
    results
}

fn passes(rate: f64, rng: &mut Rng) -> f64 {
    f64::from(rng.f64() < rate)
}

fn stepping_back(revisions: usize) -> Bisection {
    Bisection::stepping_back(revisions, None)
}

#[test]
fn a_fall_is_traced_to_its_commit() {
    for commits in [8, 64] {
        for (fall, most_calls) in [([1.0, 0.0], 50.0), ([1.0, 0.5], 140.0), ([0.9, 0.3], 140.0)] {
            let results = simulate(commits, fall, Bisection::from_oldest, passes);
            assert!(results.right > 0.9 && results.calls < most_calls, "{results:?}");
        }
    }
}

#[test]
fn a_good_commit_is_found_by_stepping_back() {
    for fall in [[1.0, 0.0], [1.0, 0.5], [0.9, 0.3]] {
        assert!(simulate(64, fall, stepping_back, passes).right > 0.85);
    }
}

#[test]
fn without_a_fall_no_commit_is_blamed() {
    for rate in [1.0, 0.9, 0.5, 0.0] {
        assert!(simulate(8, [rate; 2], Bisection::from_oldest, passes).no_fall > 0.98);
        assert!(simulate(64, [rate; 2], stepping_back, passes).no_fall > 0.98);
    }
}

#[test]
fn a_fall_too_small_to_trace_blames_no_other_commit() {
    for fall in [[1.0, 0.8], [0.7, 0.4]] {
        simulate(64, fall, Bisection::from_oldest, passes);
    }
}

#[test]
fn a_graded_score_is_traced_too() {
    assert!(simulate(8, [1.0, 0.9], Bisection::from_oldest, |level, _| level).right > 0.99);
    let noisy = |level, rng: &mut Rng| level + 0.3 * (rng.f64() - 0.5);
    assert!(simulate(8, [0.8, 0.6], Bisection::from_oldest, noisy).right > 0.9);
    assert!(simulate(8, [0.8, 0.8], Bisection::from_oldest, noisy).no_fall > 0.98);
}

/// The last step where each character is a revision: `+` passes, `-` fails, and `x` does not build.
fn last_step(start: fn(usize) -> Bisection, history: &str) -> Step {
    let agent = |at, _: &mut Rng| ["-", "+"].iter().position(|it| **it == history[at..=at]);
    let agent = |at, rng: &mut Rng| agent(at, rng).map(|score| score as f64);
    search(start(history.len()), history.len() - 1, &mut Rng::with_seed(1), agent).0
}

#[test]
fn commits_that_do_not_build_are_passed_over_or_leave_a_range() {
    let given = |history: &str| last_step(Bisection::from_oldest, history);
    assert_eq!(given("++xxx+-x-"), Step::Fell { good: 5, bad: 6 });
    assert_eq!(given("+++xx----"), Step::Fell { good: 2, bad: 5 });
    assert_eq!(given(&format!("+{}-", "x".repeat(300))), Step::Fell { good: 0, bad: 301 });
    assert_eq!([given("x+-"), given("++x"), given("-+")], [Step::NoFall; 3]);
}

#[test]
fn stepping_back_finds_a_good_commit_just_after_the_suite_began() {
    let history = format!("{}++{}", "x".repeat(100), "-".repeat(30));
    assert_eq!(last_step(stepping_back, &history), Step::Fell { good: 101, bad: 102 });
    assert_eq!(last_step(stepping_back, "xxxxxx---"), Step::NoFall);
    let hinted = |revisions| Bisection::stepping_back(revisions, Some(2));
    assert_eq!(last_step(hinted, "--+-------"), Step::Fell { good: 2, bad: 3 });
}
