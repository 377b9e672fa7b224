//! What one case's trials prove: turns scores into the observations that the tests take.

use super::{
    Against, Gate, Side, StoredCheck, TOLERANCE, Tally,
    evidence::{self, AgainstStored, EValue, Proof},
    ledger::{CheckKey, Entry, Ledger},
};

/// Which way a case is suspected to have moved.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Down,
    Up,
}

/// The outcome so far of testing one case against one baseline.
#[derive(Clone, Debug, Default)]
pub(super) struct Change {
    pub proof: Proof,
    /// The checks that the proof is about, by name. None where only the case's total is.
    pub checks: Vec<CheckKey>,
}

/// The tests that could reject a case.
#[derive(Clone, Debug, Default)]
pub(super) struct Inquiry {
    /// By [`Against`].
    pub drops: [Change; 2],
    pub must_pass: Proof,
}

impl Inquiry {
    pub fn against(&self, against: Against) -> &Change {
        &self.drops[against as usize]
    }

    pub fn proofs(&self) -> [Proof; 3] {
        [self.drops[0].proof, self.drops[1].proof, self.must_pass]
    }
}

/// How many cases share the error rate of each test that is split over its suspects.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Suspects {
    pub live: usize,
    pub must_pass: usize,
}

/// A check and its position in the screening trial, or the case's total.
type Measure = Option<(CheckKey, usize)>;

impl Direction {
    /// Turns a score so that the suspected change always lowers it.
    fn turn(self, score: f64) -> f64 {
        if self == Self::Down { score } else { -score }
    }
}

impl Gate {
    pub(super) fn inquire(&self, case: usize, suspects: Suspects) -> Inquiry {
        let drop = |against| self.change(case, against, Direction::Down, suspects.live);
        Inquiry {
            drops: [drop(Against::Live), drop(Against::Snapshot)],
            must_pass: self.must_pass(case, suspects.must_pass),
        }
    }

    pub(super) fn change(
        &self,
        case: usize,
        against: Against,
        direction: Direction,
        suspects: usize,
    ) -> Change {
        let mut change = match against {
            Against::Live => self.live_change(case, direction, suspects),
            Against::Snapshot => self.stored_change(case, direction),
        };
        if change.checks.len() > 1 {
            change.checks.sort_by_key(|&check| self.ledger.id(check));
        }
        change
    }

    fn must_pass(&self, case: usize, suspects: usize) -> Proof {
        if !self.cases[case].must_pass {
            return Proof::Cleared;
        }
        let trials = self.ledger.scored(case, Side::Candidate);
        if trials.first().is_none_or(|screening| screening.passed) {
            Proof::Cleared
        } else if self.policy.reruns {
            let threshold = suspects.max(1) as f64 / self.bounds.cases;
            evidence::mostly_fails(trials.iter().map(|trial| trial.passed), threshold)
        } else {
            Proof::Proven
        }
    }

    fn score(&self, entry: &Entry, measure: Measure) -> Option<f64> {
        match measure {
            None => Some(entry.score),
            Some((check, at)) => self.ledger.mark(entry, check, at).map(|mark| mark.score.into()),
        }
    }

    /// Whether the candidate lost points in screening that a cached trial of the baseline may seem
    /// to excuse. The baseline's next trial then takes that one's place.
    pub(super) fn excuse_is_cached(&self, case: usize) -> bool {
        let lost_points = |trial: &Entry| trial.score < 1.0 - TOLERANCE;
        let [baseline, candidate] = Side::BOTH.map(|side| self.ledger.scored(case, side).first());
        baseline.is_some_and(|trial| trial.cached && lost_points(trial))
            && candidate.is_some_and(lost_points)
    }

