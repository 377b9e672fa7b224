use fastrand::Rng;

use super::*;

type Stored = (Vec<CaseInfo>, Baselines);

/// Judges an agent and, if it passes, records every case again.
fn record_again(
    (cases, baselines): Stored,
    policy: Policy,
    mut agent: impl FnMut(TrialId) -> Measurement,
) -> Gate {
    let mut gate = Gate::new(cases, baselines, policy);
    serve(&mut gate, &mut agent);
    if gate.decision().verdict.passes() {
        gate.record(0..gate.cases().len(), Depth::Full);
        serve(&mut gate, agent);
    }
    gate
}

/// The cases with the lines that a recording leaves.
fn lines_after(gate: &Gate) -> Vec<CaseInfo> {
    let mut cases = gate.cases().to_vec();
    for case in gate.lines_to_replace().into_iter().filter(|_| gate.decision().verdict.passes()) {
        cases[case].stored = gate.stored(case, Side::Candidate);
    }
    cases
}

fn bar(cases: &[CaseInfo]) -> f64 {
    let means = cases.iter().map(|case| (1.0, case.stored.as_ref().unwrap().total.mean));
    weighted_mean(means).unwrap()
}

#[test]
fn a_line_is_replaced_only_where_the_case_is_shown_to_have_risen() {
    let before = |id: TrialId| if id.case == 1 { passes(false) } else { flaky(id) };
    let after = |id: TrialId| match id.case {
        0 => passes(id.number < 7),
        2 => passes(id.number != 8),
        _ => passes(true),
    };
    let lines = |agent| record_again(recorded(20, before), Policy::default(), agent);
    assert_eq!(lines(before as fn(_) -> _).lines_to_replace(), [0; 0]);
    assert_eq!(lines(after).lines_to_replace(), [1]);
}

#[test]
fn a_bad_spell_while_recording_is_evidence() {
    let spell = |id: TrialId| if id.number == 0 { flaky(id) } else { passes(false) };
    let gate = record_again(recorded(20, flaky), Policy::default(), spell);
    assert_eq!(gate.decision().verdict, Verdict::Reject);
    assert_eq!(gate.lines_to_replace(), [0; 0]);
}

#[test]
fn a_line_that_would_fall_beyond_noise_is_a_suspect_which_the_base_can_prove() {
    let late = |id: TrialId| match id.case == 5 && is_candidate(id) {
        true => passes(id.number < 4),
        false => flaky(id),
    };
    let finding =
        |stored| record_again(stored, Policy::default(), late).decision().cases.remove(5).finding;
    assert_eq!(finding(recorded(20, flaky)), Finding::Suspected);
    assert_eq!(finding(with_base(recorded(20, flaky))), regression(Against::Live, "equals"));
}

#[test]
fn an_accept_entry_lowers_its_line_alone() {
    let agent = |id: TrialId| passes(id.case != 5 && (id.case > 0 || id.number < 3));
    let accepts = against_stored(recorded(20, flaky), agent).to_accept;
    let gate = record_again(recorded(20, flaky), Policy { accepts, ..Policy::default() }, agent);
    assert_eq!((gate.decision().verdict, gate.lines_to_replace()), (Verdict::Hold, vec![5]));
}

#[test]
fn small_drops_do_not_add_up() {
    let (rng, mut rates) = (&mut Rng::with_seed(1), [1.0; 50]);
    rates[40..].fill(0.7);
    let (mut cases, baselines) = recorded(50, |id| passes(rng.f64() < rates[id.case]));
    let (start, mut alarms) = (bar(&cases), 0);
    for week in 0..8 {
        rates[2 * week..2 * week + 2].fill(0.6);
        let agent = |id: TrialId| passes(rng.f64() < rates[id.case]);
        let gate = record_again((cases, baselines.clone()), Policy::default(), agent);
        alarms += usize::from(gate.decision().verdict == Verdict::Reject);
        cases = lines_after(&gate);
    }
    assert!(bar(&cases) >= start && alarms >= 4, "{start} to {}, {alarms} alarms", bar(&cases));
}

#[test]
fn a_broad_gain_raises_the_bar_to_the_agent_and_no_further() {
    let (rng, mut excess) = (&mut Rng::with_seed(1), 0.0);
    for _ in 0..20 {
        let stored = recorded(50, |_| passes(rng.f64() < 0.5));
        let gate = record_again(stored, Policy::default(), |_| passes(rng.f64() < 0.65));
        excess += (bar(&lines_after(&gate)) - 0.65) / 20.0;
    }
    // Keeping the higher of each case's two scores would give 0.03.
    assert!(excess.abs() < 0.015, "{excess}");
}

#[test]
fn a_recording_that_was_made_apart_from_the_snapshot_lowers_none_of_its_lines() {
    let (cases, baselines) = recorded(3, |id| if id.case == 1 { passes(false) } else { flaky(id) });
    let agent = |id: TrialId| if id.case == 2 { passes(id.number != 1) } else { flaky(id) };
    let mut gate = Gate::for_recording(cases.clone(), &Policy::default());
    serve(&mut gate, agent);
    gate.record(0..3, Depth::Full);
    serve(&mut gate, agent);
    let lines = cases.into_iter().map(|case| case.stored);
    assert_eq!(gate.lines_to_replace_in(baselines.snapshot.unwrap(), lines), [1]);
}
