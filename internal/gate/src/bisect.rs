//! Finds where in a line of revisions one case's score fell, when trials are noisy.
//!
//! Ask for the [next step](Bisection::next), run those trials, and report their scores. It first
//! proves that some earlier revision scores higher than the last. The chance of each place for the
//! fall then picks the revisions to try. A place is named only when it has 99.5% of that chance,
//! and the revisions on its two sides are shown to differ by their own trials.

use std::ops::RangeInclusive;

use crate::stats::fall::{Comparison, chances, compare};

/// The e-value that shows a fall between the ends. Without a fall it is reached once in 200 times
/// at most.
const ENDS_DIFFER: f64 = 200.0;
/// The e-value that shows a fall between the two sides of a place that is already likely.
const SIDES_DIFFER: f64 = 30.0;
/// The chance that the fall is not in the place or the range that is named.
const DOUBT: f64 = 0.005;
/// A revision gets more trials until it is this unlikely to be on one side of the fall. To move on
/// costs a build, and so does to come back.
const DOUBT_TO_MOVE_ON: f64 = 0.03;
/// The most trials of one revision.
const MAX_TRIALS: usize = 96;
/// The search ends in a range after this many trials since the good revision.
const MAX_TRIALS_IN_ALL: usize = 600;
/// No further revision is built after this many that can't be measured.
const MAX_SKIPPED: usize = 12;
/// The fewest trials that are asked for at once.
const BATCH: usize = 4;
/// The bad revision is not bad if this many trials in a row score 1.
const FULL_MARKS: usize = 24;

/// What to do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Run trials of one revision.
    Run {
        /// Its position.
        revision: usize,
        /// How many.
        trials: usize,
    },
    /// The score fell after `good`, and at `bad` or before. If they are neighbours, `bad` did it.
    Fell {
        /// The position of a revision that scores higher.
        good: usize,
        /// The position of one that scores lower.
        bad: usize,
    },
    /// No revision that was tried is shown to score higher than the last.
    NoFall,
}

/// A search through revisions, which are known by their position, from the oldest to the bad one.
#[derive(Clone, Debug)]
pub struct Bisection {
    scores: Vec<Vec<f64>>,
    skipped: Vec<bool>,
    /// The revisions that may be good, in the order in which to try them.
    guesses: Vec<usize>,
    /// The one that was run last, and so needs no build.
    built: Option<usize>,
}

impl Bisection {
    /// A search of two or more revisions, of which the oldest is said to be good.
    pub fn from_oldest(revisions: usize) -> Self {
        let (scores, skipped) = (vec![Vec::new(); revisions], vec![false; revisions]);
        Self { scores, skipped, guesses: vec![0], built: None }
    }

    /// A search that has to find a good revision. It tries `hint`, and then ever older ones.
    pub fn stepping_back(revisions: usize, hint: Option<usize>) -> Self {
        let bad = revisions - 1;
        let steps = (0..).map(|power| 4_usize.pow(power)).take_while(|&step| step < bad);
        let older = steps.map(|step| bad - step).chain([0]);
        let hint = hint.filter(|&hint| hint < bad);
        let guesses = hint.into_iter().chain(older.filter(|&it| Some(it) != hint)).collect();
        Self { guesses, ..Self::from_oldest(revisions) }
    }

    /// Adds the score of a trial.
    pub fn observe(&mut self, revision: usize, score: f64) {
        self.scores[revision].push(score);
        self.built = Some(revision);
    }

    /// Leaves out a revision that can't be measured, such as one that does not build.
    pub fn skip(&mut self, revision: usize) {
        self.skipped[revision] = true;
    }

    /// What to do next. It is the same until a score is observed or a revision skipped.
    pub fn next(&self) -> Step {
        match self.find_good() {
            Ok(good) => self.narrow(good),
            Err(step) => step,
        }
    }

    /// The two revisions that the fall is known to lie between, for a search that has to stop.
    pub fn so_far(&self) -> Option<(usize, usize)> {
        let good = self.find_good().ok()?;
        Some(self.proven_around(good, self.places(good).likely()))
    }

    fn bad(&self) -> usize {
        self.scores.len() - 1
    }

    /// A revision that scores higher than the bad one, or else the step towards one.
    fn find_good(&self) -> Result<usize, Step> {
        let (bad, mut tried) = (self.bad(), Vec::new());
        // Nothing can score higher than full marks, so that takes no other revision to tell.
        if !self.skipped[bad] && self.scores[bad].iter().all(|&score| score >= 1.0) {
            return Err(match self.scores[bad].len() {
                FULL_MARKS.. => Step::NoFall,
                _ => Step::Run { revision: bad, trials: BATCH },
            });
        }
        let mut guesses = self.guesses.iter().copied();
        while let Some(guess) = guesses.next().or_else(|| self.older_than(&tried)) {
            tried.push(guess);
            if self.skipped[bad] || self.skipped[guess] {
                continue;
            }
            // Each further guess is another chance of a false alarm.
            let threshold = ENDS_DIFFER * (tried.len() as f64).powi(2);
            match self.compare(guess, bad, threshold) {
                Ok(true) => return Ok(guess),
                Ok(false) => {}
                Err(step) => return Err(step),
            }
        }
        Err(Step::NoFall)
    }

