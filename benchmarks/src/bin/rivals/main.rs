//! Simulates the gate beside other gates, prints tables, and fails if ours misses a target.

mod pairs;

use std::{
    collections::BTreeMap,
    error::Error,
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::Parser;
use forge_harness_benchmarks::gate::{
    Baseline, CONTENDERS, Contender, Figure,
    FigureTarget::{self, AtLeast, AtMost},
    Outcomes, QUICK_SLACK, RateChange, Scenario, reference_rates, typical_rates,
};
use forge_harness_gate::Effort;
use pairs::{Pair, TrueEffect};

/// Compares the gate with others, on the same simulated agents and on real pairs.
#[derive(Parser)]
struct RivalOptions {
    /// Runs a figure. Each real pair gets a twentieth of them.
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(20..))]
    runs: u32,
    /// A JSON array of pass rates to use as the reference suite.
    #[arg(long, value_name = "FILE")]
    rates: Option<PathBuf>,
    /// The repeated runs of real systems, as JSON lines.
    #[arg(long, value_name = "FILE")]
    pairs: Option<PathBuf>,
}

fn main() -> ExitCode {
    match compare(&RivalOptions::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

fn compare(options: &RivalOptions) -> Result<bool, Box<dyn Error>> {
    let runs = options.runs as usize;
    let mut kept = true;
    for rates in [reference_rates(options.rates.as_deref())?, typical_rates(50), typical_rates(26)]
    {
        kept &= simulated(&rates, runs);
    }
    if let Some(path) = &options.pairs {
        kept &= real(path, runs / 20).map_err(|error| format!("{}: {error}", path.display()))?;
    }
    Ok(kept)
}

fn simulated(rates: &[f64], runs: usize) -> bool {
    let falls = [0.0, 0.2, 0.5, 0.8].map(|to| (format!("1 → {to}"), RateChange::one_falls_to(to)));
    let shifts =
        [2, 5, 10].map(|by| (format!("{by} lower"), RateChange::Shifts(f64::from(by) / -100.0)));
    let drops = [&falls[..], &shifts].concat();
    let own = [&format!("{} cases", rates.len()), "calls", "false rejects", "false promotions"];
    let names = drops.iter().map(|(name, _)| name.as_str());
    heading(own.into_iter().chain(names).chain(["10 higher"]).map(Into::into).collect());
    let mut kept = true;
    for (name, contender, baseline) in CONTENDERS {
        let run = |change: &RateChange| {
            let scenario = Scenario { change: change.clone(), ..Scenario::new(rates, baseline) };
            contender.simulate(&scenario, runs, 1)
        };
        let same = run(&RateChange::None);
        kept &= keeps_error_rate(contender, &same, runs);
        let caught = drops.iter().map(|(_, change)| run(change).rejected);
        let shares = caught.chain([run(&RateChange::Shifts(0.1)).promoted]);
        let shares = [same.rejected, same.promoted].into_iter().chain(shares).map(percent);
        row([name.into(), format!("{:.1}", same.calls)].into_iter().chain(shares));
    }
    kept
}

/// Each cell has the shares rejected and promoted, and the calls a case.
fn real(path: &Path, runs: usize) -> Result<bool, Box<dyn Error>> {
    let mut groups: BTreeMap<TrueEffect, Vec<Pair>> = BTreeMap::new();
    for pair in Pair::read_all(path)? {
        groups.entry(pair.effect).or_default().push(pair);
    }
    let names =
        groups.iter().map(|(group, pairs)| format!("{} ({})", group.heading(), pairs.len()));
    let first = "rejected / promoted / calls".into();
    heading([first].into_iter().chain(names).chain(["most false rejects".into()]).collect());
    let mut kept = true;
    for (name, contender, baseline) in CONTENDERS {
        let (mut cells, mut worst) = (vec![name.to_owned()], 0.0_f64);
        for (&group, pairs) in &groups {
            let run =
                |(seed, pair): (_, &Pair)| contender.simulate(&pair.scenario(baseline), runs, seed);
            let each: Vec<_> = (1..).zip(pairs).map(run).collect();
            let mean = |figure: fn(&Outcomes) -> f64| {
                each.iter().map(figure).sum::<f64>() / each.len() as f64
            };
            let (rejected, promoted) = (mean(|it| it.rejected), mean(|it| it.promoted));
            let all = Outcomes { rejected, promoted, ..Outcomes::default() };
            if group == TrueEffect::Same {
                kept &= keeps_error_rate(contender, &all, runs * pairs.len());
                worst = each.iter().map(|it| it.rejected).fold(0.0, f64::max);
            }
            if group == TrueEffect::SolidCaseFell
                && (contender, baseline) == (Contender::Ours(Effort::Normal), Baseline::Base)
            {
                let targets = [AtLeast(Figure::Rejected, 0.9), AtMost(Figure::Promoted, 0.01)];
                kept &= meets(targets, &all, runs * pairs.len());
            }
            let calls = mean(|it| it.calls);
            cells.push(format!("{} / {} / {calls:.1}", percent(rejected), percent(promoted)));
        }
        row(cells.into_iter().chain([percent(worst)]));
    }
    Ok(kept)
}

fn keeps_error_rate(contender: Contender, unchanged: &Outcomes, runs: usize) -> bool {
    let targets = [Figure::Rejected, Figure::Promoted].map(|figure| AtMost(figure, 0.01));
    !matches!(contender, Contender::Ours(_)) || meets(targets, unchanged, runs)
}

fn meets(targets: [FigureTarget; 2], outcomes: &Outcomes, runs: usize) -> bool {
    let missed = targets.into_iter().find(|target| !target.is_met(outcomes, runs, QUICK_SLACK));
    missed.inspect(|target| eprintln!("MISSED {target}")).is_none()
}

fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

fn heading(names: Vec<String>) {
    let figures = names.len() - 1;
    println!();
    row(names);
    println!("|---|{}", "--:|".repeat(figures));
}

fn row(cells: impl IntoIterator<Item = String>) {
    println!("| {} |", Vec::from_iter(cells).join(" | "));
}
