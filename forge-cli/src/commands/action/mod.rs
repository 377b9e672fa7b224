//! The steps of `action.yml`. Between them, GitHub's own actions move caches and artifacts.

mod api;
mod cargo;
mod comment;
mod contents;
mod event;
mod git;
mod inputs;
mod judge;
mod key;
mod last_run;
mod plan;
mod publish;
mod runner;
mod secrets;
mod suites;
mod survey;

use std::path::PathBuf;

use anyhow::Result;

use crate::exit::Exit;
use plan::Plan;

/// A step of the GitHub Action, which calls this itself
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    step: Step,
}

#[derive(clap::Subcommand)]
enum Step {
    /// Find the suites and their bar on the base branch, and name the caches
    Plan,
    /// Build the suites without any key
    Build {
        /// The folder that `plan` gave
        folder: PathBuf,
    },
    /// Run or merge each suite, unless its verdict was kept
    Judge {
        /// The folder that `plan` gave
        folder: PathBuf,
    },
    /// Write the summary and the comment, and exit with the verdict
    Publish {
        /// The folder that `plan` gave
        folder: PathBuf,
    },
}

pub fn run(args: Args) -> Result<Exit> {
    match args.step {
        Step::Plan => plan::run().map(|()| Exit::Done),
        Step::Build { folder } => cargo::build(&Plan::read(&folder)?).map(|()| Exit::Done),
        Step::Judge { folder } => judge::run(&Plan::read(&folder)?).map(|()| Exit::Done),
        Step::Publish { folder } => publish::run(&Plan::read(&folder)?),
    }
}
