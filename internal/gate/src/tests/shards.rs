use std::num::NonZeroU16;

use fastrand::Rng;

use super::*;

const EIGHT: NonZeroU16 = NonZeroU16::new(8).unwrap();

/// Runs each shard by itself, and gives their verdicts and the merged decision.
fn sharded(
    cases: &[CaseInfo],
    baselines: &Baselines,
    policy: &Policy,
    mut agent: impl FnMut(TrialId) -> Measurement,
) -> (Vec<Verdict>, Decision) {
    let gate = |cases, sharding| {
        Gate::new(cases, baselines.clone(), Policy { sharding, ..policy.clone() })
    };
    let mut merged = gate(cases.to_vec(), Sharding::Merged(EIGHT));
    let verdicts = Shard::all(EIGHT).map(|shard| {
        let held: Vec<_> = (0..cases.len()).filter(|&case| shard.holds(&cases[case].id)).collect();
        let own = held.iter().map(|&case| cases[case].clone()).collect();
        let mut slice = gate(own, Sharding::Slice(shard));
        serve(&mut slice, |id| {
            let id = TrialId { case: held[id.case], ..id };
            let measurement = agent(id);
            merged.observe(id, measurement.clone());
            measurement
        });
        slice.decision().verdict
    });
    let verdicts = verdicts.collect();
    assert!(merged.is_finished(), "it wants {:?}", merged.plan());
    (verdicts, merged.decision())
}

#[test]
fn a_shard_is_written_as_two_numbers_and_its_cases_never_move() {
    assert_eq!(" 2/8".parse::<Shard>().unwrap().to_string(), "2/8");
    for bad in ["0/8", "9/8", "1/0", "2", "a/b", "-1/2", "1/70000"] {
        assert!(bad.parse::<Shard>().is_err(), "{bad}");
    }
    let sizes = Shard::all(EIGHT).map(|s| cases(800).iter().filter(|c| s.holds(&c.id)).count());
    let sizes: Vec<_> = sizes.collect();
    assert_eq!(sizes.iter().sum::<usize>(), 800);
    assert!(sizes.iter().all(|size| (70..130).contains(size)), "{sizes:?}");
}

#[test]
fn eight_shards_find_what_one_run_does_for_a_steady_agent() {
    let mut verdicts = Vec::new();
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let count = rng.usize(1..40);
        let before: Vec<_> = (0..count).map(|_| [0.0, 0.5, 1.0, 1.0][rng.usize(..4)]).collect();
        let mut after = before.clone();
        for _ in 0..rng.usize(..3) {
            after[rng.usize(..count)] = [0.0, 0.9, 1.0, 1.0][rng.usize(..4)];
        }
        let agent = |id: TrialId| graded(if is_candidate(id) { &after } else { &before }[id.case]);
        let policy = Policy { allow_regressions: rng.usize(..2), ..Policy::default() };
        for (cases, baselines) in
            [(cases(count), live()), recorded(count, |id| graded(before[id.case]))]
        {
            let (_, merged) = sharded(&cases, &baselines, &policy, agent);
            let whole = decide(cases, baselines, policy.clone(), agent);
            let findings = |decision: &Decision| {
                Vec::from_iter(decision.cases.iter().map(|case| (case.finding.clone(), case.red)))
            };
            assert_eq!(merged.reasons, whole.reasons, "seed {seed}");
            assert_eq!(findings(&merged), findings(&whole), "seed {seed}");
            verdicts.push(merged.verdict);
        }
    }
    for verdict in [Verdict::Promote, Verdict::Hold, Verdict::Reject] {
        assert!(verdicts.contains(&verdict), "none was {verdict}");
    }
}

#[test]
fn the_merged_gate_needs_no_further_trial_and_upholds_what_a_shard_refused() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let count = rng.usize(1..30);
        let rates: Vec<_> = (0..count).map(|_| [rng.f64(), 1.0][rng.usize(..2)]).collect();
        let (mut cases, stored) = recorded(count, |id| passes(rng.f64() < rates[id.case]));
        cases[0].must_pass = rng.bool();
        cases[count - 1].critical = rng.u8(..4) == 0;
        let both = Baselines { snapshot: stored.snapshot, ..live() };
        let base = Baselines::with_base(BaseInfo::default(), stored.snapshot);
        let baselines = [live(), stored, both, base][rng.usize(..4)].clone();
        let policy = Policy {
            effort: [Effort::Quick, Effort::Normal, Effort::Thorough][rng.usize(..3)],
            rounds: [None, Some(1), Some(5)][rng.usize(..3)],
            allow_unmeasured: rng.usize(..3),
            allow_regressions: rng.usize(..2),
            cost_weight: [0.0, 0.1][rng.usize(..2)],
            ..Policy::default()
        };
        let (errors, shift) = ([0.0, 0.01][rng.usize(..2)], [0.0, 0.3, -0.3][rng.usize(..3)]);
        let (verdicts, merged) = sharded(&cases, &baselines, &policy, |id| match rng.f64() {
            luck if luck < errors => Measurement::Error,
            _ => passes(rng.f64() < rates[id.case] + if is_candidate(id) { shift } else { 0.0 }),
        });
        assert!(!verdicts.contains(&Verdict::Promote), "seed {seed}");
        if verdicts.iter().any(|verdict| *verdict != Verdict::Hold) {
            assert_ne!(merged.verdict.exit_code(), 0, "seed {seed}: {verdicts:?}");
        }
    }
}

#[test]
fn allowances_and_floors_are_the_whole_suites() {
    let broken = |id: TrialId| passes(!(is_candidate(id) && id.case < 2));
    let policy = Policy { allow_regressions: 1, min_score: Some(0.99), ..Policy::default() };
    let (verdicts, merged) = sharded(&cases(20), &live(), &policy, broken);
    assert_eq!(verdicts, [Verdict::Hold; 8]);
    assert!(
        matches!(merged.reasons[..], [Reason::Regressions { .. }, Reason::LimitBroken { .. }]),
        "{:?}",
        merged.reasons
    );
}
