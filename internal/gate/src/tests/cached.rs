//! Screening trials that a cache served.

use super::*;

/// A case that passes or fails, but whose screening trial on one side is a failure from the cache.
fn with_cached_failure(side: Side, id: TrialId, passed: bool) -> Measurement {
    let cached = id.side == side && id.number == 0;
    Scores { cached, ..Scores::pass_or_fail("equals", passed && !cached) }.into()
}

#[test]
fn a_known_failure_costs_one_fresh_trial_of_the_baseline() {
    let decision = against_live(1, |id| with_cached_failure(Side::Baseline, id, false));
    let case = &decision.cases[0];
    assert_eq!((decision.verdict, &case.finding), (Verdict::Hold, &Finding::KnownFailure));
    assert_eq!((case.baseline.unwrap().trials, case.candidate.trials), (2, 1));
}

#[test]
fn a_cached_failure_excuses_no_critical_one() {
    let policy = Policy { allow_known_critical: true, ..Policy::default() };
    let agent = |id| with_cached_failure(Side::Baseline, id, !is_candidate(id) || id.number != 1);
    assert_eq!(decide(critical_case(), live(), policy, agent).verdict, Verdict::Reject);
}

#[test]
fn cached_judgements_neither_reject_nor_hide_a_drop_even_in_one_round() {
    for rounds in [None, Some(1)] {
        let verdict = |passes: fn(TrialId) -> bool| {
            let agent = |id| with_cached_failure(Side::Candidate, id, passes(id));
            decide(cases(60), live(), Policy { rounds, ..Policy::default() }, agent).verdict
        };
        assert_eq!(verdict(|_| true), Verdict::Hold);
        let flakes =
            |id: TrialId| !is_candidate(id) || !(id.case + id.number as usize).is_multiple_of(4);
        assert_eq!(verdict(flakes), Verdict::Reject);
    }
}

#[test]
fn cached_trials_raise_doubts_and_fresh_ones_decide() {
    let decision = against_live(50, |id| {
        let cached = !is_candidate(id) && id.number == 0;
        Scores { cached, ..Scores::pass_or_fail("equals", cached) }.into()
    });
    assert_eq!((decision.verdict, decision.rounds), (Verdict::Hold, 2));
}
