//! Tests whether one case has changed, by turning its scores into the yes-or-no observations that
//! the [sequential] tests take.

use crate::{
    Against, Side, StoredCheck, TOLERANCE, Tally,
    experiment::{CaseData, CheckKey, ObservedTrial},
    stats::sequential::{self, AgainstStored, Batches, EValue, TestState},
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

/// A one-sided test of one case.
pub struct ChangeTest<'a> {
    pub case: &'a CaseData<'a>,
    pub direction: Direction,
}

impl<'a> ChangeTest<'a> {
    /// `suspects` is how many cases share the level of a test against the live baseline.
    pub fn against(&self, against: Against, suspects: usize) -> CaseChange {
        let change = match against {
            Against::Live => self.against_live(suspects),
            Against::Snapshot => self.against_snapshot(),
        };
        change.unwrap_or_default()
    }

    /// Whether the candidate's first trial is beyond the live baseline's or, while the base has not
    /// run, beyond every stored one.
    pub fn first_trial_moved(&self) -> bool {
        let Some(first) = self.case.scored(Side::Candidate).first() else { return false };
        let moved = |metric| {
            let before = match self.case.live_in_rounds {
                true => self.score(self.live_reference()?, metric)?,
                false => self.stored_range(metric)?.0,
            };
            Some(before - self.score(first, metric)? > TOLERANCE)
        };
        self.case.design.has_live() && self.metrics(first).any(|it| moved(it) == Some(true))
    }

    /// How many trials selected the case, by [`Side`]. They are no evidence against the live baseline.
    fn selecting_trials(&self) -> [usize; 2] {
        match self.direction {
            Direction::Up => [1, 1],
            Direction::Down => self.case.screening_trials(),
        }
    }

    /// The live baseline's trial that screening compares with.
    pub fn live_reference(&self) -> Option<&'a ObservedTrial> {
        self.case.scored(Side::Baseline).get(self.selecting_trials()[0].checked_sub(1)?)
    }

    /// The lowest and the highest stored score. A new case is expected to get full marks.
    fn stored_range(&self, metric: Metric) -> Option<(f64, f64)> {
        match self.case.expected().and(self.tally(metric)) {
            Some(tally) => Some((tally.min, tally.max)),
            None => (!self.case.live_in_rounds).then_some((1.0, 1.0)),
        }
    }

    /// For a metric that moved in screening, the score that tells high from low in fresh pairs: halfway
    /// from its furthest screening score to the nearest that a baseline has on the other side.
    fn midpoint(&self, screening: &[ObservedTrial], metric: Metric) -> Option<f64> {
        let after = screening.iter().filter_map(|it| self.score(it, metric)).reduce(f64::min)?;
        let live = self.live_reference().and_then(|trial| self.score(trial, metric));
        let looks_harder = self.direction == Direction::Down && self.case.design.looks_harder();
        let stored = self.stored_range(metric).filter(|_| looks_harder);
        let mut before = live.into_iter().chain(stored.into_iter().flat_map(<[f64; 2]>::from));
        Some((before.find(|before| before - after > TOLERANCE)? + after) / 2.0)
    }

    /// An e-value over fresh pairs, for each metric that moved in screening.
    fn against_live(&self, suspects: usize) -> Option<CaseChange> {
        let Self { case, direction } = *self;
        if direction == Direction::Down && !case.screened().suspect {
            return None;
        }
        let selecting = self.selecting_trials();
        let baseline = case.scored(Side::Baseline).get(selecting[0]..).unwrap_or_default();
        let (screening, candidate) = case.scored(Side::Candidate).split_at_checked(selecting[1])?;
        let midpoint = |metric| Some((metric, self.midpoint(screening, metric)?));
        let moved: Vec<_> = self.metrics(screening.first()?).filter_map(midpoint).collect();
        if moved.is_empty() {
            return None;
        }
        if !case.design.policy.reruns {
            let checks = moved.iter().filter_map(|(metric, _)| metric.check()).collect();
            return self.live_reference().map(|_| CaseChange { state: TestState::Proven, checks });
        }
        let mut e_values = vec![EValue::START; moved.len()];
        let threshold = case.design.thresholds.e_value(suspects);
        let pairs = baseline.len().min(candidate.len());
        let batches = if case.design.looks_harder() { Batches::Large } else { Batches::Small };
        let state =
            sequential::paired(&mut e_values, pairs, threshold, batches, |number, e_values| {
                for (e_value, &(metric, midpoint)) in e_values.iter_mut().zip(&moved) {
                    let high = |trial| Some(self.score(trial, metric)? > midpoint);
                    // A check that did not apply counts as a tie.
                    let pair = high(&baseline[number]).zip(high(&candidate[number]));
                    let (before, after) = pair.unwrap_or((true, true));
                    e_value.update(before, after);
                }
            });
        let proven = moved.iter().zip(&e_values).filter(|(_, it)| it.value() >= threshold);
        let checks = proven.filter_map(|((metric, _), _)| metric.check()).collect();
        Some(CaseChange { state, checks })
    }

    /// How many trials a test in this state needs in all, by [`Side`].
    pub fn trials_wanted(&self, against: Against, state: TestState) -> [u32; 2] {
        match (against, state) {
            (Against::Live, TestState::Open(pairs)) if !self.case.base_failed() => {
                self.selecting_trials().map(|selecting| selecting as u32 + pairs)
            }
            (Against::Snapshot, TestState::Open(trials)) => [0, trials],
            _ => [0, 0],
        }
    }

    /// Fisher's test against the stored tally, for each metric that moved in screening.
    fn against_snapshot(&self) -> Option<CaseChange> {
        let Self { case, direction } = *self;
        let (design, stored) = (case.design, case.stored()?);
        let trials = case.scored(Side::Candidate);
        let screening = case.first(Side::Candidate, self.selecting_trials()[1] as u32);
        // A lone check and the total are the same test.
        let checks = if direction == Direction::Down { stored.checks.len() } else { 0 };
        let tests = if checks > 1 { checks + 1 } else { 1 };
        // Bonferroni's correction over all stored cases, because here the screening trial counts as
        // evidence. It is halved because graded scores have no ties, so they spend the whole level.
        let family = design.stored_by_family[case.family()];
        let level = design.thresholds.case_level / (2 * family * tests) as f64;

        let test = |metric| {
            let tally = self.tally(metric)?;
            let mut scores = screening.iter().filter_map(|trial| self.score(trial, metric));
            let (cutoff, unchanged) = scores.find_map(|score| cutoff(tally, score, direction))?;
            if !design.policy.reruns {
                return Some(TestState::Proven);
            }
            let never_varied = design.is_steady() && tally.max - tally.min <= TOLERANCE;
            let streak = never_varied.then(|| design.thresholds.streak(tally.trials)).flatten();
            let changed = |trial: &ObservedTrial| {
                self.score(trial, metric).filter(|_| !trial.cached).map(|score| score < cutoff)
            };
            let fisher = AgainstStored { trials: tally.trials, unchanged, level, streak };
            Some(fisher.test(trials.iter().map(changed), screening.len() as u32))
        };
        let mut change = CaseChange::default();
        for metric in self.metrics(screening.first()?) {
            let state = test(metric).unwrap_or_default();
            change.state = change.state.max(state);
            change.checks.extend(metric.check().filter(|_| state == TestState::Proven));
        }
        Some(change)
    }

    fn tally(&self, metric: Metric) -> Option<&'a Tally> {
        let stored = self.case.stored()?;
        let Some(key) = metric.check() else { return Some(&stored.total) };
        Some(&StoredCheck::find(&stored.checks, self.case.check_id(key))?.tally)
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
