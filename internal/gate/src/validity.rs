//! Whether enough of the suite was measured for its score to mean anything.

use crate::{
    Policy, Reason, Side, TrialEnding,
    case_test::critical,
    observations::{CaseView, Observations, TrialState},
};

/// The reasons why the score means nothing, if there are any. Further rounds can't remove them.
pub fn unmeasurable(policy: &Policy, observed: &Observations) -> Vec<Reason> {
    let (cases, mut measured, mut critical_unmeasured) = (observed.infos().len(), 0, false);
    let mut silent = [0; 2];
    for case in observed.cases() {
        measured += usize::from(case.is_measured());
        critical_unmeasured |= !case.is_measured() && critical::applies(case);
        for side in Side::BOTH {
            silent[side as usize] += usize::from(never_replied(case, side));
        }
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

fn never_replied(case: CaseView<'_>, side: Side) -> bool {
    let trials = case.scored(side);
    let silent =
        |state| matches!(state, TrialState::Scored(TrialEnding::NoReply | TrialEnding::Mute));
    !trials.is_empty() && trials.iter().all(|trial| silent(trial.state))
}
