//! Which lines of the snapshot a recording replaces.
//!
//! A line stays unless it is shown to have risen, or an accept entry lets it fall. So small drops
//! can't add up, and an unchanged agent's snapshot does not change.

use crate::{
    Against, Side, TOLERANCE,
    case_test::{FixTests, accept_covering},
    experiment::{CaseData, Experiment},
    recorder::{Recorder, STEADY_TRIALS},
    stats::{critical_z, stratified::StratifiedDifference},
};

/// How often a recording of an unchanged agent may raise some line.
const RAISE_LEVEL: f64 = 0.05;

/// The recorded cases whose lines are to be written, in order.
pub fn lines_to_replace(
    experiment: &Experiment,
    recorder: &Recorder,
    fixes: &FixTests,
) -> Vec<usize> {
    let (design, steady) = (&experiment.design, recorder.is_steady(experiment));
    let recorded = || experiment.measured().filter(|case| recorder.trials(case.index).is_some());
    let (rises, whole) = Rise::all(recorded());
    if whole.estimate() < 0.0 && design.suite_accepts(Against::Snapshot).next().is_some() {
        return recorded().map(|case| case.index).collect();
    }
    let could_rise = recorded().filter(|case| case.stored().is_some_and(|it| it.total.mean < 1.0));
    let bound = critical_z(RAISE_LEVEL / could_rise.count().max(1) as f64);
    let exact = steady && design.is_steady();
    let shown = |rise: &Rise| exact || rise.z >= bound || fixes.is_proven(rise.case);
    let mut lines = select(rises, &whole, whole.z() >= design.thresholds.higher_z, shown);
    lines.extend(recorded().filter(|case| is_superseded(case, steady)).map(|case| case.index));
    lines.sort_unstable();
    lines.dedup();
    lines
}

/// The cases whose recording would lock in a score that is shown to be above the snapshot's.
pub fn risen(experiment: &Experiment, fixes: &FixTests) -> Vec<usize> {
    let (rises, whole) = Rise::all(experiment.reached());
    let mut cases = select(rises, &whole, true, |rise| fixes.is_proven(rise.case));
    cases.sort_unstable();
    cases
}

/// Whether a line has to go although the case has not risen.
fn is_superseded(case: &CaseData, steady: bool) -> bool {
    let Some([old, new]) = case.moments(Against::Snapshot, |trial| trial.score) else {
        return true;
    };
    let has_more_trials = new.count > old.count;
    let too_thin = old.count < STEADY_TRIALS.into() && has_more_trials;
    let is_same = (new.mean - old.mean).abs() <= TOLERANCE;
    let is_deeper = !steady && is_same && f64::from(case.recorded()) > old.count;
    let accepted = accept_covering(case, |it| it.holds(Against::Snapshot, &case.design.baselines));
    case.info.edit.is_some() || too_thin || is_deeper || accepted.is_some()
}

/// A case whose trials score higher than its line.
struct Rise {
    case: usize,
    /// What it adds to the weighted sum of the suite's scores.
    gain: f64,
    z: f64,
}

impl Rise {
    /// Those among `cases`, the surest first, and the difference over all of `cases`.
    fn all<'a>(cases: impl Iterator<Item = CaseData<'a>>) -> (Vec<Self>, StratifiedDifference) {
        let (mut rises, mut whole) = (Vec::new(), StratifiedDifference::default());
        for case in cases {
            let Some([old, new]) = case.moments(Against::Snapshot, |it| it.score) else { continue };
            let (weight, mut own) = (case.info.weight, StratifiedDifference::default());
            whole.add(weight, &old, &new, false);
            own.add(1.0, &old, &new, false);
            // Further trials, such as a fix's, may show that the rounds were only lucky.
            let score = case.counts(Side::Candidate).score.unwrap_or(0.0);
            if new.mean.min(score) - old.mean > TOLERANCE {
                let gain = weight * (new.mean - old.mean);
                rises.push(Self { case: case.index, gain, z: own.z() });
            }
        }
        rises.sort_by(|a, b| b.z.total_cmp(&a.z).then(b.gain.total_cmp(&a.gain)));
        (rises, whole)
    }
}

/// The rises that are `shown` by themselves and, if the suite `rose`, as many more as its gain pays
/// for. Taking all would keep each case's luckier score, and the bar would be above the agent.
fn select(
    rises: Vec<Rise>,
    whole: &StratifiedDifference,
    rose: bool,
    shown: impl Fn(&Rise) -> bool,
) -> Vec<usize> {
    let (mut selected, others): (Vec<_>, Vec<_>) = rises.into_iter().partition(shown);
    let mut left = whole.sum() - selected.iter().map(|rise| rise.gain).sum::<f64>();
    for rise in others.into_iter().filter(|_| rose) {
        if rise.gain / 2.0 <= left {
            left -= rise.gain;
            selected.push(rise);
        }
    }
    selected.iter().map(|rise| rise.case).collect()
}
