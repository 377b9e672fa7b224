//! The scenarios that are simulated, and their targets.

use std::num::NonZeroU16;

use forge_harness_benchmarks::gate::{
    Baseline::{self, *},
    Figure::{Calls, Promoted, Rejected, Replies},
    FigureTarget::{self, AtLeast, AtMost},
    Provider, RateChange, Scenario, ScoreModel, typical_rates,
};
use forge_harness_gate::{Effort, Policy};

pub struct Benchmark {
    pub name: String,
    pub scenario: Scenario,
    /// What the gate must achieve. A row with none is only reported.
    pub targets: Vec<FigureTarget>,
}

/// Every row, around a reference suite with these pass rates.
pub fn all(reference: &[f64]) -> Vec<Benchmark> {
    let mut rows = Vec::new();
    for rates in [&typical_rates(26), &typical_rates(50), reference] {
        for effort in [Effort::Quick, Effort::Normal, Effort::Thorough] {
            rows.extend(base_rows(rates, effort));
        }
        rows.extend(other_base_rows(rates));
        rows.extend(recording_rows(rates));
    }
    let mut steady = unchanged("a steady agent", Scenario::new(&[0.0, 1.0, 1.0, 1.0], Base));
    steady.targets.push(AtMost(Calls, 1.0));
    rows.push(steady);
    for baseline in [Live, Stored] {
        rows.extend(reference_rows(reference, baseline));
    }
    for baseline in [Live, Stored, Both, Base] {
        rows.extend(unchanged_rows(reference, baseline));
    }
    let small = typical_rates(26);
    for baseline in [Uneven, Leftover, StaleCache] {
        rows.push(unchanged("unchanged", Scenario::new(reference, baseline)));
        rows.push(unchanged("unchanged, 26 cases", Scenario::new(&small, baseline)));
    }
    for baseline in [Live, Stored, Base] {
        rows.extend(sharded_rows(reference, baseline));
    }
    rows
}

/// A snapshot and a base.
fn base_rows(rates: &[f64], effort: Effort) -> Vec<Benchmark> {
    let (cases, quick) = (rates.len(), effort == Effort::Quick);
    let pick = |if_quick, otherwise| if quick { if_quick } else { otherwise };
    let caught = |if_quick, otherwise| vec![AtLeast(Rejected, pick(if_quick, otherwise))];
    let only = |applies: bool, targets| if applies { targets } else { Vec::new() };
    let bounded = effort != Effort::Thorough;
    let within = |replies| only(bounded && cases == 50, vec![AtMost(Replies, replies)]);
    let rare = vec![AtMost(Rejected, 0.01), AtMost(Promoted, 0.01)];
    let cheap = only(bounded, vec![AtMost(Calls, pick(1.7, 4.0))]);
    let changes = [
        ("unchanged", RateChange::None, [rare, cheap, within(12.0)].concat()),
        ("1 to 0.7", RateChange::one_falls_to(0.7), Vec::new()),
        ("1 to 0.5", RateChange::one_falls_to(0.5), caught(0.45, 0.85)),
        ("1 to 0.2", RateChange::one_falls_to(0.2), caught(0.75, 0.98)),
        ("three fall to 0.5", RateChange::Falls { cases: 3, from: 1.0, to: 0.5 }, within(20.0)),
        // At `quick`, these targets are what a snapshot alone catches.
        ("5 lower", RateChange::Shifts(-0.05), only(cases >= 200, caught(0.932, 0.97))),
        ("10 lower", RateChange::Shifts(-0.1), caught(0.611, 0.8)),
        ("10 higher", RateChange::Shifts(0.1), Vec::new()),
    ];
    let row = |(name, change, targets)| Benchmark {
        name: format!("{effort:?}, {cases} cases, {name}"),
        scenario: Scenario { change, ..Scenario::new(rates, Base) }.at(effort),
        targets,
    };
    changes.map(row).into()
}

fn other_base_rows(rates: &[f64]) -> Vec<Benchmark> {
    let rare = [AtMost(Rejected, 0.01), AtMost(Promoted, 0.01)];
    let breaks = RateChange::one_falls_to(0.0);
    let rows = [
        (BaseAlone, "unchanged", RateChange::None, [&rare[..], &[AtMost(Calls, 6.0)]].concat()),
        (BaseAlone, "1 to 0.5", RateChange::one_falls_to(0.5), vec![AtLeast(Rejected, 0.8)]),
        (DisguisedBase, "1 to 0", breaks, vec![AtLeast(Rejected, 0.9)]),
        (DisguisedBase, "10 lower", RateChange::Shifts(-0.1), Vec::new()),
        (DisguisedBase, "10 higher", RateChange::Shifts(0.1), vec![AtMost(Promoted, 0.01)]),
        (Rerecording, "unchanged", RateChange::None, rare.into()),
    ];
    let row = |(baseline, name, change, targets)| Benchmark {
        name: format!("{} cases, {name}", rates.len()),
        scenario: Scenario { change, ..Scenario::new(rates, baseline) },
        targets,
    };
    rows.map(row).into()
}

