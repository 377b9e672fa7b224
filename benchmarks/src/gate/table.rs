//! The scenarios that are simulated, and what the gate must achieve in each.

use std::{fmt, num::NonZeroU16};

use forge_harness_gate::Policy;

use super::{
    Baseline::{self, Both, Leftover, Live, StaleCache, Stored, Uneven},
    Outcomes, RateChange, Scenario, ScoreModel, typical_rates,
};

/// The standard errors by which a quick run may miss a target. With about 140 targets, most of
/// them met with room to spare, a sound gate then hardly ever fails by chance.
pub const QUICK_SLACK: f64 = 3.0;

/// A figure of [`Outcomes`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Figure {
    /// The share of runs that rejected.
    Rejected,
    /// The share that promoted.
    Promoted,
    /// The calls a case.
    Calls,
}

/// What a figure must be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FigureTarget {
    /// No more than this.
    AtMost(Figure, f64),
    /// No less than this.
    AtLeast(Figure, f64),
}

impl FigureTarget {
    /// Whether the outcomes of `runs` runs miss it by no more than `slack` standard errors.
    pub fn is_met(self, outcomes: &Outcomes, runs: usize, slack: f64) -> bool {
        let (Self::AtMost(figure, bound) | Self::AtLeast(figure, bound)) = self;
        let share_error = (bound * (1.0 - bound) / runs as f64).sqrt();
        let (value, error) = match figure {
            Figure::Rejected => (outcomes.rejected, share_error),
            Figure::Promoted => (outcomes.promoted, share_error),
            Figure::Calls => (outcomes.calls, outcomes.calls_error),
        };
        match self {
            Self::AtMost(..) => value <= bound + slack * error,
            Self::AtLeast(..) => value >= bound - slack * error,
        }
    }
}

impl fmt::Display for FigureTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, figure, bound) = match *self {
            Self::AtMost(figure, bound) => ('≤', figure, bound),
            Self::AtLeast(figure, bound) => ('≥', figure, bound),
        };
        match figure {
            Figure::Rejected => write!(f, "rejected {sign} {:.1}%", bound * 100.0),
            Figure::Promoted => write!(f, "promoted {sign} {:.1}%", bound * 100.0),
            Figure::Calls => write!(f, "calls {sign} {bound}"),
        }
    }
}

/// A named scenario and its targets.
#[derive(Clone, Debug)]
pub struct Benchmark {
    /// What is simulated.
    pub name: String,
    /// How.
    pub scenario: Scenario,
    /// What the gate must achieve. A row with none is only reported.
    pub targets: Vec<FigureTarget>,
}

/// Every row, around a reference suite with these pass rates.
pub fn rows(reference: &[f64]) -> Vec<Benchmark> {
    let mut rows = Vec::new();
    for baseline in [Live, Stored] {
        rows.extend(reference_rows(reference, baseline));
    }
    for baseline in [Live, Stored, Both] {
        rows.extend(unchanged_rows(reference, baseline));
    }
    let small = typical_rates(26);
    for baseline in [Uneven, Leftover, StaleCache] {
        rows.push(unchanged("unchanged", Scenario::new(reference, baseline)));
        rows.push(unchanged("unchanged, 26 cases", Scenario::new(&small, baseline)));
    }
    for baseline in [Live, Stored, Both] {
        rows.extend(sharded_rows(reference, baseline));
    }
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
        ("a solid case falls to 0", RateChange::Falls { from: 0.95, to: 0.0 }),
        ("a case falls from 1 to 0.5", RateChange::Falls { from: 1.0, to: 0.5 }),
        ("5 points lower", RateChange::Shifts(-0.05)),
        ("10 points lower", RateChange::Shifts(-0.1)),
        ("10 points higher", RateChange::Shifts(0.1)),
    ];
    let changed =
        changes.into_iter().filter(|_| baseline != Both).map(|(name, change)| Benchmark {
            name: format!("8 shards, {name}"),
            scenario: Scenario { change, ..suite(reference) },
            targets: Vec::new(),
        });
    same.into_iter().chain(changed).collect()
}

fn reference_rows(reference: &[f64], baseline: Baseline) -> Vec<Benchmark> {
    let pick = |live, stored| if baseline == Live { live } else { stored };
    let rejected = |share| Some(FigureTarget::AtLeast(Figure::Rejected, share));
    let small = typical_rates(26);
    let mut cheap = unchanged("unchanged", Scenario::new(reference, baseline));
    cheap.targets.push(FigureTarget::AtMost(Figure::Calls, pick(3.8, 1.6)));
    let breaks = RateChange::Falls { from: 0.95, to: 0.0 };
    let halves = RateChange::Falls { from: 1.0, to: 0.5 };
    // So few cases ever pass that screening often sees none of them drop.
    let few = |first: f64, next: f64| [&[first][..], &[next; 6], &[0.0; 19]].concat();
    let (weak, weaker) = (few(0.1, 0.23), few(0.7, 0.0));
    let (solid, masks) =
        ([&[0.0][..], &[1.0; 25]].concat(), RateChange::FixesOneAndShifts(-0.0685));
    let changes = [
        ("a solid case falls to 0", reference, breaks.clone(), rejected(0.99)),
        (
            "a case falls from 1 to 0.5",
            reference,
            halves.clone(),
            rejected(0.4).filter(|_| baseline == Live),
        ),
        ("5 points lower", reference, RateChange::Shifts(-0.05), rejected(pick(0.8, 0.9))),
        ("10 points lower", reference, RateChange::Shifts(-0.1), rejected(0.99)),
        (
            "10 points higher",
            reference,
            RateChange::Shifts(0.1),
            Some(FigureTarget::AtLeast(Figure::Promoted, 0.99)),
        ),
        (
            "one fix, but 3 points lower",
            reference,
            RateChange::FixesOneAndShifts(-0.035),
            Some(FigureTarget::AtMost(Figure::Promoted, 0.01)),
        ),
        ("a solid case falls to 0, 26 cases", &small, breaks, None),
        ("a case falls from 1 to 0.5, 26 cases", &small, halves, None),
        ("10 points lower, 26 cases", &small, RateChange::Shifts(-0.1), None),
        ("one flaky fix, but 3 points lower, 26 cases", &weak, RateChange::Becomes(weaker), None),
        (
            "one solid fix, but 3 points lower, 26 cases",
            &solid,
            masks,
            Some(FigureTarget::AtMost(Figure::Promoted, 0.01)),
        ),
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
    let targets =
        [Figure::Rejected, Figure::Promoted].map(|figure| FigureTarget::AtMost(figure, rate));
    Benchmark { name: name.to_owned(), scenario, targets: targets.into() }
}
