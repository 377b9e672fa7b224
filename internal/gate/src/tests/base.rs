use super::*;

/// A run of 20 cases against a base and the snapshot of [`flaky`], and how many trials the base had.
fn against_both(policy: Policy, agent: impl FnMut(TrialId) -> Measurement) -> (Decision, usize) {
    let (cases, baselines) = with_base(recorded(20, flaky));
    let mut gate = Gate::new(cases, baselines, policy);
    let served = serve(&mut gate, agent);
    (gate.decision(), served.iter().filter(|trial| !is_candidate(trial.id)).count())
}

fn at(effort: Effort) -> Policy {
    Policy { effort, ..Policy::default() }
}

/// The candidate passes the first trial of case 5, and every other one after it.
fn halved(id: TrialId) -> Measurement {
    if id.case == 5 && is_candidate(id) { passes(id.number.is_multiple_of(2)) } else { flaky(id) }
}

fn fails_one_in(trials: usize, id: TrialId) -> Measurement {
    passes(!(id.case + id.number as usize).is_multiple_of(trials))
}

fn broken_on_both_sides(id: TrialId) -> Measurement {
    if id.case == 5 { passes(false) } else { flaky(id) }
}

#[test]
fn the_base_does_not_run_while_nothing_is_in_doubt() {
    for (effort, trials) in [(Effort::Quick, 1), (Effort::Normal, 4)] {
        let (decision, base_trials) = against_both(at(effort), flaky);
        assert_eq!((decision.verdict, base_trials), (Verdict::Hold, 0));
        assert_eq!(decision.cases[1].candidate.trials, trials);
    }
    let steady = against_stored(with_base(recorded(9, |_| passes(true))), |_| passes(true));
    assert_eq!((steady.verdict, steady.candidate.trials), (Verdict::Hold, 9));
}

#[test]
fn a_case_that_falls_to_half_is_proven_by_the_base_and_only_looking_harder_sees_it() {
    let (decision, _) = against_both(at(Effort::Normal), halved);
    assert_eq!(decision.reasons, [Reason::Regressions { cases: 1, allowed: 0 }]);
    assert_eq!(decision.cases[5].finding, regression(Against::Live, "equals"));
    assert_eq!(against_both(at(Effort::Quick), halved).0.verdict, Verdict::Hold);
    assert_eq!(against_stored(recorded(20, flaky), halved).verdict, Verdict::Hold);
}

#[test]
fn many_cases_that_flake_a_little_are_rejected_together() {
    let agent = |id: TrialId| match id.case > 0 && is_candidate(id) {
        true => fails_one_in(12, id),
        false => flaky(id),
    };
    let (decision, _) = against_both(Policy::default(), agent);
    let [Reason::SolidCasesFail { failures }] = decision.reasons[..] else {
        panic!("{:?}", decision.reasons)
    };
    assert!(failures.baseline == 0 && failures.candidate >= 8, "{failures}");
    let accepting = Policy { accepts: decision.to_accept, ..Policy::default() };
    let (decision, _) = against_both(accepting, agent);
    assert_eq!((decision.verdict, decision.accepts[0].status), (Verdict::Hold, AcceptStatus::Used));
}

#[test]
fn a_base_that_falls_too_does_not_acquit() {
    let (decision, _) = against_both(Policy::default(), broken_on_both_sides);
    assert_eq!(decision.cases[5].finding, regression(Against::Snapshot, "equals"));
    assert_eq!(decision.caveats, [Caveat::BaseFellToo]);

    let all_flake = |id: TrialId| fails_one_in(3, id);
    let (decision, _) = against_both(Policy::default(), all_flake);
    assert!(matches!(
        decision.reasons[..],
        [Reason::LowerScore { against: Against::Snapshot, .. }]
    ));
    assert!(decision.caveats.contains(&Caveat::BaseFellToo));
}

#[test]
fn an_edited_case_is_held_to_the_base_and_not_to_its_old_line() {
    let verdict = |agent: fn(TrialId) -> Measurement| {
        let (cases, baselines) = with_base(recorded(20, flaky));
        let mut gate = Gate::new(cases, baselines, Policy::default());
        serve(&mut gate, agent);
        gate.mark_edited((0..20).map(|case| (case, Edit::default())));
        serve(&mut gate, agent);
        gate.decision().verdict
    };
    assert_eq!(verdict(broken_on_both_sides), Verdict::Hold);
    assert_eq!(verdict(|id| fails_one_in(3, id)), Verdict::Hold);
    assert_eq!(verdict(halved), Verdict::Reject);
    let no_base = |id| if is_candidate(id) { broken_on_both_sides(id) } else { Measurement::Error };
    assert_eq!(verdict(no_base), Verdict::Reject);
}

