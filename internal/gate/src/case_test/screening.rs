//! Screening: which cases are suspected of a regression, and so get fresh pairs of trials.
//!
//! One trial sees a case that fell to half only half the time. So where a live baseline could
//! confirm a fall, the candidate reruns a case until the odds of one are low, or high.

use super::change::{ChangeTest, Direction};
use crate::{
    Effort, Side, StoredCheck, Tally,
    design::Design,
    experiment::{CaseData, ObservedTrial, Reach, Screened},
    stats::odds::{self, Passes},
};

/// The odds of a fall from which a case is a suspect.
const SUSPECT_ODDS: f64 = 8.0;
/// The same for a case that no snapshot holds. Only more trials of the baseline can raise its odds.
const SUSPECT_ODDS_UNSTORED: f64 = 0.9;
/// After this many trials, a case is a suspect if a fall is more likely than not.
const MAX_TRIALS: u32 = 8;

pub enum Screening {
    /// It needs this many trials in all, by [`Side`].
    Needs([u32; 2]),
    Done(Screened),
}

/// Reads the candidate's trials in order, so later ones never change where screening ends.
pub fn screen(case: &CaseData) -> Screening {
    let (design, trials) = (case.design, case.scored(Side::Candidate));
    if case.reach() == Reach::NotReached {
        return Screening::Done(Screened::default());
    }
    let done = |read: u32, suspect| {
        let unread = (trials.len() as u32).saturating_sub(read);
        Screening::Done(Screened { trials: read, unread, suspect })
    };
    let needs = |wanted| match case.has_error() {
        true => done(trials.len() as u32, false),
        false => Screening::Needs(wanted),
    };
    if case.cached_failure_hides_drop() && case.all(Side::Baseline).len() == 1 {
        return needs([2, 0]);
    }
    let first = ChangeTest { case, direction: Direction::Down }.first_trial_moved();
    let least = case.recorded().max(1);
    if first || !design.looks_harder() || trials.is_empty() {
        return done(least, first);
    }
    let least = least.max(design.policy.fixed_rounds().unwrap_or(1));
    let suspect_odds = if case.expected().is_some() { SUSPECT_ODDS } else { SUSPECT_ODDS_UNSTORED };
    let mut wanted = least;
    for count in least..=trials.len() as u32 {
        let metrics = pass_counts(case, &trials[..count as usize]);
        let odds = metrics.iter().map(|&(old, new)| odds::of_fall(old, new)).fold(0.0, f64::max);
        let to_clear = metrics.iter().map(|&(old, new)| passes_to_clear(design, old, new)).max();
        wanted = (count + to_clear.unwrap_or(0)).min(MAX_TRIALS);
        let suspect = odds >= if count < MAX_TRIALS { suspect_odds } else { 1.0 };
        if suspect || wanted <= count {
            return done(count, suspect);
        }
    }
    needs([0, wanted])
}

/// How many trials screening takes of a case that always passes.
pub fn trials_of_a_solid_case(design: &Design) -> u32 {
    if design.looks_harder() { trials_to_clear_a_solid_case(design) } else { 1 }
}

/// The same if the run had a base.
pub fn trials_to_clear_a_solid_case(design: &Design) -> u32 {
    let trials = if design.baselines.snapshot.is_some() { design.policy.record_trials } else { 1 };
    let (before, first) = (Passes { passed: trials, trials }, Passes::of([true]));
    (1 + passes_to_clear(design, before, first)).max(design.policy.fixed_rounds().unwrap_or(1))
}

/// How many more passes in a row would clear a case. They are run together, as none can be spared.
fn passes_to_clear(design: &Design, before: Passes, mut after: Passes) -> u32 {
    let effort = design.policy.effort;
    if design.is_steady() && effort != Effort::Thorough && after.passed == after.trials {
        return 0;
    }
    // With no snapshot the baseline runs every case too, so the candidate gets a trial less.
    let bound =
        effort.clearing_odds() * if design.baselines.snapshot.is_some() { 1.0 } else { 1.4 };
    let start = after.trials;
    while odds::of_fall(before, after) >= bound && after.trials < MAX_TRIALS {
        after = after.and(true);
    }
    after.trials - start
}

/// The baselines' passes and those in `trials`, of the whole case and of each of its checks. What
/// the baselines ran and never passed can't fall, and is left out.
fn pass_counts(case: &CaseData, trials: &[ObservedTrial]) -> Vec<(Passes, Passes)> {
    let stored = |tally: Option<&Tally>| tally.map(Tally::passes).unwrap_or_default();
    let live = ChangeTest { case, direction: Direction::Down }.live_reference();
    let total = stored(case.expected().map(|it| &it.total));
    let total = live.iter().fold(total, |before, trial| before.and(trial.passed));
    let mut counts = vec![(total, Passes::of(trials.iter().map(|trial| trial.passed)))];

    let checks = case.checks(&trials[0]);
    for key in checks.iter().map(|check| check.key).filter(|_| checks.len() > 1) {
        let passed = |trial| Some(case.checks(trial).iter().find(|it| it.key == key)?.passed);
        let line = case.expected().and_then(|it| StoredCheck::find(&it.checks, case.check_id(key)));
        let before = stored(line.map(|check| &check.tally));
        let before = live.and_then(passed).into_iter().fold(before, Passes::and);
        counts.push((before, Passes::of(trials.iter().filter_map(passed))));
    }
    counts.retain(|(before, _)| before.passed > 0 || before.trials == 0);
    counts
}
