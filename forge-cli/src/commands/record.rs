use anyhow::Result;

use crate::{
    driver::{Recording, SuiteArgs},
    exit::Exit,
};

/// Run a suite and write its snapshot; a line moves only if its case is shown to have
#[derive(clap::Args)]
pub struct Args {
    /// Run and record only these cases, or the cases of these tasks [default: all]
    #[arg(value_name = "CASE", conflicts_with_all = ["new", "changed"])]
    cases: Vec<String>,
    /// Run and record only the cases that have no line yet
    #[arg(long, conflicts_with = "changed")]
    new: bool,
    /// Judge the suite, record its added and edited cases, and drop the removed ones
    #[arg(long)]
    changed: bool,
    #[command(flatten)]
    suite: SuiteArgs,
}

pub fn run(args: Args) -> Result<Exit> {
    let recording = match &args {
        Args { new: true, .. } => Recording::New,
        Args { changed: true, .. } => Recording::Changed,
        Args { cases, .. } if cases.is_empty() => Recording::All,
        Args { cases, .. } => Recording::Cases(cases),
    };
    recording.run(&args.suite.choose()?, &args.suite.features)
}
