//! Simulates the gate beside other gates, prints tables, and fails if ours misses its error rate.

use std::{
    collections::BTreeMap,
    error::Error,
    fs, io,
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::Parser;
use forge_harness_benchmarks::gate::{
    Baseline, CONTENDERS, Contender, Figure, FigureTarget, Outcomes, QUICK_SLACK, RateChange,
    Scenario, reference_rates, typical_rates,
};
use serde::Deserialize;

/// Compares the gate with others, on the same simulated agents and on real pairs.
#[derive(Parser)]
struct RivalOptions {
    /// Runs a figure. Each real pair gets a twentieth of them.
    #[arg(long, default_value_t = 20_000, value_parser = clap::value_parser!(u32).range(20..))]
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
    for rates in [reference_rates(options.rates.as_deref())?, typical_rates(26)] {
        kept &= simulated(&rates, runs);
    }
    if let Some(path) = &options.pairs {
        kept &= real(path, runs / 20).map_err(|error| format!("{}: {error}", path.display()))?;
    }
    Ok(kept)
}

fn simulated(rates: &[f64], runs: usize) -> bool {
    let falls =
        [0.0, 0.2, 0.5, 0.8].map(|to| (format!("1 → {to}"), RateChange::Falls { from: 1.0, to }));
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
        groups.entry(pair.effect()).or_default().push(pair);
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
            if group == TrueEffect::Same {
                let all = Outcomes { rejected, promoted, ..Outcomes::default() };
                kept &= keeps_error_rate(contender, &all, runs * pairs.len());
                worst = each.iter().map(|it| it.rejected).fold(0.0, f64::max);
            }
            let calls = mean(|it| it.calls);
            cells.push(format!("{} / {} / {calls:.1}", percent(rejected), percent(promoted)));
        }
        row(cells.into_iter().chain([percent(worst)]));
    }
    Ok(kept)
}

fn keeps_error_rate(contender: Contender, unchanged: &Outcomes, runs: usize) -> bool {
    let targets =
        [Figure::Rejected, Figure::Promoted].map(|figure| FigureTarget::AtMost(figure, 0.01));
    let missed = |target: &FigureTarget| !target.is_met(unchanged, runs, QUICK_SLACK);
    let missed = targets.into_iter().filter(|_| contender == Contender::Ours).find(missed);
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

/// A real agent, from the repeated runs of antoinezambelli/forge (Antoine Zambelli, MIT), where each
/// system ran with and without guardrails.
#[derive(Deserialize)]
struct System {
    system: String,
    ablation: String,
    #[serde(rename = "gen")]
    generation: u32,
    /// Passes and runs, by name.
    cases: BTreeMap<String, [u32; 2]>,
}

impl System {
    fn rates(&self) -> Vec<f64> {
        self.cases.values().map(|&[passes, runs]| f64::from(passes) / f64::from(runs)).collect()
    }

    /// All that identifies a system but its ablation. The name is used since some settings, such as
    /// the reasoning effort, have no field.
    fn setup(&self) -> (String, u32) {
        (self.system.replace(&format!("[{}", self.ablation), "["), self.generation)
    }
}

/// The pass rates of a baseline and a candidate.
#[derive(Clone, Debug)]
struct Pair {
    before: Vec<f64>,
    after: Vec<f64>,
    /// Whether they are one system.
    same: bool,
}

/// What a change truly did to the suite's score, in bands of points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum TrueEffect {
    Same,
    SlightlyLower,
    Lower,
    MuchLower,
    SlightlyHigher,
    Higher,
    MuchHigher,
    /// It rose, but a case lost 30 points or more, so that a reject is right too.
    HigherWithRegression,
}

impl TrueEffect {
    fn heading(self) -> &'static str {
        match self {
            Self::Same => "itself",
            Self::SlightlyLower => "0–5 lower",
            Self::Lower => "5–15 lower",
            Self::MuchLower => "15+ lower",
            Self::SlightlyHigher => "0–5 higher",
            Self::Higher => "5–15 higher",
            Self::MuchHigher => "15+ higher",
            Self::HigherWithRegression => "higher, a case 30+ lower",
        }
    }
}

impl Pair {
    /// Each system in the file against itself, and against each that differs only in `ablation`.
    fn read_all(path: &Path) -> io::Result<Vec<Self>> {
        let text = fs::read_to_string(path)?;
        let systems = serde_json::Deserializer::from_str(&text).into_iter();
        let systems: Vec<System> = systems.collect::<Result<_, _>>()?;
        let mut pairs = Vec::new();
        for old in &systems {
            if old.cases.len() < 2 || !old.rates().iter().all(|rate| *rate <= 1.0) {
                let fault = "needs two cases or more, each with runs and no more passes than runs";
                return Err(io::Error::other(format!("{} {fault}", old.system)));
            }
            let alike = |new: &&System| new.cases.keys().eq(old.cases.keys());
            for new in systems.iter().filter(|new| new.setup() == old.setup()).filter(alike) {
                let same = new.ablation == old.ablation;
                pairs.push(Self { before: old.rates(), after: new.rates(), same });
            }
        }
        Ok(pairs)
    }

    fn effect(&self) -> TrueEffect {
        let gains = || self.before.iter().zip(&self.after).map(|(old, new)| new - old);
        match gains().sum::<f64>() / self.before.len() as f64 {
            _ if self.same => TrueEffect::Same,
            ..-0.15 => TrueEffect::MuchLower,
            ..-0.05 => TrueEffect::Lower,
            ..=0.0 => TrueEffect::SlightlyLower,
            _ if gains().any(|gain| gain < -0.299) => TrueEffect::HigherWithRegression,
            ..=0.05 => TrueEffect::SlightlyHigher,
            ..=0.15 => TrueEffect::Higher,
            _ => TrueEffect::MuchHigher,
        }
    }

    /// Each trial passes independently, at the rate that its case had in the recorded runs.
    fn scenario(&self, baseline: Baseline) -> Scenario {
        let change = RateChange::Becomes(self.after.clone());
        Scenario { change, ..Scenario::new(&self.before, baseline) }
    }
}