    /// A further guess, where stepping back has overshot the oldest revision that can be measured.
    fn older_than(&self, tried: &[usize]) -> Option<usize> {
        let measured = tried.iter().copied().filter(|&it| !self.skipped[it]);
        let oldest = measured.min().unwrap_or(self.bad());
        let skipped = tried.iter().copied().filter(|&it| it < oldest).max()?;
        let searches = self.guesses.len() > 1 && !self.skipped[self.bad()];
        (searches && oldest - skipped > 1).then_some(skipped.midpoint(oldest))
    }

    /// Whether `good` is shown to score higher than `bad`, or else the step that will tell.
    fn compare(&self, good: usize, bad: usize, threshold: f64) -> Result<bool, Step> {
        let count = |revision: usize| self.scores[revision].len();
        let pairs = count(good).min(count(bad));
        let wanted = match compare(&self.scores[good], &self.scores[bad], threshold) {
            Comparison::Higher => return Ok(true),
            Comparison::Open { pairs: wanted } if pairs < MAX_TRIALS => wanted.min(MAX_TRIALS),
            _ => return Ok(false),
        };
        let is_built = self.built == Some(good) && count(good) < wanted;
        let revision = if is_built || count(bad) >= wanted { good } else { bad };
        Err(Step::Run { revision, trials: wanted - count(revision) })
    }

    fn places(&self, good: usize) -> Places {
        let bounds: Vec<_> = (good..=self.bad()).filter(|&it| !self.skipped[it]).collect();
        let scores: Vec<_> = bounds.iter().map(|&it| &self.scores[it][..]).collect();
        let widths = bounds.windows(2).map(|pair| (pair[1] - pair[0]) as f64);
        Places { chances: chances(&scores, &Vec::from_iter(widths)), bounds }
    }

    fn narrow(&self, good: usize) -> Step {
        let places = self.places(good);
        let likely = places.likely();
        let (first, last) = (*likely.start(), *likely.end());
        if self.scores[good..].iter().map(Vec::len).sum::<usize>() >= MAX_TRIALS_IN_ALL {
            let (good, bad) = self.proven_around(good, likely);
            return Step::Fell { good, bad };
        }
        let may_build = self.skipped[good..].iter().filter(|it| **it).count() < MAX_SKIPPED;
        let inside = places.doubts().filter(|&(revision, _)| {
            let count = self.scores[revision].len();
            first < revision && revision < last && count < MAX_TRIALS && (may_build || count > 0)
        });
        // A revision next to one that does not build is unlikely to build.
        let skipped: Vec<_> = (good..self.bad()).filter(|&it| self.skipped[it]).collect();
        let worth = |&(revision, doubt): &(usize, f64)| {
            let distance = skipped.iter().map(|it| it.abs_diff(revision)).min();
            let is_built = self.built == Some(revision) && doubt > DOUBT_TO_MOVE_ON;
            f64::from(is_built) + doubt * distance.map_or(1.0, |it| it as f64 / (it as f64 + 8.0))
        };
        if let Some((revision, _)) = inside.max_by(|one, other| worth(one).total_cmp(&worth(other)))
        {
            // A revision may stay in doubt only because the ends' own scores are not known well.
            let is_behind =
                |&end: &usize| 2 * self.scores[end].len() <= self.scores[revision].len();
            let revision = [self.bad(), good].into_iter().find(is_behind).unwrap_or(revision);
            return Step::Run { revision, trials: BATCH.max(self.scores[revision].len() / 2) };
        }
        if let Err(step) = self.compare(first, last, SIDES_DIFFER) {
            return step;
        }
        let (good, bad) = self.proven_around(good, likely);
        Step::Fell { good, bad }
    }

    /// The closest two revisions around `range` whose own trials show a fall.
    fn proven_around(&self, good: usize, range: RangeInclusive<usize>) -> (usize, usize) {
        let is_tried = |&it: &usize| !self.skipped[it] && !self.scores[it].is_empty();
        let after: Vec<_> = (*range.end()..=self.bad()).filter(is_tried).collect();
        let before = (good..=*range.start()).filter(is_tried);
        let pairs = before.flat_map(|good| after.iter().map(move |&bad| (good, bad)));
        let proven = pairs.filter(|&(good, bad)| self.compare(good, bad, SIDES_DIFFER) == Ok(true));
        proven.min_by_key(|(good, bad)| bad - good).unwrap_or((good, self.bad()))
    }
}

/// The places where the score may have fallen: between each two revisions that are not skipped.
struct Places {
    bounds: Vec<usize>,
    chances: Vec<f64>,
}

impl Places {
    /// Each revision but the first, with the chance that it is on its less likely side of the fall.
    fn doubts(&self) -> impl Iterator<Item = (usize, f64)> {
        self.chances_of_bad().map(|(revision, bad)| (revision, bad.min(1.0 - bad)))
    }

    fn chances_of_bad(&self) -> impl Iterator<Item = (usize, f64)> {
        self.bounds[1..].iter().zip(&self.chances).scan(0.0, |sum, (&revision, chance)| {
            *sum += chance;
            Some((revision, *sum))
        })
    }

    /// From the last revision that is surely good to the first that is surely bad.
    fn likely(&self) -> RangeInclusive<usize> {
        let before = |limit: f64| self.chances_of_bad().take_while(|it| it.1 < limit).count();
        let last = (before(1.0 - DOUBT / 2.0) + 1).min(self.chances.len());
        self.bounds[before(DOUBT / 2.0)]..=self.bounds[last]
    }
}