/// A snapshot, a base and its recording.
fn recording_rows(rates: &[f64]) -> Vec<Benchmark> {
    use Provider::*;
    let row = |name: String, scenario, targets: &[FigureTarget]| Benchmark {
        name: format!("replayed, {} cases, {name}", rates.len()),
        scenario,
        targets: targets.into(),
    };
    let suite = |baseline, reach, provider, change: &RateChange| Scenario {
        reach: Some(reach),
        provider,
        change: change.clone(),
        ..Scenario::new(rates, baseline)
    };
    let [same, breaks, halves, lower] = &[
        RateChange::None,
        RateChange::one_falls_to(0.0),
        RateChange::one_falls_to(0.5),
        RateChange::Shifts(-0.1),
    ];
    // A simulated recording keeps no later pass, so now and then a case has only failures and runs live.
    let free = [AtMost(Calls, 0.01), AtMost(Rejected, 0.0), AtMost(Promoted, 0.0)];
    let tenth = [AtMost(Calls, 0.55), AtMost(Rejected, 0.01), AtMost(Promoted, 0.01)];
    let mut rows = vec![
        row("none reached".into(), suite(Base, 0.0, Worse(0.1), same), &free),
        row("a tenth reached".into(), suite(Base, 0.1, Same, same), &tenth),
        row(
            "a tenth reached, 1 to 0.5".into(),
            suite(Base, 0.1, Same, halves),
            &[AtLeast(Rejected, 0.85)],
        ),
        row("1 to 0".into(), suite(DisguisedBase, 0.0, Same, breaks), &[AtLeast(Rejected, 0.9)]),
        row("10 lower".into(), suite(DisguisedBase, 1.0, Same, lower), &[]),
    ];
    let spared = [AtMost(Rejected, 0.02), AtMost(Promoted, 0.01)];
    for provider in [Same, Worse(0.05), Worse(0.1), BadStart(40), BadSpell(40)] {
        let reaching = |change| suite(Base, 1.0, provider, change);
        let name = |change| format!("{provider:?}, {change}");
        rows.extend([
            row(name("unchanged"), reaching(same), &spared),
            row(name("1 to 0"), reaching(breaks), &[AtLeast(Rejected, 0.98)]),
            row(name("1 to 0.5"), reaching(halves), &[]),
            row(name("10 lower"), reaching(lower), &[]),
            row(name("unchanged"), suite(BaseAlone, 1.0, provider, same), &spared),
            row(name("unchanged, no recording"), Scenario { reach: None, ..reaching(same) }, &[]),
        ]);
    }
    let sharded = Scenario { shards: NonZeroU16::new(8), ..suite(Base, 1.0, Worse(0.1), same) };
    rows.push(row("8 shards, Worse(0.1), unchanged".into(), sharded, &spared));
    rows
}

fn sharded_rows(reference: &[f64], baseline: Baseline) -> Vec<Benchmark> {
    let suite =
        |rates: &[f64]| Scenario { shards: NonZeroU16::new(8), ..Scenario::new(rates, baseline) };
    let one_round = Policy { rounds: Some(1), ..Policy::default() };
    let same = [
        ("unchanged", suite(reference)),
        ("unchanged, 26 cases", suite(&typical_rates(26))),
        ("unchanged, 3 coin flips", suite(&[0.5; 3])),
        ("unchanged, rounds = 1", Scenario { policy: one_round, ..suite(reference) }),
    ];
    let same = same.map(|(name, scenario)| unchanged(&format!("8 shards, {name}"), scenario));
    let changes = [
        ("a solid case falls to 0", RateChange::Falls { cases: 1, from: 0.95, to: 0.0 }),
        ("a case falls from 1 to 0.5", RateChange::one_falls_to(0.5)),
        ("5 points lower", RateChange::Shifts(-0.05)),
        ("10 points lower", RateChange::Shifts(-0.1)),
        ("10 points higher", RateChange::Shifts(0.1)),
    ];
    let changed = changes.into_iter().map(|(name, change)| Benchmark {
        name: format!("8 shards, {name}"),
        scenario: Scenario { change, ..suite(reference) },
        targets: Vec::new(),
    });
    same.into_iter().chain(changed).collect()
}

