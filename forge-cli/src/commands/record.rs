use anyhow::{Result, ensure};

use crate::{
    driver::{Recording, SuiteArgs},
    exit::Exit,
    file_suite::SuiteFile,
};

/// Run a suite and write its snapshot; a line moves only if its case is shown to have
#[derive(clap::Args)]
pub struct Args {
    /// The suite's file, if it is one, and the only cases or tasks to run and record [default: all]
    #[arg(value_name = "[FILE] CASE")]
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

pub fn run(mut args: Args) -> Result<Exit> {
    if args.cases.first().is_some_and(|word| SuiteFile::is_path(word.as_ref())) {
        ensure!(args.suite.test.replace(args.cases.remove(0)).is_none(), "name only one suite");
    }
    ensure!(
        args.cases.is_empty() || !(args.new || args.changed),
        "cases cannot be used with --new or --changed"
    );
    let recording = match &args {
        Args { new: true, .. } => Recording::New,
        Args { changed: true, .. } => Recording::Changed,
        Args { cases, .. } if cases.is_empty() => Recording::All,
        Args { cases, .. } => Recording::Cases(cases),
    };
    recording.run(&args.suite.choose()?, &args.suite.features)
}
