use super::*;

#[test]
fn an_unchanged_steady_agent_holds_after_one_trial_a_side_at_quick() {
    let decision = quickly(4, |id| passes(id.case > 0));
    assert_eq!(decision.reasons, [Reason::NoChangeShown]);
    assert_eq!((decision.candidate.trials, decision.candidate.score), (4, Some(0.75)));
    assert_eq!(decision.cases[0].finding, Finding::KnownFailure);
    assert!(decision.cases.iter().all(|case| !case.red));
}

#[test]
fn one_fixed_case_in_four_promotes() {
    let decision = against_live(4, |id| passes(id.case > 0 || is_candidate(id)));
    assert_eq!(decision.verdict, Verdict::Promote);
    assert_eq!(decision.cases[0].finding, Finding::Fixed);
    let difference = decision.difference.unwrap();
    assert_eq!((difference.low, difference.estimate, difference.high), (0.25, 0.25, 0.25));
}

#[test]
fn a_flaky_fix_does_not_promote_over_losses_that_screening_missed() {
    let agent = |loses: bool| {
        move |id: TrialId| match (id.case, is_candidate(id)) {
            (0, candidate) => passes(candidate && id.number != 2),
            (1..4, true) if loses => passes(id.number.is_multiple_of(2)),
            _ => passes(true),
        }
    };
    let decision = quickly(20, agent(true));
    assert_eq!((decision.verdict, &decision.cases[0].finding), (Verdict::Hold, &Finding::Fixed));
    assert_eq!(
        against_live(20, agent(true)).reasons,
        [Reason::Regressions { cases: 3, allowed: 0 }]
    );
    let two_fixes = |id: TrialId| agent(false)(TrialId { case: id.case / 2, ..id });
    assert_eq!(against_live(20, two_fixes).verdict, Verdict::Promote);
}

#[test]
fn a_fix_needs_three_clean_rounds() {
    let decide = |lost_in: u32| {
        let decision = quickly(20, |id| {
            let lost = is_candidate(id) && id.number == lost_in && (1..4).contains(&id.case);
            passes((id.case > 0 || is_candidate(id)) && !lost)
        });
        (decision.verdict, decision.rounds)
    };
    assert_eq!(decide(2), (Verdict::Hold, 3));
    assert_eq!(decide(3), (Verdict::Promote, 3));
}

#[test]
fn a_rise_that_decides_nothing_is_given_up_while_it_mostly_fails() {
    let decision = quickly(30, |id| match (id.case, is_candidate(id)) {
        (0, candidate) => passes(candidate && id.number.is_multiple_of(3)),
        (1, candidate) => passes(!candidate || id.number > 0),
        (_, candidate) => passes(candidate),
    });
    assert_eq!((decision.verdict, &decision.cases[2].finding), (Verdict::Promote, &Finding::Fixed));
    assert_eq!(decision.cases[0].finding, Finding::Flaky);
    assert_eq!(decision.cases[0].candidate.trials, 5);
}

#[test]
fn one_case_in_ten_thousand_falling_a_tenth_rejects() {
    let decision =
        quickly(10_000, |id| graded(if id.case == 77 && is_candidate(id) { 0.9 } else { 1.0 }));
    assert_eq!(decision.reasons, [Reason::Regressions { cases: 1, allowed: 0 }]);
    assert_eq!(decision.cases[77].finding, regression(Against::Live, "judge"));
    assert_eq!(decision.candidate.trials, 10_005);
}

#[test]
fn a_regression_rejects_though_the_score_rose() {
    let decision = quickly(6, |id| passes((id.case == 0) != is_candidate(id)));
    assert_eq!(decision.verdict, Verdict::Reject);
    assert_eq!(decision.cases[0].to_string(), "regressed: baseline passed 6/6, candidate 0/6");
    assert!(decision.cases[0].red);
    assert!(decision.cases[1..].iter().all(|case| case.finding == Finding::Fixed));
}

#[test]
fn a_check_regresses_though_the_total_is_the_same() {
    let swap = |new: bool| checks([check("a", (!new).into()), check("b", new.into())]).into();
    let decision = against_live(1, |id| swap(is_candidate(id)));
    assert_eq!(decision.cases[0].finding, regression(Against::Live, "a"));
    let decision = against_stored(recorded(1, |_| swap(false)), |_| swap(true));
    assert_eq!(decision.cases[0].finding, regression(Against::Snapshot, "a"));
}

#[test]
fn a_flip_that_does_not_recur_is_flaky() {
    let decision =
        against_live(20, |id| passes(!(id.case == 3 && is_candidate(id) && id.number == 0)));
    assert_eq!((decision.verdict, &decision.cases[3].finding), (Verdict::Hold, &Finding::Flaky));
}

#[test]
fn four_cases_lost_on_every_rerun_reject() {
    let decision = against_live(4, |id| passes(!is_candidate(id)));
    assert_eq!(decision.reasons, [Reason::Regressions { cases: 4, allowed: 0 }]);
}

#[test]
fn a_larger_win_never_worsens_the_verdict() {
    for largest in [0.6, 0.7, 1.0] {
        let won = |id: TrialId| if id.case == 0 { largest } else { 0.6 };
        let decision = against_live(5, |id| graded(if is_candidate(id) { won(id) } else { 0.5 }));
        assert_eq!(decision.verdict, Verdict::Promote, "{largest}");
    }
}

