//! Simulates the improve loop, prints a table, and fails if a target is missed.

use std::{io, path::PathBuf, process::ExitCode};

use clap::Parser;
use forge_harness_benchmarks::{
    gate::reference_rates,
    improve::{Gain, LoopOutcomes, LoopScenario, Method},
};

/// Simulates how often the improve loop commits, and the agent calls that it takes.
#[derive(Parser)]
struct SimulationArgs {
    /// Loops a figure.
    #[arg(long, default_value_t = 4000, value_parser = clap::value_parser!(u32).range(1..))]
    loops: u32,
    /// A JSON array of pass rates to draw the suites from.
    #[arg(long, value_name = "FILE")]
    rates: Option<PathBuf>,
    /// The seed.
    #[arg(long, default_value_t = 2)]
    seed: u64,
}

fn main() -> io::Result<ExitCode> {
    let SimulationArgs { loops, rates, seed } = SimulationArgs::parse();
    let pool = reference_rates(rates.as_deref())?;

    let mut missed = 0;
    println!("| held out | figure | measured | target |\n|---|---|--:|---|");
    for (holds_out, held_out) in [(false, "none"), (true, "a fifth")] {
        let simulate = |proposals, gain, method| {
            let scenario = LoopScenario { proposals, gain, method, holds_out };
            scenario.simulate(&pool, loops as usize, seed)
        };
        let mut row = |name: &str, share: f64, target: &str, met: bool| {
            missed += usize::from(!met);
            let mark = if met { "" } else { "MISSED " };
            println!("| {held_out} | {name} | {:.1}% | {mark}{target} |", share * 100.0);
        };
        let fooled = simulate(50, Gain::None, Method::Loop).fooled;
        row("50 proposals that change nothing: any commit", fooled, "at most 5%", fooled <= 0.05);
        let LoopOutcomes { gained: fixed, stopped, .. } =
            simulate(1, Gain::FixesItsAims, Method::Loop);
        row("fixes its three cases: committed", fixed, "at least 55%", fixed >= 0.55);
        row("the same: taken for drift", stopped, "at most 1%", stopped <= 0.01);
        let halved = simulate(1, Gain::HalvesACase, Method::Loop).gained;
        row("the same, halving a solid case: committed", halved, "at most 5%", halved <= 0.05);
        if holds_out {
            let swapped = simulate(1, Gain::SwapsHeldOut, Method::Loop).gained;
            let name = "the same, breaking one held-out case and fixing another: committed";
            row(name, swapped, "at most 5%", swapped <= 0.05);
        }
        let [ours, each] =
            [Method::Loop, Method::GateEach].map(|method| simulate(10, Gain::FixesItsAims, method));
        row("the same among nine that change nothing: committed", ours.gained, "", true);
        row("the same, gating each in full: committed", each.gained, "", true);
        let name = format!("their calls: {:.0} of {:.0}", ours.calls, each.calls);
        let ratio = ours.calls / each.calls;
        row(&name, ratio, "at most a third", ratio <= 1.0 / 3.0);
        for (method, name) in [(Method::Loop, ""), (Method::GateEach, ", gated in full")] {
            let broad = simulate(1, Gain::Broad(0.1), method).gained;
            row(&format!("10 points higher, spread thinly{name}: committed"), broad, "", true);
        }
    }
    println!("\n{loops} loops a figure, {missed} targets missed");
    Ok(if missed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
