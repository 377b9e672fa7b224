//! An agent's own errors, which a retry got past.

use super::*;

fn erring(erred: bool) -> Measurement {
    Scores { erred, ..Scores::pass_or_fail("equals", true) }.into()
}

/// In how many of 300 runs on 40 cases a candidate is rejected, given each agent's rate of errors.
fn rejects(against: Against, baseline: f64, candidate: f64) -> usize {
    let mut random = fastrand::Rng::with_seed(3);
    let mut verdict = |_| match against {
        Against::Live => against_live(40, |id| {
            erring(random.f64() < if is_candidate(id) { candidate } else { baseline })
        }),
        Against::Snapshot => {
            against_stored(recorded(40, |_| erring(random.f64() < baseline)), |_| {
                erring(random.f64() < candidate)
            })
        }
    };
    (0..300).map(&mut verdict).filter(|it| it.verdict == Verdict::Reject).count()
}

#[test]
fn new_errors_on_a_tenth_of_calls_reject_and_old_ones_do_not() {
    for against in [Against::Live, Against::Snapshot] {
        let [tenth, fifth] = [0.1, 0.2].map(|rate| rejects(against, 0.0, rate));
        let unchanged = [0.01, 0.05, 0.2].map(|rate| rejects(against, rate, rate));
        assert!(tenth >= 270 && fifth >= 297, "{against:?}: {tenth}, {fifth}");
        assert!(unchanged.iter().all(|&rejects| rejects <= 3), "{against:?}: {unchanged:?}");
    }
}

#[test]
fn one_error_in_a_large_suite_costs_no_further_round() {
    let decision = against_live(200, |id| erring(is_candidate(id) && id.case == 0));
    assert_eq!((decision.verdict, decision.rounds), (Verdict::Hold, 1));
}

#[test]
fn the_entry_that_a_reject_prints_accepts_the_errors() {
    let agent = |id: TrialId| erring(is_candidate(id) && id.case.is_multiple_of(2));
    let accepts = against_live(40, agent).to_accept;
    let decision = decide(cases(40), live(), Policy { accepts, ..Policy::default() }, agent);
    assert_eq!((decision.verdict, decision.accepts[0].status), (Verdict::Hold, AcceptStatus::Used));
}
