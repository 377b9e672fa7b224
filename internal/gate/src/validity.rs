//! Whether enough of the suite was measured for its score to mean anything.

use crate::{
    Reason, Side, TrialEnding,
    case_test::critical,
    experiment::{CaseData, Experiment, TrialStatus},
};

/// The reasons why the score means nothing, if there are any. Further rounds can't remove them.
pub fn unmeasurable(experiment: &Experiment) -> Vec<Reason> {
    let policy = &experiment.design.policy;
    let (cases, mut measured, mut critical_unmeasured) = (experiment.infos().len(), 0, false);
    let mut silent = [0; 2];
    for case in experiment.cases() {
        measured += usize::from(case.is_measured());
        critical_unmeasured |= !case.is_measured() && critical::applies(&case);
        silent[0] += usize::from(never_replied(&case, Side::Baseline));
        silent[1] += usize::from(never_replied(&case, Side::Candidate));
    }
    let mut reasons = Vec::new();
    // One shard may well have no cases, or just the few that went wrong.
    let whole = !policy.sharding.is_slice();
    let too_few = cases - measured > policy.allow_unmeasured || (measured == 0 && whole);
    if cases == 0 && whole {
        reasons.push(Reason::NoCases);
    } else if too_few || critical_unmeasured {
        reasons.push(Reason::Unmeasured { measured, cases });
    }
    for (side, silent) in Side::BOTH.into_iter().zip(silent) {
        // A filter may select just the cases that the baseline has no reply to, to see them fixed.
        let selected = policy.partial && side == Side::Baseline;
        if silent * 2 > cases && whole && !selected {
            reasons.push(Reason::DeadAgent { side, silent, cases });
        }
    }
    reasons
}

fn never_replied(case: &CaseData, side: Side) -> bool {
    let trials = case.scored(side);
    let silent =
        |status| matches!(status, TrialStatus::Scored(TrialEnding::NoReply | TrialEnding::Mute));
    !trials.is_empty() && trials.iter().all(|trial| silent(trial.status))
}
