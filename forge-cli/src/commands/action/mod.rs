//! The steps of `action.yml`. Between them, GitHub's own actions move caches and artifacts.

mod api;
mod bar;
mod checkout;
mod event;
mod folder;
mod inputs;
mod judge;
mod key;
mod plan;
mod publish;
mod runner;
mod scope;
mod suite;

use std::path::PathBuf;

use anyhow::Result;
use plan::JobPlan;

use crate::exit::Exit;

/// A step of the GitHub Action, which calls this itself
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    step: ActionStep,
}

#[derive(clap::Subcommand)]
enum ActionStep {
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
        ActionStep::Plan => plan::run().map(|()| Exit::Done),
        ActionStep::Build { folder } => suite::build(&JobPlan::read(&folder)?).map(|()| Exit::Done),
        ActionStep::Judge { folder } => judge::run(&JobPlan::read(&folder)?).map(|()| Exit::Done),
        ActionStep::Publish { folder } => publish::run(&JobPlan::read(&folder)?),
    }
}
