use std::{
    collections::{BTreeMap, HashMap},
    hash::{BuildHasher, RandomState},
    io::{self, Write},
    num::NonZeroUsize,
    sync::Arc,
};

use anyhow::{Result, ensure};
use forge_harness_core::Spend;
use forge_harness_gate::{
    Side, TrialId,
    measure::{ScoreEstimate, draw, estimate},
};
use forge_harness_store::{
    escape,
    journal::{Outcome, Stop},
    view::{self, table::percent},
};
use serde::Serialize;

use crate::{
    driver::{Batch, Sampler, SuiteArgs},
    exit::{self, Exit, say},
    output::to_json,
};

/// Give the candidate's score with its 95% interval; this judges and records nothing
#[derive(clap::Args)]
pub struct Args {
    /// Only the cases whose id contains one of these
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Run only this many cases, drawn at random, and estimate the score of all
    #[arg(long, value_name = "N")]
    sample: Option<NonZeroUsize>,
    /// Draw the same cases as an earlier run that printed this seed
    #[arg(long, value_name = "N", requires = "sample")]
    seed: Option<u32>,
    /// Trials a case [default: 3, and 1 with --sample]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    trials: Option<u32>,
    #[command(flatten)]
    suite: SuiteArgs,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Measured {
    suite: String,
    /// `None` if no trial was scored.
    estimate: Option<ScoreEstimate>,
    /// How many cases the estimate is about.
    selected: usize,
    seed: Option<u32>,
    trials_per_case: u32,
    /// The cases that were to run.
    cases: Vec<MeasuredCase>,
    /// How many trials ended in each error.
    errors: BTreeMap<String, usize>,
    not_run: usize,
    spend: Spend,
}

#[derive(Serialize)]
struct MeasuredCase {
    id: Arc<str>,
    scores: Vec<f64>,
    passed: usize,
}

pub fn run(args: Args) -> Result<Exit> {
    let mut sampler = Sampler::build(args.suite.choose()?, &args.suite)?;
    let selected = sampler.select(&args.filters)?.into_iter();
    let (positions, infos): (Vec<_>, Vec<_>) = selected.map(|(at, it)| (at, it.clone())).unzip();
    ensure!(!infos.is_empty(), "no case is selected; the suite's `--list` names them");
    let random = || RandomState::new().hash_one(()) as u32;
    let seed = args.sample.map(|_| args.seed.unwrap_or_else(random));
    let count = args.sample.map_or(usize::MAX, NonZeroUsize::get);
    let drawn = draw(&infos, count, seed.unwrap_or(0).into());
    ensure!(!drawn.is_empty(), "every selected case has the weight 0, so there is no score");

    let trials_per_case = args.trials.unwrap_or(if args.sample.is_some() { 1 } else { 3 });
    let round = |number| {
        let cases = drawn.iter().map(|it| positions[it.case]);
        cases.map(move |case| TrialId { case, side: Side::Candidate, number })
    };
    let trials: Vec<_> = (0..trials_per_case).flat_map(round).collect();
    say(&format!("measuring with {}", counted(trials.len(), "trial")));
    let ids = || drawn.iter().map(|it| infos[it.case].id.clone());
    let places: HashMap<_, usize> = ids().zip(0..).collect();
    let mut cases: Vec<_> =
        ids().map(|id| MeasuredCase { id, scores: vec![], passed: 0 }).collect();
    let (mut errors, mut not_run) = (BTreeMap::new(), trials.len());
    let batch = sampler.run(&trials, None, |trial| {
        let Some(case) = places.get(&trial.case).map(|&at| &mut cases[at]) else { return };
        not_run -= 1;
        match trial.stop {
            Some(Stop::Error { why, .. }) => *errors.entry(why).or_default() += 1,
            _ => case.scores.extend(trial.score),
        }
        case.passed += usize::from(trial.outcome == Outcome::Pass);
    })?;
    ensure!(not_run < trials.len(), "the suite stopped before any trial had ended");

    let scores = drawn.into_iter().zip(cases.iter().map(|case| case.scores.clone()));
    let measured = Measured {
        suite: sampler.target.name,
        estimate: estimate(&Vec::from_iter(scores), trials_per_case),
        selected: infos.len(),
        seed,
        trials_per_case,
        cases,
        errors,
        not_run,
        spend: sampler.spent,
    };
    let json = args.json.then(|| to_json(&measured)).transpose()?;
    exit::print(|out| match json {
        Some(json) => writeln!(out, "{json}"),
        None => measured.write(out),
    })?;
    ensure!(batch == Batch::Complete && not_run == 0, "the suite stopped early");
    let unmeasured = measured.unmeasured().count();
    ensure!(unmeasured == 0, "{} could not be measured", counted(unmeasured, "case"));
    Ok(Exit::Done)
}

/// How many errors and unmeasured cases the text names.
const SHOWN: usize = 5;

impl Measured {
    fn unmeasured(&self) -> impl Iterator<Item = &MeasuredCase> {
        self.cases.iter().filter(|case| case.scores.is_empty())
    }

    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut row = |label, text: String| writeln!(out, "{label:<10} {}", escape::line(&text));
        let score = self.estimate.map(|ScoreEstimate { score, low, high }| {
            let [score, low, high] = [score, low, high].map(|it| percent(Some(it)));
            format!("{score} (95% interval: {low} to {high})")
        });
        row("score", score.unwrap_or("none, as no trial was scored".into()))?;
        let (run, all) = (self.cases.len(), self.selected);
        let which = match self.seed {
            Some(seed) => format!("{run} of {all}, drawn with --seed {seed}"),
            None if run < all => format!("{run} of {all}; the others have the weight 0"),
            None => run.to_string(),
        };
        row("cases", which)?;
        let scored: usize = self.cases.iter().map(|case| case.scores.len()).sum();
        let passed: usize = self.cases.iter().map(|case| case.passed).sum();
        row("trials", format!("{} a case; {passed} of {scored} passed", self.trials_per_case))?;
        let errors: usize = self.errors.values().sum();
        if errors + self.not_run > 0 {
            let missing = format!("{errors} ended in an error, and {} did not run", self.not_run);
            row("unscored", format!("{missing}; the interval allows for any score there"))?;
        }
        let mut commonest: Vec<_> = self.errors.iter().collect();
        commonest.sort_by_key(|(_, count)| usize::MAX - **count);
        for (why, count) in commonest.into_iter().take(SHOWN) {
            row("error", format!("{}: {}", counted(*count, "trial"), escape::clip(why, 300)))?;
        }
        let mut unmeasured: Vec<_> = self.unmeasured().map(|case| &*case.id).collect();
        if unmeasured.len() > SHOWN {
            unmeasured.splice(SHOWN.., ["…"]);
        }
        if !unmeasured.is_empty() {
            row("unmeasured", unmeasured.join(", "))?;
        }
        if self.spend != Spend::default() {
            row("spent", view::spend(&self.spend))?;
        }
        Ok(())
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
