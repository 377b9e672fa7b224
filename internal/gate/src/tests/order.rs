use fastrand::Rng;
use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

/// A noisy agent of every outcome, whose result depends only on the seed and the trial.
fn noisy(seed: u64, id: TrialId) -> Measurement {
    let rng =
        |text: String| Rng::with_seed(xxhash_rust::xxh3::xxh3_64_with_seed(text.as_bytes(), seed));
    let rate = [0.0, 0.5, 0.9, 1.0, 1.0][rng(format!("{} {}", id.case, id.side)).usize(..5)];
    let mut rng = rng(format!("{id:?}"));
    let mut scores =
        checks([check("a", f64::from(rng.f64() < rate)), check("b", rng.f64().max(rate))]);
    match rng.usize(..400) {
        0 => return Measurement::Error,
        1..30 => (scores.ending, _) = (TrialEnding::CutShort, scores.checks.pop()),
        _ => {}
    }
    scores.into()
}

fn gate(seed: u64, count: usize, with_snapshot: bool) -> Gate {
    let mut rng = Rng::with_seed(seed);
    let (mut cases, mut baselines) =
        recorded(count, |_| checks([check("a", f64::from(rng.f64() < 0.9))]).into());
    for case in &mut cases {
        (case.critical, case.must_pass) = (rng.usize(..20) == 0, rng.usize(..5) == 0);
    }
    baselines.snapshot.take_if(|_| !with_snapshot);
    let baselines = match rng.usize(..4) {
        0 => baselines,
        1 => Baselines { snapshot: baselines.snapshot, ..live() },
        _ => Baselines::with_base(BaseInfo::default(), baselines.snapshot),
    };
    let effort = [Effort::Quick, Effort::Normal, Effort::Thorough][rng.usize(..3)];
    let policy = Policy { effort, allow_unmeasured: 2, allow_regressions: 3, ..Policy::default() };
    Gate::new(cases, baselines, policy)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 256,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn neither_trials_nor_decision_depend_on_the_order_of_results(
        seed: u64, count in 1..12_usize, with_snapshot: bool,
    ) {
        let new = || gate(seed, count, with_snapshot);
        let mut in_order = new();
        let mut journal: Vec<_> = serve(&mut in_order, |id| noisy(seed, id)).iter().map(|t| t.id).collect();
        journal.sort();

        let mut rng = Rng::with_seed(seed);
        let (mut shuffled, mut in_flight, mut ran) = (new(), Vec::new(), Vec::new());
        while !shuffled.is_finished() {
            in_flight.extend(shuffled.plan());
            let id = in_flight.swap_remove(rng.usize(..in_flight.len())).id;
            shuffled.observe(id, noisy(seed, id));
            ran.push(id);
        }
        ran.sort();
        prop_assert_eq!(&ran, &journal);
        prop_assert_eq!(shuffled.decision(), in_order.decision());

        let mut replayed = new();
        rng.shuffle(&mut journal);
        for &id in journal.iter().chain(&journal[..1]) {
            replayed.observe(id, noisy(seed, id));
        }
        prop_assert!(replayed.is_finished() && replayed.plan().is_empty());
        prop_assert_eq!(replayed.decision(), in_order.decision());
    }

    #[test]
    fn a_steady_agent_gets_the_plain_rule(
        scores in prop::collection::vec((0..4_u8, 0..4_u8), 1..6), kind in 0..3,
    ) {
        let score = |(before, after): (u8, u8), new| graded(f64::from(if new { after } else { before }) / 3.0);
        let (cases, baselines) = match (kind, recorded(scores.len(), |id| score(scores[id.case], false))) {
            (0, stored) => stored,
            (1, stored) => with_base(stored),
            _ => (cases(scores.len()), live()),
        };
        let decision = decide(cases, baselines, Policy::default(), |id| score(scores[id.case], is_candidate(id)));
        let expected = if scores.iter().any(|(before, after)| after < before) {
            Verdict::Reject
        } else if scores.iter().any(|(before, after)| after > before) {
            Verdict::Promote
        } else {
            Verdict::Hold
        };
        prop_assert_eq!(decision.verdict, expected);
    }
}