    fn live_change(&self, case: usize, direction: Direction, suspects: usize) -> Change {
        let replaced = direction == Direction::Down && self.excuse_is_cached(case);
        let baseline = &self.ledger.scored(case, Side::Baseline)[usize::from(replaced)..];
        let candidate = self.ledger.scored(case, Side::Candidate);
        let ([before, ..], [after, ..]) = (baseline, candidate) else {
            return Change::default();
        };
        if before.score == after.score && Ledger::share_marks(before, after) {
            return Change::default();
        }
        let pair = |number: usize, measure| {
            let score = |entry| self.score(entry, measure).map(|score| direction.turn(score));
            score(&baseline[number]).zip(score(&candidate[number]))
        };
        // A fix is a higher total, but any one check can regress.
        let marks = if direction == Direction::Down { self.ledger.marks(after) } else { &[] };
        // Graded scores count as high or low by the midpoint of the two that raised the suspicion.
        let midpoints: Vec<(Measure, f64)> =
            (marks.iter().zip(0..).map(|(mark, at)| Some((mark.check, at))))
                .chain([None])
                .filter_map(|measure| {
                    let (before, after) = pair(0, measure)?;
                    (before - after > TOLERANCE).then_some((measure, (before + after) / 2.0))
                })
                .collect();
        if midpoints.is_empty() {
            return Change::default();
        }
        if !self.policy.reruns {
            let checks = midpoints.iter().filter_map(|&(measure, _)| Some(measure?.0)).collect();
            return Change { proof: Proof::Proven, checks };
        }
        let mut values = vec![EValue::START; midpoints.len()];
        let threshold = suspects.max(1) as f64 / self.bounds.cases;
        let pairs = baseline.len().min(candidate.len());
        let proof = evidence::paired(&mut values, pairs, threshold, |number, values| {
            for (value, &(measure, midpoint)) in values.iter_mut().zip(&midpoints) {
                match pair(number, measure) {
                    Some((before, after)) => value.update(before > midpoint, after > midpoint),
                    // A check that did not apply is no sign of a change.
                    None => value.update(true, true),
                }
            }
        });
        let checks = (midpoints.iter().zip(&values))
            .filter(|(_, value)| value.value() >= threshold)
            .filter_map(|(&(measure, _), _)| Some(measure?.0));
        Change { proof, checks: checks.collect() }
    }

    fn stored_change(&self, case: usize, direction: Direction) -> Change {
        let mut change = Change::default();
        let trials = self.ledger.scored(case, Side::Candidate);
        let (Some(stored), [screening, ..]) = (&self.cases[case].stored, trials) else {
            return change;
        };
        let checks = if direction == Direction::Down { &stored.checks[..] } else { &[] };
        // A lone check and the total are one test.
        let tests = if checks.len() > 1 { checks.len() + 1 } else { 1 };
        // Halved because graded scores, having no ties, use up all that Fisher's test is given.
        let level = self.bounds.cases / (2 * self.pool(case).stored * tests) as f64;
        let steady = self.baselines.snapshot.is_some_and(|snapshot| snapshot.steady);
        let checks = self.ledger.marks(screening).iter().zip(0..).filter_map(|(mark, at)| {
            let stored = StoredCheck::find(checks, self.ledger.id(mark.check))?;
            Some((Some((mark.check, at)), mark.score.into(), &stored.tally))
        });
        for (measure, first, tally) in checks.chain([(None, screening.score, &stored.total)]) {
            let Some((cut, unchanged)) = split(tally, first, direction) else { continue };
            let proof = if self.policy.reruns {
                let never_varied = steady && tally.max - tally.min <= TOLERANCE;
                let streak = never_varied.then(|| self.bounds.streak(tally.trials)).flatten();
                let changed = |trial: &Entry| {
                    let score = self.score(trial, measure).filter(|_| !trial.cached)?;
                    Some(direction.turn(score) < cut)
                };
                AgainstStored { trials: tally.trials, unchanged, level, streak }
                    .test(trials.iter().map(changed))
            } else {
                Proof::Proven
            };
            change.proof = change.proof.max(proof);
            change
                .checks
                .extend(measure.filter(|_| proof == Proof::Proven).map(|(check, _)| check));
        }
        change
    }
}

/// If `score` is on the suspected side of the stored mean: the turned score below which a trial
/// counts as changed, and how many stored trials are certain to lie above that.
fn split(tally: &Tally, score: f64, direction: Direction) -> Option<(f64, u32)> {
    let (score, mean) = (direction.turn(score), direction.turn(tally.mean));
    if mean - score <= TOLERANCE {
        return None;
    }
    let (low, high) = match direction {
        Direction::Down => (tally.min, tally.max),
        Direction::Up => (-tally.max, -tally.min),
    };
    if low - score > TOLERANCE {
        return Some((low - TOLERANCE, tally.trials));
    }
    // The fewest that can lift the mean this far above the score. It is exact for pass or fail.
    let share = (mean - score - TOLERANCE) / (high - score);
    let unchanged = (share * f64::from(tally.trials)).ceil() as u32;
    Some((score + TOLERANCE, unchanged.min(tally.trials)))
}
