//! Tells from replays of a recording whether the change reaches a case.
//!
//! A case is either replayed whole or run live. Comparing replayed trials with live ones would
//! compare the model as it was with the model as it is.

use super::{critical, screening::trials_to_clear_a_solid_case};
use crate::{
    Side, TOLERANCE,
    experiment::{CaseData, ObservedTrial, Reach},
};

pub enum Replaying {
    /// It needs this many replays in all, by [`Side`].
    Needs([u32; 2]),
    /// These replays count as the candidate's first trials.
    Done(Reach, Vec<ObservedTrial>),
}

/// Reads the replays of a case that has none pending.
pub fn test(case: &CaseData) -> Replaying {
    let (own, all) = (case.replays(Side::Candidate), case.info.replays);
    let is_same = own.iter().all(|trial| trial.as_recorded);
    if own.is_empty() {
        return Replaying::Needs([0, 1]);
    } else if is_same && own.len() < all as usize {
        return Replaying::Needs([0, all]);
    }
    if is_same && suffice(case, own) && can_show_a_fall(case, own) && meet_the_marks(case, own) {
        if case.info.recorded_by_base || base_replays(case) {
            let kept = own.iter().map(|trial| ObservedTrial { cached: false, ..trial.clone() });
            return Replaying::Done(Reach::NotReached, kept.collect());
        } else if case.design.baselines.base.is_some() && case.replays(Side::Baseline).is_empty() {
            return Replaying::Needs([all, all]);
        }
    }
    // The worst of those that differ starts screening. Like a cached trial it proves nothing, unless
    // it was live from its first call and no trial of the base had to run beside it.
    let rank = |trial: &ObservedTrial| {
        let is_critical = critical::is_failure(case, trial);
        (is_critical, !trial.as_recorded, if trial.as_recorded { 0.0 } else { -trial.score })
    };
    let scored = own.iter().filter(|trial| trial.is_scored());
    let worst = scored.reduce(|worst, it| if rank(it) > rank(worst) { it } else { worst });
    let kept =
        worst.map(|it| ObservedTrial { cached: it.cached || case.live_in_rounds, ..it.clone() });
    Replaying::Done(Reach::Reached, kept.into_iter().collect())
}

/// Whether the base repeats the recorded trials, and so is the agent that was recorded.
pub fn base_replays(case: &CaseData) -> bool {
    let replays = case.replays(Side::Baseline);
    replays.iter().all(|trial| trial.as_recorded) && suffice(case, replays)
}

/// How many trials a recording of the case needs, given those that there are. It is as many as
/// screening would run, so that a change to a path that the model takes only at times is met as
/// often as it would be live.
pub fn trials_needed(case: &CaseData, trials: &[ObservedTrial]) -> u32 {
    let stored = case.stored().map(|stored| stored.total.max);
    let can_fall = trials.iter().map(|it| it.score).chain(stored).any(|score| score > TOLERANCE);
    let screening = if can_fall { trials_to_clear_a_solid_case(case.design) } else { 1 };
    screening.max(critical::trials_to_check(case, trials))
}

fn suffice(case: &CaseData, trials: &[ObservedTrial]) -> bool {
    trials.len() as u32 >= trials_needed(case, trials)
}

/// Trials that were all recorded in a bad spell fail in the same way whatever the change breaks.
fn can_show_a_fall(case: &CaseData, trials: &[ObservedTrial]) -> bool {
    let mostly_passes = case.stored().is_some_and(|it| it.total.passed * 4 >= it.total.trials * 3);
    !mostly_passes || trials.iter().any(|trial| trial.passed)
}

/// A case may have been marked since it was recorded. Live trials then settle a failure.
fn meet_the_marks(case: &CaseData, trials: &[ObservedTrial]) -> bool {
    let passed = trials.iter().filter(|trial| trial.passed).count();
    let is_unchecked =
        |trial| critical::trials_to_check(case, trials) > 0 && ObservedTrial::was_cut_short(trial);
    (!case.info.must_pass || passed * 2 > trials.len())
        && !trials.iter().any(|trial| critical::is_failure(case, trial) || is_unchecked(trial))
}
