//! Sequential tests on yes-or-no observations, which confirm what screening saw in one case.
//!
//! Each test reads the observations from the start and stops at the first boundary that it crosses,
//! so later observations never change its answer.

use super::fisher;

/// The most observations of a test by e-value.
const MAX_PAIRS: usize = 60;
/// The most fresh observations of a test against stored ones.
const MAX_TRIALS: u32 = 40;
/// Where too few trials are stored for any proof, this many changed ones make a case suspected.
const TRIALS_TO_SUSPECT: u32 = 4;

/// Where a sequential test stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum TestState {
    /// Screening saw no change, or the test stopped for futility.
    #[default]
    Cleared,
    /// The test ran out of trials while the change still looked real.
    Suspected,
    /// The test needs this many observations in all.
    Open(u32),
    /// The change is significant at the test's level.
    Proven,
}

impl TestState {
    /// How many observations the test needs in all, or 0 if it has stopped.
    pub fn trials_wanted(self) -> u32 {
        if let Self::Open(trials) = self { trials } else { 0 }
    }

    /// For a test that has read this many trials, the screening one included.
    fn open_after(trials: usize) -> Self {
        Self::Open(1 + Batches::Small.after(trials.saturating_sub(1)))
    }
}

const LARGE_BATCH_ENDS: [usize; 6] = [2, 5, 8, 14, 24, 40];

/// How many observations a test asks for at once. Each batch has to wait for the one before.
#[derive(Clone, Copy)]
pub enum Batches {
    /// For the fewest calls.
    Small,
    /// For the least waiting.
    Large,
}

impl Batches {
    /// How many observations there are in all, with the batch that follows `seen` of them.
    pub fn after(self, seen: usize) -> u32 {
        let large = LARGE_BATCH_ENDS.into_iter().find(|&end| end > seen);
        match self {
            Self::Small => (seen + 1 + (seen + 1) / 8) as u32,
            Self::Large => large.unwrap_or(MAX_PAIRS) as u32,
        }
    }

    /// Whether a test ends after `seen` pairs, as its e-value grows too slowly for another batch.
    fn gives_up(self, seen: usize, e_value: f64) -> bool {
        let ends_batch = matches!(self, Self::Large) && LARGE_BATCH_ENDS[3..].contains(&seen);
        seen == MAX_PAIRS || (ends_batch && e_value.ln() < 0.17 * (seen as f64 - 14.0))
    }
}

/// The rates at which two sides score high, if they differ.
#[derive(Clone, Copy)]
pub struct Rates {
    /// The rate of the side that looked better in screening.
    pub better: f64,
    pub worse: f64,
}

impl Rates {
    /// The likelihood of a pair of trials, over that with both sides at the mean of the rates.
    /// Whatever rate the sides really share, its expectation is at most 1.
    pub fn ratio(self, better_high: bool, worse_high: bool) -> f64 {
        let chance = |rate: f64, high: bool| if high { rate } else { 1.0 - rate };
        let shared = (self.better + self.worse) / 2.0;
        chance(self.better, better_high) / chance(shared, better_high)
            * (chance(self.worse, worse_high) / chance(shared, worse_high))
    }
}

/// An alternative hypothesis of the test of one case.
struct Alternative {
    rates: Rates,
    /// Its weight in the mixture.
    weight: f64,
    /// The e-value below which it is not worth more trials.
    futility: f64,
}

/// A total break, a solid case that now flakes, and a flaky one that now always fails.
const ALTERNATIVES: [Alternative; 3] = [
    Alternative { rates: Rates { better: 0.95, worse: 0.05 }, weight: 0.6, futility: 0.1 },
    Alternative { rates: Rates { better: 0.98, worse: 0.5 }, weight: 0.3, futility: 0.6 },
    Alternative { rates: Rates { better: 0.5, worse: 0.02 }, weight: 0.1, futility: 0.85 },
];

/// The evidence from pairs of trials that one side scores high more often than the other.
///
/// Each pair multiplies it by a [likelihood ratio](Rates::ratio). So if the sides are alike, by
/// Ville's inequality the product ever reaches `1 / α` with probability at most `α`.
#[derive(Clone, Copy)]
pub struct EValue([f64; ALTERNATIVES.len()]);

impl EValue {
    pub const START: Self = Self([1.0; ALTERNATIVES.len()]);

    pub fn update(&mut self, better_high: bool, worse_high: bool) {
        for (value, alternative) in self.0.iter_mut().zip(&ALTERNATIVES) {
            *value *= alternative.rates.ratio(better_high, worse_high);
        }
    }

