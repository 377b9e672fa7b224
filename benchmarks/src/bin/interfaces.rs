//! Times each feature through the interface that users call, and prints a table.

use std::path::{self, PathBuf};

use anyhow::{Result, ensure};
use clap::{Parser, Subcommand, builder::PossibleValuesParser};
use forge_harness_benchmarks::interfaces::{HEADING, Programs, SCENES, stand_in};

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
        Some(StandIn::Model) => return stand_in::model(),
        Some(StandIn::Worker) => return stand_in::worker(),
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
