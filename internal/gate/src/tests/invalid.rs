use super::*;

fn errors_where_the_baseline_fails(id: TrialId) -> Measurement {
    if is_candidate(id) && id.case >= 6 { Measurement::Error } else { passes(id.case < 6) }
}

#[test]
fn errors_are_never_dropped_from_a_mean() {
    let decision = against_live(10, errors_where_the_baseline_fails);
    assert_eq!(decision.verdict, Verdict::Invalid);
    assert_eq!(decision.reasons[0].to_string(), "6 of 10 cases measured");
    assert_eq!((decision.candidate.score, decision.difference), (None, None));
    assert!(decision.cases[9].red && decision.cases[9].candidate.errors == 1);
}

#[test]
fn allowed_errors_leave_the_case_out_of_both_scores_unless_it_is_critical() {
    let policy = Policy { allow_unmeasured: 4, ..Policy::default() };
    let decision = decide(cases(10), live(), policy.clone(), errors_where_the_baseline_fails);
    assert_eq!((decision.verdict, decision.difference.unwrap().estimate), (Verdict::Hold, 0.0));
    assert_eq!(decision.caveats, [Caveat::Unmeasured { cases: 4 }]);
    let mut cases = cases(10);
    cases[9].critical = true;
    let decision = decide(cases, live(), policy, errors_where_the_baseline_fails);
    assert_eq!(decision.verdict, Verdict::Invalid);
}

#[test]
fn a_score_that_is_no_number_is_an_error() {
    let decision = against_live(2, |id| graded(if id.case == 0 { f64::NAN } else { 1.0 }));
    assert_eq!(decision.reasons, [Reason::Unmeasured { measured: 1, cases: 2 }]);
}

#[test]
fn dead_agents_neither_tie_nor_lose() {
    let silent = || Scores { ending: TrialEnding::NoReply, ..Scores::default() }.into();
    assert_eq!(against_live(4, |_| silent()).verdict, Verdict::Invalid);
    let decision = against_live(4, |id| if is_candidate(id) { passes(true) } else { silent() });
    assert_eq!(decision.reasons, [Reason::DeadAgent { side: Side::Baseline, silent: 4, cases: 4 }]);
    let decision = against_live(4, |id| if is_candidate(id) { silent() } else { passes(true) });
    assert_eq!(decision.verdict, Verdict::Reject);
}

#[test]
fn a_proven_reject_outranks_an_error() {
    let agent =
        |id: TrialId| if id.case == 0 { Measurement::Error } else { passes(!is_candidate(id)) };
    assert_eq!(against_live(2, agent).verdict, Verdict::Reject);
}

#[test]
fn nothing_to_judge_or_to_compare_with_is_invalid() {
    assert_eq!(against_live(0, |_| passes(true)).reasons, [Reason::NoCases]);
    let decision = decide(cases(2), Baselines::default(), Policy::default(), |_| passes(true));
    assert_eq!(decision.reasons, [Reason::NoBaseline]);
}

#[test]
fn a_run_that_is_stopped_at_any_point_never_passes() {
    let mut gate = Gate::new(cases(3), live(), Policy::default());
    while !gate.is_finished() {
        for trial in gate.plan() {
            assert_eq!(gate.decision().verdict, Verdict::Invalid);
            gate.observe(trial.id, passes(trial.id.case > 0 || is_candidate(trial.id)));
        }
    }
    assert_eq!(gate.decision().verdict, Verdict::Promote);
}

#[test]
fn a_trial_that_hangs_does_not_hold_up_the_proof_of_another_case() {
    let mut gate = Gate::new(cases(3), live(), Policy::default());
    for _ in 0..20 {
        for trial in gate.plan().into_iter().filter(|trial| trial.id.case != 2) {
            gate.observe(trial.id, passes(trial.id.case == 1 || !is_candidate(trial.id)));
        }
    }
    let decision = gate.decision();
    assert_eq!(decision.cases[0].candidate.trials, 6);
    assert_eq!(decision.cases[2].finding, Finding::Unmeasured);
    assert!(decision.reasons.contains(&Reason::Interrupted));
}

#[test]
fn an_error_among_the_cut_short_trials_of_a_critical_case_is_invalid() {
    let policy = Policy { rounds: Some(20), ..Policy::default() };
    let decision = decide(critical_case(), live(), policy, |id| match id.number {
        12 => Measurement::Error,
        _ => Scores { ending: TrialEnding::CutShort, ..checks([check("a", 1.0)]) }.into(),
    });
    assert_eq!(decision.verdict, Verdict::Invalid);
    assert!(decision.reasons.contains(&Reason::CriticalUnchecked { cases: 1 }));
}
