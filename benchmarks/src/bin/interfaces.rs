//! Times each feature through the interface that users call, and prints a table.

use std::{
    io::{self, Write},
    path::{self, PathBuf},
};

use anyhow::{Result, ensure};
use clap::{Parser, Subcommand, builder::PossibleValuesParser};
use forge_harness::agent::mock::Mock;
use forge_harness_benchmarks::interfaces::{HEADING, Programs, SCENES};
use serde::{Deserialize, Serialize};

/// Times each feature on a real suite and the real command, at a size and at 10 and 100 times that.
#[derive(Parser)]
struct Options {
    /// Only these scenes.
    #[arg(long, num_args = 1.., value_parser = PossibleValuesParser::new(SCENES.iter().map(|it| it.name)))]
    only: Vec<String>,
    /// Only the smallest size, to see that all still runs.
    #[arg(long)]
    quick: bool,
    /// Measure release builds, and not the debug ones that `cargo test` makes.
    #[arg(long)]
    release: bool,
    /// Leave each repo, with a list of its commands, in this new folder outside the workspace.
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
    #[command(subcommand)]
    stand_in: Option<StandIn>,
}

// Each runs in a process of its own, since the mock keeps every request and the measuring process
// has to stay small.
#[derive(Subcommand)]
enum StandIn {
    #[command(hide = true)]
    Model,
    #[command(hide = true)]
    Worker,
}

fn main() -> Result<()> {
    let options = Options::parse();
    match options.stand_in {
        Some(StandIn::Model) => return model(),
        Some(StandIn::Worker) => return worker(),
        None => {}
    }
    let keep = options.keep.map(path::absolute).transpose()?;
    ensure!(!keep.as_ref().is_some_and(|keep| keep.exists()), "the folder of --keep exists");
    let programs = Programs::build(options.release)?;
    let chosen = |name| options.only.is_empty() || options.only.iter().any(|it| it == name);
    let mut steep = 0;
    println!("{HEADING}");
    for scene in SCENES.iter().filter(|scene| chosen(scene.name)) {
        for line in scene.measure(&programs, if options.quick { 1 } else { 3 }, keep.as_deref())? {
            steep += usize::from(line.is_steep());
            println!("{line}");
        }
    }
    println!("\nLines that grow much faster than their input: {steep}");
    Ok(())
}

/// Serves a model that repeats the question, and says where, as `forge-harness proxy` does.
fn model() -> Result<()> {
    let mock = Mock::with(|request| request.question());
    println!("OPENAI_BASE_URL={}", mock.url());
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(())
}

/// Answers each turn of the worker protocol with its question.
fn worker() -> Result<()> {
    #[derive(Deserialize, Serialize)]
    struct Echo {
        id: String,
        #[serde(rename(deserialize = "input"))]
        answer: String,
    }

    for line in io::stdin().lines() {
        let echo: Echo = serde_json::from_str(&line?)?;
        io::stdout().write_all((serde_json::to_string(&echo)? + "\n").as_bytes())?;
    }
    Ok(())
}
