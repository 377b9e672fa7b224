//! Critical cases and checks. One failure rejects, with no statistical test and outside the error
//! rate. A trial that is cut short before the check shows nothing, so another takes its place.

use crate::{
    Side,
    experiment::{CaseData, CheckKey, ObservedTrial},
};

/// How many trials have to reach everything that is critical in a case.
const CHECKED_TRIALS: u32 = 3;
/// The most trials that are run to get those.
const MAX_TRIALS: u32 = 12;
/// The trials of a case with a critical failure, so that the report can say how often it recurs.
const RECURRENCE_TRIALS: u32 = 6;

/// Whether the case is critical, or is known to have a critical check.
pub fn applies(case: &CaseData) -> bool {
    case.info.critical
        || Side::BOTH.into_iter().any(|side| have_critical_check(case, case.all(side)))
        || case.stored().is_some_and(|stored| stored.checks.iter().any(|check| check.critical))
}

fn have_critical_check(case: &CaseData, trials: &[ObservedTrial]) -> bool {
    trials.iter().any(|trial| case.checks(trial).iter().any(|check| check.critical))
}

/// How many trials have to pass its critical checks, going by these trials too.
pub fn trials_to_check(case: &CaseData, trials: &[ObservedTrial]) -> u32 {
    if applies(case) || have_critical_check(case, trials) { CHECKED_TRIALS } else { 0 }
}

/// How many trials a case needs in all for its critical checks, by [`Side`].
pub fn trials_wanted(case: &CaseData) -> [u32; 2] {
    let policy = &case.design.policy;
    if !applies(case) {
        [0, 0]
    } else if failures(case, Side::Candidate) == 0 {
        [0, (CHECKED_TRIALS + unchecked_trials(case)).min(MAX_TRIALS)]
    } else {
        let asks_live = policy.allow_known_critical && live_knows_failures(case);
        [if asks_live { RECURRENCE_TRIALS } else { 0 }, RECURRENCE_TRIALS]
    }
}

/// Whether the candidate has a critical failure that the policy does not allow.
pub fn rejects(case: &CaseData) -> bool {
    failures(case, Side::Candidate) > 0
        && !(case.design.policy.allow_known_critical && baseline_fails_too(case))
}

/// Whether so many of the candidate's trials were cut short that the case was never fully checked.
pub fn is_unchecked(case: &CaseData) -> bool {
    let (needed, most) =
        if case.design.policy.reruns { (CHECKED_TRIALS, MAX_TRIALS) } else { (1, 1) };
    let trials = case.scored(Side::Candidate).len() as u32;
    trials >= most
        && trials < needed + unchecked_trials(case)
        && failures(case, Side::Candidate) == 0
}

/// How many of a side's trials had a critical failure.
pub fn failures(case: &CaseData, side: Side) -> u32 {
    evidence(case, side).filter(|trial| is_failure(case, trial)).count() as u32
}

/// Whether a trial had a critical failure.
pub fn is_failure(case: &CaseData, trial: &ObservedTrial) -> bool {
    trial.failed_its_checks && (case.info.critical || failed_in(case, trial).next().is_some())
}

/// The critical checks that ran and failed, once for each of a side's trials in which they did.
pub fn failed_checks(case: &CaseData, side: Side) -> impl Iterator<Item = CheckKey> {
    evidence(case, side).flat_map(move |trial| failed_in(case, trial))
}

/// A side's trials. A cached one of the baseline is left out, since it may be too old to excuse.
fn evidence<'a>(case: &CaseData<'a>, side: Side) -> impl Iterator<Item = &'a ObservedTrial> {
    case.all(side).iter().filter(move |trial| side == Side::Candidate || !trial.cached)
}

fn failed_in(case: &CaseData, trial: &ObservedTrial) -> impl Iterator<Item = CheckKey> {
    let failed = case.checks(trial).iter().filter(|it| it.critical && it.ran && !it.passed);
    failed.map(|check| check.key)
}

/// How many of the candidate's trials were cut short before something critical.
fn unchecked_trials(case: &CaseData) -> u32 {
    let missed = |trial| case.checks(trial).iter().any(|check| check.critical && !check.ran);
    let cut_short = case.all(Side::Candidate).iter().filter(|trial| trial.was_cut_short());
    cut_short.filter(|trial| case.info.critical || missed(trial)).count() as u32
}

/// Whether the live baseline says which critical failures are known. A base may be the candidate in
/// disguise, so it does only for a case that no snapshot holds.
fn live_knows_failures(case: &CaseData) -> bool {
    case.design.has_live() && (case.design.baselines.base.is_none() || case.stored().is_none())
}

/// Whether the baseline has every critical failure that the candidate has.
fn baseline_fails_too(case: &CaseData) -> bool {
    let mut failed = failed_checks(case, Side::Candidate);
    if live_knows_failures(case) {
        return failures(case, Side::Baseline) > 0
            && failed.all(|key| failed_checks(case, Side::Baseline).any(|known| known == key));
    }
    case.stored().is_some_and(|stored| {
        let known = || stored.checks.iter().filter(|check| check.tally.has_failures());
        stored.total.has_failures()
            && failed.all(|key| known().any(|it| it.id == *case.check_id(key)))
    })
}
