//! Simulates the gate, prints a table, and fails if a target is missed.

mod rows;

use std::{error::Error, path::PathBuf, process::ExitCode};

use clap::Parser;
use forge_harness_benchmarks::gate::{Outcomes, QUICK_SLACK, reference_rates};
use forge_harness_core::Digest;

/// Simulates the gate's error rates, detection rates and calls a case.
#[derive(Parser)]
struct GateOptions {
    /// Run 1,000 runs a row, and fail only on a miss that sampling error can't explain.
    #[arg(long)]
    quick: bool,
    /// Runs a row [default: 10,000].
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
    let (runs, slack) = if options.quick { (1000, QUICK_SLACK) } else { (10_000, 0.0) };
    let runs = options.runs.unwrap_or(runs) as usize;
    let (mut simulated, mut missed) = (0, 0);
    let figures = "rejected | promoted | calls a case | replies | ran the baseline | fixed";
    println!("| scenario | {figures} | said to catch: points, halved case | new line | targets |");
    println!("{}|", "|---".repeat(10));
    for row in rows::all(&reference) {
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
        println!("| {name} | {} | {} |", cells(&outcomes).join(" | "), targets.join(", "));
        simulated += 1;
    }
    if simulated == 0 {
        return Err(format!("no row contains {:?}", options.only).into());
    }
    println!("\n{simulated} rows of {runs} runs, {missed} targets missed");
    Ok(if missed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn cells(outcomes: &Outcomes) -> [String; 8] {
    let percent = |share: f64| format!("{:.2}%", share * 100.0);
    let points = outcomes.detectable_drop * 100.0;
    [
        percent(outcomes.rejected),
        percent(outcomes.promoted),
        format!("{:.2}", outcomes.calls),
        format!("{:.1}", outcomes.replies),
        percent(outcomes.ran_baseline),
        format!("{:.2}", outcomes.fixed),
        format!("{points:.1}, {}", percent(outcomes.halved_case_caught)),
        percent(outcomes.changed_a_line),
    ]
}