    pub fn value(&self) -> f64 {
        self.0.iter().zip(&ALTERNATIVES).map(|(value, it)| value * it.weight).sum()
    }

    fn is_futile(&self) -> bool {
        self.0.iter().zip(&ALTERNATIVES).all(|(value, it)| *value < it.futility)
    }
}

/// Tests the mean of several e-values, which is an e-value too. `update` adds the pair with a given
/// number to each of them.
pub fn paired(
    values: &mut [EValue],
    pairs: usize,
    threshold: f64,
    batches: Batches,
    mut update: impl FnMut(usize, &mut [EValue]),
) -> TestState {
    let stopped = (0..pairs).find_map(|number| {
        update(number, values);
        let mean = values.iter().map(EValue::value).sum::<f64>() / values.len() as f64;
        let futile = || values.iter().all(EValue::is_futile);
        stop(mean, threshold, futile, batches.gives_up(number + 1, mean))
    });
    stopped.unwrap_or(TestState::Open(batches.after(pairs)))
}

/// Tests whether a case fails more often than not, from the trials after its screening.
pub fn mostly_fails(passes: impl Iterator<Item = bool>, threshold: f64) -> TestState {
    let (mut nearly_always, mut mostly, mut seen) = (1.0, 1.0, 1);
    for passed in passes.skip(1) {
        seen += 1;
        // The likelihood ratios of the pass rates 0.02 and 0.25, over 0.5.
        nearly_always *= if passed { 0.04 } else { 1.96 };
        mostly *= if passed { 0.5 } else { 1.5 };
        let e_value = 0.7 * nearly_always + 0.3 * mostly;
        if let Some(state) = stop(e_value, threshold, || e_value < 0.1, seen == MAX_PAIRS) {
            return state;
        }
    }
    TestState::open_after(seen)
}

/// The stopping rule of a test by e-value.
fn stop(e_value: f64, threshold: f64, futile: impl Fn() -> bool, last: bool) -> Option<TestState> {
    if e_value >= threshold {
        Some(TestState::Proven)
    } else if futile() {
        Some(TestState::Cleared)
    } else {
        last.then_some(if e_value > 1.0 { TestState::Suspected } else { TestState::Cleared })
    }
}

/// Fisher's exact test of fresh trials against stored ones, repeated after each fresh trial.
pub struct AgainstStored {
    /// How many trials are stored.
    pub trials: u32,
    /// How many of those are known to lie on the unchanged side of the cut-off score.
    pub unchanged: u32,
    /// The significance level.
    pub level: f64,
    /// For a steady agent, how many changed trials in a row are proof by themselves.
    pub streak: Option<u32>,
}

impl AgainstStored {
    /// Takes whether each fresh trial is on the changed side, or `None` if it does not count. The
    /// first `screening` trials are paid for, so it does not give up among them.
    pub fn test(&self, trials: impl Iterator<Item = Option<bool>>, screening: u32) -> TestState {
        let (mut seen, mut changed, mut unchanged) = (0, 0, 0);
        for is_changed in trials {
            seen += 1;
            changed += u32::from(is_changed == Some(true));
            unchanged += u32::from(is_changed == Some(false));
            let streak = self.streak.filter(|_| unchanged == 0);
            if streak.is_some_and(|streak| changed >= streak) || self.proves(changed, unchanged) {
                return TestState::Proven;
            }
            let left = MAX_TRIALS.saturating_sub(seen);
            let futile = left == 0 || (unchanged >= 2 && unchanged * 3 > changed);
            let provable = || streak.is_some() || self.proves(changed + left, unchanged);
            if seen < screening || (!futile && provable()) {
                continue;
            }
            // Proof is out of reach. What is left to settle is whether to report a suspicion.
            let no_overlap = self.unchanged == self.trials && unchanged == 0;
            if no_overlap && seen < TRIALS_TO_SUSPECT {
                continue;
            }
            let suspected = no_overlap || self.p(changed, unchanged) < 0.01;
            return if suspected { TestState::Suspected } else { TestState::Cleared };
        }
        TestState::open_after(seen as usize)
    }

    /// Each unchanged trial adds a point at which to stop, so the p-value is corrected for it.
    fn proves(&self, changed: u32, unchanged: u32) -> bool {
        self.p(changed, unchanged) * f64::from(unchanged + 1) <= self.level
    }

    fn p(&self, changed: u32, unchanged: u32) -> f64 {
        fisher::p_small((unchanged, changed + unchanged), (self.unchanged, self.trials))
    }
}
