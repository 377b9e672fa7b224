//! What a run catches. The constants were fitted with the simulation in `benchmarks`, which checks them.

use crate::{
    Against, case_test::screening::trials_of_a_solid_case, experiment::Experiment,
    solid_cases::SolidCasesTest, stats::stratified::StratifiedDifference,
};

/// How often fresh pairs prove a fall from 1 to 0.5 that screening has seen.
const CONFIRMED: f64 = 0.96;

/// How often a case that falls from always passing to passing half its trials is caught.
pub fn halved_case_caught(experiment: &Experiment) -> f64 {
    let design = &experiment.design;
    if !design.policy.reruns {
        return 0.5;
    }
    if !can_confirm(experiment) {
        return 0.0;
    }
    let recorded = experiment.cases().map(|case| case.recorded()).min().unwrap_or(0);
    let trials = trials_of_a_solid_case(design).max(recorded);
    (1.0 - 0.5_f64.powf(trials.into())) * CONFIRMED
}

/// The smallest drop, spread over the suite, that is caught about 4 times in 5. `rounds` is the
/// difference from the baseline `against`.
pub fn detectable_drop(
    experiment: &Experiment,
    against: Against,
    rounds: &StratifiedDifference,
) -> f64 {
    let design = &experiment.design;
    let by_rounds =
        rounds.drop_at(design.thresholds.detectable_z(against, design.policy.fixed_rounds()));
    if !SolidCasesTest::applies(experiment) || !can_confirm(experiment) {
        return by_rounds;
    }
    let trials = f64::from(trials_of_a_solid_case(design));
    // A wide drop also shows in single cases, where each has several trials.
    let by_cases = by_rounds * if trials > 1.0 { 1.0 - 1.1 * by_rounds.min(0.2) } else { 1.0 };
    let solid = experiment.measured().filter(|case| case.is_solid()).count() as f64;
    let stored = experiment.measured().filter_map(|case| Some(case.stored()?.total.mean));
    let score = stored.sum::<f64>() / experiment.measured().count() as f64;
    // The share of their passes that the solid cases have to lose. Their test seeks none below 6%.
    let share = (0.62 / solid.sqrt() / trials.powf(0.28)).hypot(0.033);
    if share < 1.0 { by_rounds.min(share * score) } else { by_cases }
}

fn can_confirm(experiment: &Experiment) -> bool {
    experiment.design.has_live() && !experiment.cases().any(|case| case.base_failed())
}
