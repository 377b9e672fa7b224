//! Tests whether one case has changed, by turning its scores into the yes-or-no observations that
//! the [sequential] tests take.

use crate::{
    Against, Side, StoredCheck, TOLERANCE, Tally,
    experiment::{CaseData, CheckKey, ObservedTrial},
    stats::sequential::{self, AgainstStored, EValue, TestState},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    /// A regression, of the case's total or of any one check.
    Down,
    /// A fix, of the total.
    Up,
}

impl Direction {
    /// Signs a score so that a change in this direction lowers it.
    fn signed(self, score: f64) -> f64 {
        if self == Self::Down { score } else { -score }
    }
}

/// The result so far of testing one case against one baseline.
#[derive(Clone, Debug, Default)]
pub struct CaseChange {
    pub state: TestState,
    /// The checks that are proven to have changed. Empty where only the case's total is.
    pub checks: Vec<CheckKey>,
}

/// Which of a trial's scores is tested.
#[derive(Clone, Copy)]
enum Metric {
    Total,
    /// A check, and its position in the screening trial. Other trials mostly have it there too.
    Check(CheckKey, usize),
}

impl Metric {
    fn check(self) -> Option<CheckKey> {
        if let Self::Check(key, _) = self { Some(key) } else { None }
    }
}

/// Whether both sides lost points in screening, and the baseline's trial came from the cache. That
/// stale failure could hide a regression, so the baseline's next trial takes its place.
pub fn cached_failure_hides_drop(case: &CaseData) -> bool {
    let lost_points = |trial: &ObservedTrial| trial.score < 1.0 - TOLERANCE;
    case.scored(Side::Baseline).first().is_some_and(|trial| trial.cached && lost_points(trial))
        && case.scored(Side::Candidate).first().is_some_and(lost_points)
}

/// A one-sided test of one case.
pub struct ChangeTest<'a> {
    pub case: &'a CaseData<'a>,
    pub direction: Direction,
}

