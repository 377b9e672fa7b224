use super::*;

/// How many trials judging and then recording take, and the gate after them.
fn record(baselines: Baselines, depth: Depth, agent: fn(TrialId) -> Measurement) -> (usize, Gate) {
    let policy = Policy { effort: Effort::Quick, ..Policy::default() };
    let mut gate = Gate::new(cases(4), baselines, policy);
    let judged = serve(&mut gate, agent).len();
    gate.record(0..4, depth);
    (judged + serve(&mut gate, agent).len(), gate)
}

#[test]
fn a_first_recording_takes_ten_trials_a_case_or_three_if_steady() {
    let (trials, gate) = record(Baselines::default(), Depth::Full, |_| passes(true));
    assert_eq!((trials, gate.is_steady()), (12, true));
    let (trials, gate) = record(Baselines::default(), Depth::Full, flaky);
    assert_eq!((trials, gate.is_steady()), (40, false));
    let total = gate.stored(0, Side::Candidate).unwrap().total;
    assert_eq!((total.passed, total.trials, total.min, total.max), (5, 10, 0.0, 1.0));
}

#[test]
fn a_full_recording_tops_up_the_trials_that_were_compared() {
    let (_, gate) = record(live(), Depth::Full, |id| passes(id.number == 0));
    assert_eq!(gate.stored(1, Side::Candidate).unwrap().total.passed, 1);
}

#[test]
fn recording_while_steady_stops_at_the_first_different_answer() {
    let (trials, gate) = record(live(), Depth::WhileSteady, |_| passes(true));
    assert_eq!((trials, gate.is_steady()), (16, true));
    let (_, mut gate) = record(live(), Depth::WhileSteady, flaky);
    let trials = gate.stored(1, Side::Candidate).unwrap().total.trials;
    assert_eq!((trials, gate.is_steady()), (2, false));
    gate.record(0..4, Depth::WhileSteady);
    assert_eq!(gate.plan(), []);
}

#[test]
fn an_error_while_recording_counts() {
    let agent = |id: TrialId| if id.number == 2 { Measurement::Error } else { passes(true) };
    let (_, gate) = record(live(), Depth::Full, agent);
    assert_eq!(gate.decision().verdict, Verdict::Invalid);
    assert_eq!(gate.stored(0, Side::Candidate), None);
}

#[test]
fn rounding_is_no_change() {
    let thirds = |id: TrialId| graded((id.case + 1) as f64 / 3.0);
    let decision = against_stored(recorded(2, thirds), thirds);
    assert_eq!((decision.verdict, decision.candidate.trials), (Verdict::Hold, 2));
    assert_eq!(decision.difference.unwrap().estimate, 0.0);
}

#[test]
fn against_a_steady_snapshot_six_times_running_is_proof_and_five_is_not() {
    let run = |agent: fn(TrialId) -> Measurement| {
        against_stored(recorded(500, |id| passes(id.case > 0)), agent)
    };
    let decision = run(|id| passes(id.case > 1));
    assert_eq!(decision.cases[1].to_string(), "regressed: snapshot passed 3/3, candidate 0/6");
    let five_times = run(|id| passes(id.case > 1 || (id.case == 1 && id.number >= 5)));
    assert_eq!(five_times.verdict, Verdict::Hold);
    assert_eq!(run(|_| passes(true)).verdict, Verdict::Promote);
}

#[test]
fn the_snapshot_catches_what_broke_both_agents() {
    let (cases, baselines) = recorded(4, flaky);
    let both = Baselines { live: live().live, ..baselines };
    let decision = decide(cases, both, Policy::default(), |id| {
        if id.case == 2 { passes(false) } else { flaky(id) }
    });
    assert_eq!(decision.cases[2].finding, regression(Against::Snapshot, "equals"));
}

#[test]
fn one_stored_trial_can_only_make_a_case_suspected() {
    let mut cases = cases(50);
    for case in &mut cases {
        case.stored = Some(StoredCase { total: Tally::pass_or_fail(1, 1), checks: Vec::new() });
    }
    let baselines = Baselines { snapshot: Some(SnapshotInfo::default()), ..Baselines::default() };
    let decision = decide(cases, baselines, Policy::default(), |id| passes(id.case > 0));
    assert_eq!(decision.verdict, Verdict::Hold);
    assert_eq!(decision.caveats, [Caveat::Suspected { cases: 1 }]);
}
