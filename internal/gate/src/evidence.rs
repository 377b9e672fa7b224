//! Sequential tests of one case, on nothing but yes-or-no observations.
//!
//! Each reads the observations from the start and answers at the first point where it can, so
//! later observations never change an answer.

/// Where a test stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Proof {
    /// There was nothing to suspect, or it was given up as noise.
    #[default]
    Cleared,
    /// It ran out of trials while the change still looked real.
    Suspected,
    /// It needs this many trials in all, the screening one included.
    Open(u32),
    Proven,
}

impl Proof {
    /// How many trials it needs in all, or 0 if it needs no more.
    pub fn wanted(self) -> u32 {
        if let Self::Open(trials) = self { trials } else { 0 }
    }

    /// Asks for more trials at once as a test drags on, since each step waits for the last.
    fn open(trials: usize) -> Self {
        Self::Open((trials + 1 + trials / 8) as u32)
    }
}

/// A way in which a case may have changed.
struct Alternative {
    /// How often the side that looked better scores high.
    better: f64,
    /// How often the side that looked worse does.
    worse: f64,
    /// Its share of the mixture.
    weight: f64,
    /// The e-value below which it is not worth more trials.
    give_up: f64,
}

/// A total break, a solid case that now flakes, and a flaky one that now always fails.
const ALTERNATIVES: [Alternative; 3] = [
    Alternative { better: 0.95, worse: 0.05, weight: 0.6, give_up: 0.1 },
    Alternative { better: 0.98, worse: 0.5, weight: 0.3, give_up: 0.6 },
    Alternative { better: 0.5, worse: 0.02, weight: 0.1, give_up: 0.85 },
];
const MAX_PAIRS: usize = 60;

/// The evidence from fresh pairs that one side scores high more often than the other.
///
/// Each pair multiplies it by its likelihood under an alternative over its likelihood with both
/// sides at that alternative's mean. Whatever rate the sides really share, the factor's expectation
/// is at most 1, so the product ever reaches `1 / rate` with probability at most `rate`.
#[derive(Clone, Copy)]
pub(super) struct EValue([f64; ALTERNATIVES.len()]);

impl EValue {
    pub const START: Self = Self([1.0; ALTERNATIVES.len()]);

    pub fn update(&mut self, better_high: bool, worse_high: bool) {
        let chance = |rate: f64, high: bool| if high { rate } else { 1.0 - rate };
        for (value, alternative) in self.0.iter_mut().zip(&ALTERNATIVES) {
            let shared = (alternative.better + alternative.worse) / 2.0;
            *value *= chance(alternative.better, better_high) / chance(shared, better_high)
                * (chance(alternative.worse, worse_high) / chance(shared, worse_high));
        }
    }

    pub fn value(&self) -> f64 {
        self.0.iter().zip(&ALTERNATIVES).map(|(value, a)| value * a.weight).sum()
    }

    fn is_hopeless(&self) -> bool {
        self.0.iter().zip(&ALTERNATIVES).all(|(value, a)| *value < a.give_up)
    }
}

/// Tests the mean of several e-values, which `update` advances by the pair of that number.
pub(super) fn paired(
    values: &mut [EValue],
    trials: usize,
    threshold: f64,
    mut update: impl FnMut(usize, &mut [EValue]),
) -> Proof {
    // Pair 0 raised the suspicion, so it is no evidence for it.
    for number in 1..trials {
        update(number, values);
        let mean = values.iter().map(EValue::value).sum::<f64>() / values.len() as f64;
        if mean >= threshold {
            return Proof::Proven;
        } else if values.iter().all(EValue::is_hopeless) {
            return Proof::Cleared;
        } else if number == MAX_PAIRS {
            return if mean > 1.0 { Proof::Suspected } else { Proof::Cleared };
        }
    }
    Proof::open(trials)
}

const MAX_TRIALS: u32 = 40;
/// Where too few trials are stored for proof, this many changed ones make a case suspected.
const TRIALS_TO_SUSPECT: u32 = 4;

/// A test of the candidate's trials against stored ones.
pub(super) struct AgainstStored {
    /// How many trials are stored.
    pub trials: u32,
    /// How many of those are known to lie on the unchanged side.
    pub unchanged: u32,
    /// The p-value that is proof.
    pub level: f64,
    /// For a steady agent, how many changed trials running are proof.
    pub streak: Option<u32>,
}

impl AgainstStored {
    /// `changed` says for each trial whether it lies on the changed side, if the check applied.
    pub fn test(&self, changed: impl Iterator<Item = Option<bool>>) -> Proof {
        let (mut seen, mut yes, mut no) = (0, 0, 0);
        for changed in changed {
            seen += 1;
            yes += u32::from(changed == Some(true));
            no += u32::from(changed == Some(false));
            let streak = self.streak.filter(|_| no == 0);
            if streak.is_some_and(|streak| yes >= streak) || self.is_proof(yes, no) {
                return Proof::Proven;
            }
            if no >= 2 && no * 3 > yes {
                return Proof::Cleared;
            }
            let left = MAX_TRIALS - seen;
            if left > 0 && (streak.is_some() || self.is_proof(yes + left, no)) {
                continue;
            }
            let clear_cut = self.unchanged == self.trials && no == 0;
            if clear_cut && seen < TRIALS_TO_SUSPECT {
                continue;
            }
            return if clear_cut || self.p(yes, no) < 0.01 {
                Proof::Suspected
            } else {
                Proof::Cleared
            };
        }
        Proof::open(seen as usize)
    }

    /// Each unchanged trial opens one more way to stop with proof, and is charged for it.
    fn is_proof(&self, yes: u32, no: u32) -> bool {
        self.p(yes, no) * f64::from(no + 1) <= self.level
    }

    /// Fisher's exact test: were all trials alike, how often would the candidate get at most `no`
    /// of the unchanged ones?
    fn p(&self, yes: u32, no: u32) -> f64 {
        let (fresh, unchanged) = (yes + no, self.unchanged + no);
        let ways: f64 =
            (0..=no).map(|k| choose(fresh, k) * choose(self.trials, unchanged - k)).sum();
        ways / choose(fresh + self.trials, unchanged)
    }
}

fn choose(n: u32, k: u32) -> f64 {
    if k > n {
        return 0.0;
    }
    (0..k.min(n - k)).fold(1.0, |ways, i| ways * f64::from(n - i) / f64::from(i + 1))
}

/// Tests whether a case that failed its screening fails more often than not.
pub(super) fn mostly_fails(passes: impl Iterator<Item = bool>, threshold: f64) -> Proof {
    let (mut nearly_always, mut mostly, mut seen) = (1.0, 1.0, 1);
    for passed in passes.skip(1) {
        seen += 1;
        // Likelihood ratios of pass rates 0.02 and 0.25 over 0.5.
        nearly_always *= if passed { 0.04 } else { 1.96 };
        mostly *= if passed { 0.5 } else { 1.5 };
        let value = 0.7 * nearly_always + 0.3 * mostly;
        if value >= threshold {
            return Proof::Proven;
        } else if value < 0.1 {
            return Proof::Cleared;
        } else if seen == MAX_PAIRS {
            return if value > 1.0 { Proof::Suspected } else { Proof::Cleared };
        }
    }
    Proof::open(seen)
}