impl ChangeTest<'_> {
    /// `suspects` is how many cases share the level of a test against the live baseline.
    pub fn against(&self, against: Against, suspects: usize) -> CaseChange {
        let change = match against {
            Against::Live => self.against_live(suspects),
            Against::Snapshot => self.against_snapshot(),
        };
        change.unwrap_or_default()
    }

    /// An e-value over fresh pairs, for each metric that moved in screening.
    fn against_live(&self, suspects: usize) -> Option<CaseChange> {
        let replaced = self.direction == Direction::Down && cached_failure_hides_drop(self.case);
        let baseline = &self.case.scored(Side::Baseline)[usize::from(replaced)..];
        let candidate = self.case.scored(Side::Candidate);
        let (before, after) = (baseline.first()?, candidate.first()?);
        if before.score == after.score && before.checks == after.checks {
            return None;
        }
        let pair = |number: usize, metric| {
            self.score(&baseline[number], metric).zip(self.score(&candidate[number], metric))
        };
        // A graded score counts as high or low by the midpoint of the two screening scores.
        let midpoint = |metric| {
            let (before, after) = pair(0, metric)?;
            (before - after > TOLERANCE).then_some((metric, (before + after) / 2.0))
        };
        let moved: Vec<_> = self.metrics(after).filter_map(midpoint).collect();
        if moved.is_empty() {
            return None;
        }
        if !self.case.design.policy.reruns {
            let checks = moved.iter().filter_map(|(metric, _)| metric.check()).collect();
            return Some(CaseChange { state: TestState::Proven, checks });
        }
        let mut e_values = vec![EValue::START; moved.len()];
        let threshold = self.case.design.thresholds.e_value(suspects);
        let pairs = baseline.len().min(candidate.len());
        let state = sequential::paired(&mut e_values, pairs, threshold, |number, e_values| {
            for (e_value, &(metric, midpoint)) in e_values.iter_mut().zip(&moved) {
                match pair(number, metric) {
                    Some((before, after)) => e_value.update(before > midpoint, after > midpoint),
                    // A check that did not apply counts as a tie.
                    None => e_value.update(true, true),
                }
            }
        });
        let proven = moved.iter().zip(&e_values).filter(|(_, it)| it.value() >= threshold);
        let checks = proven.filter_map(|((metric, _), _)| metric.check()).collect();
        Some(CaseChange { state, checks })
    }

    /// Fisher's test against the stored tally, for each metric that moved in screening.
    fn against_snapshot(&self) -> Option<CaseChange> {
        let Self { case, direction } = *self;
        let (design, stored) = (case.design, case.stored()?);
        let trials = case.scored(Side::Candidate);
        let screening = trials.first()?;
        // A lone check and the total are the same test.
        let checks = if direction == Direction::Down { stored.checks.len() } else { 0 };
        let tests = if checks > 1 { checks + 1 } else { 1 };
        // Bonferroni's correction over all stored cases, because here the screening trial counts as
        // evidence. It is halved because graded scores have no ties, so they spend the whole level.
        let family = design.stored_by_family[case.family()];
        let level = design.thresholds.case_level / (2 * family * tests) as f64;
        let steady = design.baselines.snapshot.is_some_and(|snapshot| snapshot.steady);

        let test = |metric| {
            let tally = match metric {
                Metric::Total => &stored.total,
                Metric::Check(key, _) => {
                    &StoredCheck::find(&stored.checks, case.check_id(key))?.tally
                }
            };
            let (cutoff, unchanged) = cutoff(tally, self.score(screening, metric)?, direction)?;
            if !design.policy.reruns {
                return Some(TestState::Proven);
            }
            let never_varied = steady && tally.max - tally.min <= TOLERANCE;
            let streak = never_varied.then(|| design.thresholds.streak(tally.trials)).flatten();
            let changed = |trial: &ObservedTrial| {
                self.score(trial, metric).filter(|_| !trial.cached).map(|score| score < cutoff)
            };
            let fisher = AgainstStored { trials: tally.trials, unchanged, level, streak };
            Some(fisher.test(trials.iter().map(changed)))
        };
        let mut change = CaseChange::default();
        for metric in self.metrics(screening) {
            let state = test(metric).unwrap_or_default();
            change.state = change.state.max(state);
            change.checks.extend(metric.check().filter(|_| state == TestState::Proven));
        }
        Some(change)
    }

    fn metrics(&self, screening: &ObservedTrial) -> impl Iterator<Item = Metric> {
        let checks =
            if self.direction == Direction::Down { self.case.checks(screening) } else { &[] };
        let checks = checks.iter().zip(0..).map(|(check, at)| Metric::Check(check.key, at));
        checks.chain([Metric::Total])
    }

    /// A trial's [signed](Direction::signed) score. `None` for a check that did not apply to it.
    fn score(&self, trial: &ObservedTrial, metric: Metric) -> Option<f64> {
        let Metric::Check(key, at) = metric else {
            return Some(self.direction.signed(trial.score));
        };
        let checks = self.case.checks(trial);
        let (before, from) = checks.split_at(at.min(checks.len()));
        let check = from.iter().chain(before).find(|check| check.key == key)?;
        Some(self.direction.signed(check.score.into()))
    }
}

/// The signed score below which a trial counts as changed, and how many stored trials must lie
/// above it. `None` unless the signed screening score is below the stored mean.
fn cutoff(tally: &Tally, screening: f64, direction: Direction) -> Option<(f64, u32)> {
    let mean = direction.signed(tally.mean);
    if mean - screening <= TOLERANCE {
        return None;
    }
    let (low, high) = match direction {
        Direction::Down => (tally.min, tally.max),
        Direction::Up => (-tally.max, -tally.min),
    };
    if low - screening > TOLERANCE {
        return Some((low - TOLERANCE, tally.trials));
    }
    // A tally has no single scores, so take the fewest trials that could lift the mean this far
    // above the screening score. For pass or fail scores that is exact.
    let share = (mean - screening - TOLERANCE) / (high - screening);
    let unchanged = (share * f64::from(tally.trials)).ceil() as u32;
    Some((screening + TOLERANCE, unchanged.min(tally.trials)))
}
