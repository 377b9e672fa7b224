//! The simulation's small scenarios, few enough runs for a debug build.

use forge_harness_benchmarks::gate::{
    Baseline, Figure, FigureTarget, Outcomes, RateChange, Scenario, typical_rates,
};
use forge_harness_gate::Effort;

#[test]
fn small_and_nearly_steady_suites_keep_the_error_rate() {
    for rates in [[0.5, 0.5, 0.5], [1.0, 1.0, 0.9], [1.0, 1.0, 0.4]] {
        for baseline in [Baseline::Live, Baseline::Stored, Baseline::Both, Baseline::Base] {
            let outcomes = Scenario::new(&rates, baseline).simulate(1500, 1);
            let worst = outcomes.rejected.max(outcomes.promoted);
            assert!(worst <= 0.01, "{rates:?} {baseline:?}: {outcomes:?}");
        }
    }
}

#[test]
fn the_drop_that_a_run_says_it_would_catch_is_caught_about_four_times_in_five() {
    for cases in [26, 200] {
        let normal =
            [Baseline::Live, Baseline::Stored, Baseline::Base].map(|it| (it, Effort::Normal));
        for (baseline, effort) in normal.into_iter().chain([(Baseline::Base, Effort::Quick)]) {
            let unchanged = Scenario::new(&typical_rates(cases), baseline).at(effort);
            let drop = unchanged.simulate(30, 1).detectable_drop;
            let caught = Scenario { change: RateChange::Shifts(-drop), ..unchanged }
                .simulate(150, 2)
                .rejected;
            assert!(
                (0.7..0.95).contains(&caught),
                "{cases} {baseline:?} {effort:?}: {drop} in {caught}"
            );
        }
    }
}

#[test]
fn a_case_that_falls_to_half_is_caught_as_often_as_a_run_says() {
    for baseline in [Baseline::Stored, Baseline::Base, Baseline::BaseAlone] {
        for effort in [Effort::Quick, Effort::Normal] {
            let unchanged = Scenario::new(&typical_rates(26), baseline).at(effort);
            let outcomes =
                Scenario { change: RateChange::one_falls_to(0.5), ..unchanged }.simulate(400, 1);
            let off = outcomes.rejected - outcomes.halved_case_caught;
            assert!(off.abs() < 0.08, "{baseline:?} {effort:?}: {outcomes:?}");
        }
    }
}

#[test]
fn a_target_allows_only_the_slack_that_it_is_given() {
    let target = FigureTarget::AtMost(Figure::Rejected, 0.01);
    let met =
        |rejected, slack| target.is_met(&Outcomes { rejected, ..Outcomes::default() }, 1000, slack);
    assert!(!met(0.015, 0.0) && met(0.015, 3.0) && !met(0.025, 3.0));
}
