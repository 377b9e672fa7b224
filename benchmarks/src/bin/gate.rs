//! Simulates the gate, prints a table, and fails if a target is missed.

use std::{error::Error, num::NonZeroU16, path::PathBuf, process::ExitCode};

use clap::Parser;
use forge_harness_benchmarks::gate::{
    Baseline::{self, Both, Leftover, Live, StaleCache, Stored, Uneven},
    Figure, FigureTarget, Outcomes, QUICK_SLACK, RateChange, Scenario, ScoreModel, reference_rates,
    typical_rates,
};
use forge_harness_core::Digest;
use forge_harness_gate::Policy;

/// Simulates the gate's error rates, detection rates and calls a case.
#[derive(Parser)]
struct GateOptions {
    /// Run 1,000 runs a row, and fail only on a miss that sampling error can't explain.
    #[arg(long)]
    quick: bool,
    /// Runs a row [default: 20,000].
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    runs: Option<u32>,
    /// A JSON array of pass rates to use as the reference suite.
    #[arg(long, value_name = "FILE")]
    rates: Option<PathBuf>,
    /// Only the rows whose "baseline: scenario" contains this.
    #[arg(long, default_value = "")]
    only: String,
    /// The seed.
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn main() -> ExitCode {
    simulate(&GateOptions::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(2)
    })
}

fn simulate(options: &GateOptions) -> Result<ExitCode, Box<dyn Error>> {
    let reference = reference_rates(options.rates.as_deref())?;
    let (runs, slack) = if options.quick { (1000, QUICK_SLACK) } else { (20_000, 0.0) };
    let runs = options.runs.unwrap_or(runs) as usize;
    let (mut simulated, mut missed) = (0, 0);
    println!("| scenario | rejected | promoted | calls a case | fixed | said to catch | targets |");
    println!("|---|---|---|---|---|---|---|");
    for row in rows(&reference) {
        let name = format!("{:?}: {}", row.scenario.baseline, row.name);
        if !name.contains(&options.only) {
            continue;
        }
        // Seeded by name, so that a row's figures don't depend on which others run.
        let seed = Digest::of(&name).and(options.seed.to_le_bytes()).to_string();
        let outcomes = row.scenario.simulate(runs, u64::from_str_radix(&seed, 16)?);
        let mut targets = Vec::new();
        for target in &row.targets {
            let met = target.is_met(&outcomes, runs, slack);
            missed += usize::from(!met);
            targets.push(format!("{}{target}", if met { "" } else { "MISSED " }));
        }
        let Outcomes { rejected, promoted, calls, fixed, detectable_drop, .. } = outcomes;
        let [rejected, promoted, drop] = [rejected, promoted, detectable_drop].map(|x| x * 100.0);
        let targets = targets.join(", ");
        println!(
            "| {name} | {rejected:.2}% | {promoted:.2}% | {calls:.2} | {fixed:.2} | {drop:.1} | {targets} |"
        );
        simulated += 1;
    }
    if simulated == 0 {
        return Err(format!("no row contains {:?}", options.only).into());
    }
    println!("\n{simulated} rows of {runs} runs, {missed} targets missed");
    Ok(if missed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

struct Benchmark {
    name: String,
    scenario: Scenario,
    /// What the gate must achieve. A row with none is only reported.
    targets: Vec<FigureTarget>,
}

/// Every row, around a reference suite with these pass rates.
fn rows(reference: &[f64]) -> Vec<Benchmark> {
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
    let caught_if_live = rejected(0.4).filter(|_| baseline == Live);
    let promoted = Some(FigureTarget::AtLeast(Figure::Promoted, 0.99));
    let not_promoted = Some(FigureTarget::AtMost(Figure::Promoted, 0.01));
    let small = typical_rates(26);
    let mut cheap = unchanged("unchanged", Scenario::new(reference, baseline));
    cheap.targets.push(FigureTarget::AtMost(Figure::Calls, pick(3.8, 1.6)));
    let breaks = RateChange::Falls { from: 0.95, to: 0.0 };
    let halves = RateChange::Falls { from: 1.0, to: 0.5 };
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
    let targets =
        [Figure::Rejected, Figure::Promoted].map(|figure| FigureTarget::AtMost(figure, rate));
    Benchmark { name: name.to_owned(), scenario, targets: targets.into() }
}
