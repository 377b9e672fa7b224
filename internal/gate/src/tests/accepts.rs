use fastrand::Rng;

use super::*;

/// The policy after pasting what a reject printed.
fn pasted(decision: &Decision) -> Policy {
    #[derive(serde::Deserialize)]
    struct File {
        accept: Vec<Accept>,
    }
    assert_eq!(decision.verdict, Verdict::Reject);
    let text: String = decision.to_accept.iter().map(Accept::to_string).collect();
    let policy =
        Policy { accepts: toml::from_str::<File>(&text).unwrap().accept, ..Policy::default() };
    policy.validate().unwrap();
    policy
}

fn falls(case: usize, to: f64) -> impl Fn(TrialId) -> Measurement {
    move |id| graded(if id.case == case && is_candidate(id) { to } else { 1.0 })
}

#[test]
fn an_entry_covers_exactly_its_drop() {
    let suite = || vec![CaseInfo::new("a \"b\"\\\n\u{1b}é"), CaseInfo::new("other")];
    let policy = pasted(&decide(suite(), live(), Policy::default(), falls(0, 2.0 / 3.0)));
    let decision = decide(suite(), live(), policy.clone(), falls(0, 2.0 / 3.0));
    assert_eq!((decision.verdict, &decision.cases[0].finding), (Verdict::Hold, &Finding::Accepted));
    assert_eq!(decision.accepts[0].status, AcceptStatus::Used);
    assert_eq!(decide(suite(), live(), policy.clone(), falls(0, 0.5)).verdict, Verdict::Reject);
    assert_eq!(decide(suite(), live(), policy, falls(1, 0.9)).verdict, Verdict::Reject);
}

#[test]
fn an_entry_does_not_cover_another_check() {
    let fails = |name: &'static str| {
        move |id| {
            checks(["a", "b"].map(|n| check(n, f64::from(n != name || !is_candidate(id))))).into()
        }
    };
    let policy = pasted(&against_live(1, fails("a")));
    assert_eq!(decide(cases(1), live(), policy, fails("b")).verdict, Verdict::Reject);
}

#[test]
fn an_entry_lapses_when_its_baseline_moves_on() {
    let (cases, baselines) = recorded(2, |_| graded(1.0));
    let policy =
        pasted(&decide(cases.clone(), baselines.clone(), Policy::default(), falls(0, 0.0)));
    let run = |baselines| decide(cases.clone(), baselines, policy.clone(), falls(0, 0.0));
    assert_eq!(run(baselines).verdict, Verdict::Hold);
    let later = SnapshotInfo { digest: Digest::of("second"), steady: true };
    let decision = run(Baselines { snapshot: Some(later), ..Baselines::default() });
    assert_eq!(decision.verdict, Verdict::Reject);
    assert_eq!(decision.accepts[0].status, AcceptStatus::Lapsed);
}

#[test]
fn a_critical_failure_is_never_accepted() {
    let policy = pasted(&against_live(1, falls(0, 0.0)));
    assert_eq!(decide(critical_case(), live(), policy, falls(0, 0.0)).verdict, Verdict::Reject);
}

#[test]
fn entries_keep_holding_on_later_noisy_runs() {
    let mut rng = Rng::with_seed(1);
    let mut run = |policy: &Policy, rate: fn(usize) -> f64| {
        decide(cases(100), live(), policy.clone(), |id| {
            passes(rng.f64() < if is_candidate(id) { rate(id.case) } else { 0.9 })
        })
    };
    let broken_case: fn(usize) -> f64 = |case| if case == 0 { 0.05 } else { 0.9 };
    for rate in [broken_case, |_| 0.75] {
        let rejected = std::iter::repeat_with(|| run(&Policy::default(), rate))
            .take(5)
            .find(|decision| decision.verdict == Verdict::Reject);
        let policy = pasted(&rejected.unwrap());
        let rejects = (0..50).filter(|_| run(&policy, rate).verdict == Verdict::Reject).count();
        assert!(rejects <= 3, "{rejects} of 50 under {:?}", policy.accepts);
        assert_eq!(run(&policy, |_| 0.5).verdict, Verdict::Reject);
        let more_broken = run(&policy, |case| if case < 3 { 0.0 } else { 0.9 });
        assert!(matches!(more_broken.reasons[0], Reason::Regressions { .. }));
    }
}
