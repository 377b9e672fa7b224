//! The gates that teams write for themselves, to compare with ours on the same agents.

use fastrand::Rng;
use forge_harness_gate::{Effort, Verdict};
use statrs::distribution::{ContinuousCDF, DiscreteCDF, Hypergeometric, StudentsT};

use super::{Baseline, Outcomes, Scenario};

/// The trials a case that a stored baseline has, as in a snapshot.
const STORED_TRIALS: u32 = 10;
/// The family-wise level of the tests of single cases. Few trials give few possible p-values, so
/// the tests spend only a small part of it.
const CASE_LEVEL: f64 = 0.05;

/// A method of reaching a verdict.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Contender {
    /// One trial. Any case that flips down rejects, and otherwise any that flips up promotes.
    AnyFlip,
    /// One trial. A mean that is 2 points lower rejects, and 2 points higher promotes.
    Mean,
    /// Fixed repeats, with a paired t-test over the cases and Fisher's exact test for each.
    Repeats {
        /// Trials a case and side.
        trials: u32,
        /// The level of the t-test, each way.
        level: f64,
    },
    /// The real gate.
    Ours(Effort),
}

/// Every gate that is compared, by name. The usual level is that of a 95% interval, and the strict
/// one gives the repeats the same error rate as ours.
pub const CONTENDERS: [(&str, Contender, Baseline); 11] = {
    use Baseline::{Base, BaseAlone, Live, Stored};
    let five = Contender::Repeats { trials: 5, level: 0.025 };
    let eight = Contender::Repeats { trials: 8, level: 0.025 };
    let strict = Contender::Repeats { trials: 8, level: 0.008 };
    [
        ("one trial, any flip", Contender::AnyFlip, Live),
        ("one trial, 2 points", Contender::Mean, Live),
        ("5 repeats", five, Live),
        ("8 repeats", eight, Live),
        ("8 repeats, strict", strict, Live),
        ("**the base alone**", Contender::Ours(Effort::Normal), BaseAlone),
        ("8 repeats, stored", eight, Stored),
        ("8 repeats, strict, stored", strict, Stored),
        ("**a snapshot alone**", Contender::Ours(Effort::Normal), Stored),
        ("**both, quick**", Contender::Ours(Effort::Quick), Base),
        ("**both, normal**", Contender::Ours(Effort::Normal), Base),
    ]
};

/// Decides on each case's passes, the baseline's and then the candidate's.
type Rule = Box<dyn Fn(&[[u32; 2]]) -> Verdict>;

impl Contender {
    /// Runs it `runs` times. The other gates use only the scenario's rates, its change and
    /// whether its baseline is stored.
    pub fn simulate(self, scenario: &Scenario, runs: usize, seed: u64) -> Outcomes {
        let stored = scenario.baseline == Baseline::Stored;
        let sides = |trials| [if stored { STORED_TRIALS } else { trials }, trials];
        let (trials, rule): (_, Rule) = match self {
            Self::Ours(effort) => return scenario.clone().at(effort).simulate(runs, seed),
            Self::AnyFlip => ([1, 1], Box::new(any_flip)),
            Self::Mean => ([1, 1], Box::new(mean)),
            Self::Repeats { trials, level } => {
                (sides(trials), repeats(sides(trials), level, scenario.rates.len()))
            }
        };
        let rng = &mut Rng::with_seed(seed);
        let calls = trials[1] + if stored { 0 } else { trials[0] };
        let mut outcomes = Outcomes { calls: calls.into(), ..Outcomes::default() };
        for _ in 0..runs {
            let rates = scenario.rates.iter().zip(scenario.changed_rates(rng));
            let mut draw = |rate, trials| (0..trials).map(|_| u32::from(rng.f64() < rate)).sum();
            let passes = rates.map(|(&old, new)| [draw(old, trials[0]), draw(new, trials[1])]);
            let verdict = rule(&passes.collect::<Vec<_>>());
            outcomes.rejected += f64::from(verdict == Verdict::Reject) / runs as f64;
            outcomes.promoted += f64::from(verdict == Verdict::Promote) / runs as f64;
        }
        outcomes
    }
}

fn verdict(rejects: bool, promotes: bool) -> Verdict {
    match (rejects, promotes) {
        (true, _) => Verdict::Reject,
        (_, true) => Verdict::Promote,
        _ => Verdict::Hold,
    }
}

fn any_flip(passes: &[[u32; 2]]) -> Verdict {
    verdict(passes.contains(&[1, 0]), passes.contains(&[0, 1]))
}

fn mean(passes: &[[u32; 2]]) -> Verdict {
    let gain: i64 = passes.iter().map(|&[old, new]| i64::from(new) - i64::from(old)).sum();
    let enough = 50 * gain.abs() >= passes.len() as i64;
    verdict(enough && gain < 0, enough && gain > 0)
}

fn repeats(trials: [u32; 2], level: f64, cases: usize) -> Rule {
    let count = cases as f64;
    let t = StudentsT::new(0.0, 1.0, count - 1.0).expect("a paired test needs two cases");
    let bound = t.inverse_cdf(1.0 - level);
    let regressed =
        |old| (0..=trials[1]).map(move |new| fisher([old, new], trials) <= CASE_LEVEL / count);
    let regressed: Vec<Vec<_>> = (0..=trials[0]).map(|old| regressed(old).collect()).collect();
    Box::new(move |passes| {
        let rate = |case: &[u32; 2], side: usize| f64::from(case[side]) / f64::from(trials[side]);
        let gains = || passes.iter().map(|case| rate(case, 1) - rate(case, 0));
        let mean = gains().sum::<f64>() / count;
        let variance = gains().map(|gain| (gain - mean).powi(2)).sum::<f64>() / (count - 1.0);
        let margin = bound * (variance / count).sqrt();
        let broke = passes.iter().any(|&[old, new]| regressed[old as usize][new as usize]);
        verdict(broke || mean < -margin, mean > margin)
    })
}

/// The one-sided p-value of Fisher's exact test that the candidate passes less often.
fn fisher(passes: [u32; 2], trials: [u32; 2]) -> f64 {
    let both = |sides: [u32; 2]| u64::from(sides[0] + sides[1]);
    let shuffled = Hypergeometric::new(both(trials), both(passes), trials[1].into());
    shuffled.expect("passes are among the trials").cdf(passes[1].into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fishers_test_gives_the_tea_tasters_figures() {
        assert!((fisher([4, 0], [4, 4]) - 1.0 / 70.0).abs() < 1e-9);
        assert!((fisher([3, 1], [4, 4]) - 17.0 / 70.0).abs() < 1e-9);
    }

    #[test]
    fn repeats_see_a_broken_case_only_with_enough_trials_and_a_broad_change_either_way() {
        let decide = |trials, changed: [u32; 2], count| {
            let mut passes = [[trials; 2]; 200];
            passes[..count].fill(changed);
            repeats([trials; 2], 0.025, 200)(&passes)
        };
        assert_eq!(decide(5, [5, 0], 1), Verdict::Hold);
        assert_eq!(decide(8, [8, 0], 1), Verdict::Reject);
        // t is 1.74 with three such cases and 2.02 with four, around a bound of 1.97.
        assert_eq!(decide(5, [5, 4], 3), Verdict::Hold);
        assert_eq!(decide(5, [5, 4], 4), Verdict::Reject);
        assert_eq!(decide(5, [4, 5], 4), Verdict::Promote);
    }
}