fn reference_rows(reference: &[f64], baseline: Baseline) -> Vec<Benchmark> {
    let pick = |live, stored| if baseline == Live { live } else { stored };
    let rejected = |share| Some(AtLeast(Rejected, share));
    let caught_if_live = rejected(0.8).filter(|_| baseline == Live);
    let promoted = Some(AtLeast(Promoted, 0.99));
    let not_promoted = Some(AtMost(Promoted, 0.01));
    let small = typical_rates(26);
    let mut cheap = unchanged("unchanged", Scenario::new(reference, baseline));
    cheap.targets.push(AtMost(Calls, pick(6.0, 1.6)));
    let breaks = RateChange::Falls { cases: 1, from: 0.95, to: 0.0 };
    let halves = RateChange::one_falls_to(0.5);
    let fixes_one = RateChange::FixesOneAndShifts(-0.035);
    // So few cases ever pass that screening often sees none of them drop.
    let few = |first: f64, next: f64| [&[first][..], &[next; 6], &[0.0; 19]].concat();
    let (weak, weaker) = (few(0.1, 0.23), few(0.7, 0.0));
    let (solid, masks) =
        ([&[0.0][..], &[1.0; 25]].concat(), RateChange::FixesOneAndShifts(-0.0685));
    let changes = [
        ("a solid case falls to 0", reference, breaks.clone(), rejected(0.99)),
        ("a case falls from 1 to 0.5", reference, halves.clone(), caught_if_live),
        ("5 points lower", reference, RateChange::Shifts(-0.05), rejected(pick(0.8, 0.9))),
        ("10 points lower", reference, RateChange::Shifts(-0.1), rejected(0.99)),
        ("10 points higher", reference, RateChange::Shifts(0.1), promoted),
        ("one fix, but 3 points lower", reference, fixes_one, not_promoted),
        ("a solid case falls to 0, 26 cases", &small, breaks, None),
        ("a case falls from 1 to 0.5, 26 cases", &small, halves, None),
        ("10 points lower, 26 cases", &small, RateChange::Shifts(-0.1), None),
        ("one flaky fix, but 3 points lower, 26 cases", &weak, RateChange::Becomes(weaker), None),
        ("one solid fix, but 3 points lower, 26 cases", &solid, masks, not_promoted),
    ];
    let changed = changes.map(|(name, rates, change, target)| Benchmark {
        name: name.to_owned(),
        scenario: Scenario { change, ..Scenario::new(rates, baseline) },
        targets: target.into_iter().collect(),
    });
    [cheap].into_iter().chain(changed).collect()
}

fn unchanged_rows(reference: &[f64], baseline: Baseline) -> Vec<Benchmark> {
    let suite = |rates: &[f64]| Scenario::new(rates, baseline);
    let under = |policy| Scenario { policy, ..suite(reference) };
    let nearly_steady: Vec<_> = (0..26).map(|case| if case < 3 { 0.9 } else { 1.0 }).collect();
    let scenarios = [
        ("3 cases", suite(&typical_rates(3))),
        ("3 coin flips", suite(&[0.5; 3])),
        ("26 cases", suite(&typical_rates(26))),
        ("1,000 cases", suite(&typical_rates(1000))),
        ("rates 1, 1, 0.9", suite(&[1.0, 1.0, 0.9])),
        ("rates 1, 1, 0.4", suite(&[1.0, 1.0, 0.4])),
        ("23 steady cases and 3 at 0.9", suite(&nearly_steady)),
        ("graded", Scenario { scoring: ScoreModel::Graded, ..suite(reference) }),
        ("graded, 3 cases", Scenario { scoring: ScoreModel::Graded, ..suite(&typical_rates(3)) }),
        ("3 checks a case", Scenario { scoring: ScoreModel::ThreeChecks, ..suite(reference) }),
        ("must_pass from 0.9", Scenario { must_pass_from: 0.9, ..suite(reference) }),
        ("rounds = 3", under(Policy { rounds: Some(3), ..Policy::default() })),
        ("error_rate = 0.05", under(Policy { error_rate: 0.05, ..Policy::default() })),
        ("error_rate = 0.002", under(Policy { error_rate: 0.002, ..Policy::default() })),
    ];
    let plain = (baseline == Both).then(|| unchanged("unchanged", suite(reference)));
    let rows = scenarios.map(|(name, scenario)| unchanged(&format!("unchanged, {name}"), scenario));
    plain.into_iter().chain(rows).collect()
}

fn unchanged(name: &str, scenario: Scenario) -> Benchmark {
    let rate = scenario.policy.error_rate;
    let targets = [Rejected, Promoted].map(|figure| AtMost(figure, rate));
    Benchmark { name: name.to_owned(), scenario, targets: targets.into() }
}