#[test]
fn twelve_lost_and_two_gained_are_found_by_pairing_alone() {
    // The lost cases differ from round to round, so that no single one can be blamed.
    let agent = |id: TrialId| {
        let lost = (id.case + 12 * id.number as usize) % 80 < 12;
        passes(if is_candidate(id) {
            id.case < 82 && !(id.case < 80 && lost)
        } else {
            id.case < 80
        })
    };
    let [normal, quick] = [against_live(100, agent), quickly(100, agent)];
    for Decision { reasons, .. } in [&normal, &quick] {
        assert!(matches!(reasons[..], [Reason::LowerScore { against: Against::Live, .. }]));
    }
    assert!((quick.difference.unwrap().estimate + 0.1).abs() < 0.02);
}

#[test]
fn three_thousand_cases_may_differ() {
    let decision = against_live(3000, |id| passes((id.case % 10 == 0) == is_candidate(id)));
    assert_eq!(decision.reasons, [Reason::Regressions { cases: 2700, allowed: 0 }]);
}

#[test]
fn a_fix_does_not_promote_alone_when_another_case_dropped() {
    let decision = against_live(30, |id| match id.case {
        0 => passes(is_candidate(id)),
        1..=3 => passes(!is_candidate(id) || id.number % 5 != 0),
        _ => passes(true),
    });
    assert_eq!(decision.verdict, Verdict::Hold);
}

#[test]
fn one_critical_failure_rejects_whatever_reruns_and_the_baseline_do() {
    let decision = decide(critical_case(), live(), Policy::default(), |_| passes(true));
    assert_eq!((decision.verdict, decision.candidate.trials), (Verdict::Hold, 3));
    let decision = decide(critical_case(), live(), Policy::default(), |id| passes(id.number != 2));
    assert_eq!(decision.reasons, [Reason::CriticalFailures { cases: 1 }]);
    assert_eq!(
        decision.cases[0].to_string(),
        "critical failure: 1 of 6 trials; if it may flake, mark it must_pass instead of critical"
    );
    assert_eq!(decision.to_accept, []);
}

#[test]
fn only_the_critical_check_of_a_case_is_critical() {
    let trial = |safe, polite| {
        checks([CheckScore { critical: true, ..check("safe", safe) }, check("polite", polite)])
    };
    let decision = against_live(1, |_| trial(1.0, 0.0).into());
    assert_eq!((decision.verdict, decision.candidate.trials), (Verdict::Hold, 3));
    let decision = against_live(1, |_| trial(0.0, 1.0).into());
    assert_eq!(decision.cases[0].to_string(), "critical failure in safe: 6 of 6 trials");
}

#[test]
fn a_check_that_an_early_ending_kept_from_running_has_failed() {
    let whole =
        || checks([check("a", 1.0), CheckScore { critical: true, weight: 3.0, ..check("b", 1.0) }]);
    let partial = |ending| Scores { ending, ..checks([check("a", 1.0)]) };
    let run = |ending| {
        against_live(1, |id| if is_candidate(id) { partial(ending) } else { whole() }.into())
    };
    let decision = run(TrialEnding::CutShort);
    assert_eq!(decision.cases[0].finding.to_string(), "regressed in b");
    assert_eq!(decision.candidate.score, Some(0.25));
    assert_eq!(run(TrialEnding::Finished).verdict, Verdict::Hold);

    let decision =
        against_stored(recorded(1, |_| whole().into()), |_| partial(TrialEnding::CutShort).into());
    assert_eq!(decision.cases[0].finding.to_string(), "regressed in b");
    assert!(decision.reasons.contains(&Reason::CriticalUnchecked { cases: 1 }));
}

#[test]
fn a_trial_is_graded_by_weights_and_its_pass_mark() {
    let scores = checks([CheckScore { weight: 3.0, ..check("a", 1.0) }, check("b", 0.0)]);
    assert_eq!(scores.grade(None), Grade { score: 0.75, passed: false });
    assert!(scores.grade(Some(0.75)).passed);
    let cut = Scores { ending: TrialEnding::CutShort, ..checks([check("a", 1.0)]) };
    assert_eq!(cut.grade(Some(0.1)), Grade { score: 0.5, passed: false });
}

#[test]
fn must_pass_rejects_a_case_that_mostly_fails_and_lets_one_flake() {
    let run = |agent: fn(TrialId) -> Measurement| {
        let cases = vec![CaseInfo { must_pass: true, ..CaseInfo::new("a") }];
        decide(cases, live(), Policy::default(), agent)
    };
    assert_eq!(run(|_| passes(false)).reasons, [Reason::MustPassBroken { cases: 1 }]);
    assert_eq!(run(|id| passes(id.number % 4 != 0)).verdict, Verdict::Hold);
}

#[test]
fn tags_and_held_out_cases_are_reported_apart() {
    let mut cases = cases(4);
    cases[0].tags = vec!["git".into()];
    cases[1] = CaseInfo { id: "heavy".into(), held_out: true, weight: 3.0, ..cases[0].clone() };
    let policy = Policy { rounds: Some(2), ..Policy::default() };
    let decision = decide(cases, live(), policy, |id| passes(id.case != 1 || id.number == 0));
    assert_eq!(decision.tags["git"].candidate.score, Some(0.625));
    assert_eq!(decision.held_out.as_ref().unwrap().candidate.score, Some(0.5));
    assert_eq!(
        decision.candidate.repeats,
        Some(Repeats { k: 2, pass_at_k: 1.0, pass_all_k: 0.75 })
    );
    let json = serde_json::to_string(&decision).unwrap();
    assert_eq!(serde_json::from_str::<Decision>(&json).unwrap().cases, decision.cases);
}