#[test]
fn an_added_check_does_not_excuse_a_fall_of_the_others() {
    let verdict = |old_check: fn(TrialId) -> bool, new_check: bool| {
        let agent = |id| {
            checks([check("equals", old_check(id).into()), check("new", new_check.into())]).into()
        };
        let (cases, baselines) = with_base(recorded(20, |id| passes(id.case > 0 || id.number > 0)));
        let mut gate = Gate::new(cases, baselines, Policy::default());
        serve(&mut gate, agent);
        let edit = Edit { same_checks: vec![check("equals", 1.0).id] };
        gate.mark_edited((0..20).map(|case| (case, edit.clone())));
        serve(&mut gate, agent);
        gate.decision().verdict
    };
    assert_eq!(verdict(|_| true, false), Verdict::Hold);
    assert_eq!(verdict(|id| id.case != 5, true), Verdict::Reject);
    assert_eq!(
        verdict(|id| (id.case + id.number as usize).is_multiple_of(2), true),
        Verdict::Reject
    );
}

#[test]
fn an_edited_case_that_used_to_fail_is_compared_with_the_base() {
    let (cases, baselines) = with_base(recorded(20, broken_on_both_sides));
    let agent = |id| if is_candidate(id) { broken_on_both_sides(id) } else { flaky(id) };
    let mut gate = Gate::new(cases, baselines, Policy::default());
    serve(&mut gate, agent);
    gate.mark_edited([(5, Edit::default())]);
    serve(&mut gate, agent);
    assert_eq!(gate.decision().cases[5].finding, regression(Against::Live, "equals"));
}

#[test]
fn a_base_does_not_make_a_critical_failure_known() {
    let (mut cases, baselines) = with_base(recorded(20, flaky));
    cases[5].critical = true;
    let policy = Policy { allow_known_critical: true, ..Policy::default() };
    let decision = decide(cases, baselines, policy, broken_on_both_sides);
    assert!(decision.reasons.contains(&Reason::CriticalFailures { cases: 1 }));
}

#[test]
fn a_gain_that_the_base_shares_is_no_promotion() {
    let run = |base_passes: bool| {
        let stored = with_base(recorded(4, |id| passes(id.case > 0)));
        against_stored(stored, |id| passes(id.case > 0 || is_candidate(id) || base_passes))
    };
    let (fixed, weakened) = (run(false), run(true));
    assert_eq!((fixed.verdict, &fixed.risen[..]), (Verdict::Promote, &["case_0".into()][..]));
    assert_eq!((weakened.verdict, weakened.caveats), (Verdict::Hold, vec![Caveat::BaseRoseToo]));
}

#[test]
fn a_base_that_runs_badly_promotes_nothing() {
    let agent = |id| if is_candidate(id) { flaky(id) } else { passes(false) };
    assert_eq!(against_both(at(Effort::Thorough), agent).0.verdict, Verdict::Hold);
}

#[test]
fn the_snapshot_decides_where_the_base_meets_an_error() {
    let without_base = |candidate: fn(TrialId) -> Measurement| {
        move |id| if is_candidate(id) { candidate(id) } else { Measurement::Error }
    };
    for effort in [Effort::Normal, Effort::Thorough] {
        let (decision, _) = against_both(at(effort), without_base(broken_on_both_sides));
        assert_eq!(decision.reasons, [Reason::Regressions { cases: 1, allowed: 0 }]);
        assert!(matches!(decision.caveats[..], [Caveat::BaseUnmeasured { .. }]));
        let (decision, _) = against_both(at(effort), without_base(halved));
        assert_eq!(decision.verdict, Verdict::Hold);
        assert_eq!(decision.cases[5].finding, Finding::Suspected);
        assert_eq!(decision.difference.unwrap().halved_case_caught, Some(0.0));
    }
    let alone = Baselines::with_base(BaseInfo::default(), None);
    let decision = decide(cases(3), alone, Policy::default(), without_base(flaky));
    assert_eq!(decision.verdict, Verdict::Invalid);
}

#[test]
fn an_entry_that_the_base_already_has_does_not_cover_a_new_break() {
    let broken = |id| if is_candidate(id) { broken_on_both_sides(id) } else { flaky(id) };
    let accepts = against_both(Policy::default(), broken).0.to_accept;
    let policy = Policy { accepts: accepts.clone(), ..Policy::default() };
    assert_eq!(against_both(policy.clone(), broken).0.verdict, Verdict::Hold);

    let (cases, stored) = recorded(20, flaky);
    let worded_otherwise = vec![Accept { reason: "a typo".into(), ..accepts[0].clone() }];
    let base = BaseInfo { revision: "later".into(), accepts: worded_otherwise };
    let merged = Baselines::with_base(base, stored.snapshot);
    let after_merge = |agent: &dyn Fn(TrialId) -> Measurement| {
        decide(cases.clone(), merged.clone(), policy.clone(), agent).verdict
    };
    assert_eq!(after_merge(&broken_on_both_sides), Verdict::Hold);
    assert_eq!(after_merge(&broken), Verdict::Reject);

    let accepts = decide(cases.clone(), merged.clone(), policy, broken).to_accept;
    let accepted_anew = decide(cases, merged, Policy { accepts, ..Policy::default() }, broken);
    assert_eq!(accepted_anew.verdict, Verdict::Hold);
}
