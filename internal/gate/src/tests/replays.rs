//! Runs that have a recording of the base.

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

const RECORDED: u32 = 4;

/// A noisy snapshot of 20 cases, a base, and its recording.
fn suite(recorded_by_base: bool) -> (Vec<CaseInfo>, Baselines) {
    let (mut cases, baselines) = with_base(recorded(20, flaky));
    cases
        .iter_mut()
        .for_each(|it| (it.replays, it.recorded_by_base) = (RECORDED, recorded_by_base));
    (cases, baselines)
}

/// An agent whose replays are the same where it `replays`, and whose other trials pass where it `passes`.
fn agent(
    replays: impl Fn(TrialId) -> bool,
    passes: impl Fn(TrialId) -> bool,
) -> impl Fn(TrialId) -> Measurement {
    move |id| match id.number < RECORDED && replays(id) {
        true => Scores { cached: true, as_recorded: true, ..Scores::pass_or_fail("equals", true) }
            .into(),
        false if (1..RECORDED).contains(&id.number) || (id.number == 0 && !is_candidate(id)) => {
            Measurement::Error
        }
        false => super::passes(passes(id)),
    }
}

fn run(
    (cases, baselines): (Vec<CaseInfo>, Baselines),
    agent: impl Fn(TrialId) -> Measurement,
) -> (Decision, Vec<Planned>) {
    let mut gate = Gate::new(cases, baselines, Policy::default());
    let trials = serve(&mut gate, agent);
    (gate.decision(), trials)
}

fn reached(decision: &Decision) -> Vec<usize> {
    (0..decision.cases.len()).filter(|&case| !decision.cases[case].not_reached).collect()
}

#[test]
fn a_case_that_replays_gets_no_live_trial_however_bad_the_day() {
    let (decision, trials) = run(suite(true), agent(|_| true, |_| false));
    assert_eq!(decision.reasons, [Reason::NothingReached]);
    assert!(trials.iter().all(|it| it.purpose == Purpose::Replay && is_candidate(it.id)));
}

#[test]
fn any_one_replay_that_differs_makes_its_case_live() {
    let replays = |id: TrialId| !is_candidate(id) || (id.case, id.number) != (5, 3);
    let (decision, _) = run(suite(true), agent(replays, |id| !is_candidate(id)));
    assert_eq!(reached(&decision), [5]);
    assert_eq!(decision.cases[5].finding, regression(Against::Live, "equals"));
}

#[test]
fn a_recording_counts_only_if_it_is_the_bases_and_has_enough_trials() {
    let of_another = agent(|id| is_candidate(id) || id.case != 7, |_| true);
    assert_eq!(reached(&run(suite(false), of_another).0), [7]);

    let (mut cases, baselines) = suite(true);
    cases[3].replays = 1;
    let thin = agent(|id| id.case != 3 || id.number == 0, |_| true);
    let live = |id: TrialId| if id.case == 3 && id.number > 0 { passes(true) } else { thin(id) };
    assert_eq!(reached(&run((cases, baselines), live).0), [3]);
}

#[test]
fn a_solid_case_that_was_recorded_in_a_bad_spell_runs_live() {
    let usual = agent(|_| true, |id| !is_candidate(id));
    let failed =
        Scores { cached: true, as_recorded: true, ..Scores::pass_or_fail("equals", false) };
    let spell = |id: TrialId| match id.case == 5 && id.number < RECORDED {
        true => failed.clone().into(),
        false => usual(id),
    };
    let (decision, _) = run(suite(true), spell);
    assert_eq!((reached(&decision), decision.verdict), (vec![5], Verdict::Reject));
}

#[test]
fn a_fall_of_both_agents_is_drift_only_if_the_base_replays() {
    let broad = |id: TrialId| !(id.case + id.number as usize).is_multiple_of(3);
    for passes in [|id: TrialId| id.case != 4, broad] {
        let (decision, _) = run(suite(true), agent(|id| !is_candidate(id), passes));
        assert!(decision.verdict == Verdict::Hold && decision.caveats.contains(&Caveat::Drift));
        assert!(decision.drifted.contains(&"case_4".into()));

        let (decision, _) = run(suite(true), agent(|_| false, passes));
        assert!(decision.verdict == Verdict::Reject && decision.drifted.is_empty());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

    #[test]
    fn a_journal_gives_the_same_decision_in_any_order(seed: u64, by_base: bool, wrong in 0..40u64) {
        let draw = |id: TrialId, salt: &str| {
            let digest = Digest::of(format!("{seed} {salt} {id:?}")).to_string();
            u64::from_str_radix(&digest, 16).unwrap() % 100
        };
        let replays = |id: TrialId| draw(id, "replay") >= if is_candidate(id) { 30 } else { 2 };
        let agent = agent(replays, |id| draw(id, "pass") >= wrong);
        let (decision, mut trials) = run(suite(by_base), &agent);

        trials.sort_by_key(|trial| draw(trial.id, "order"));
        let (cases, baselines) = suite(by_base);
        let mut gate = Gate::new(cases, baselines, Policy::default());
        trials.iter().for_each(|trial| gate.observe(trial.id, agent(trial.id)));
        prop_assert_eq!(gate.decision(), decision);
    }
}
