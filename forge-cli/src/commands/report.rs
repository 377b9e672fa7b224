use anyhow::Result;
use forge_harness_store::{run::FoundRun, view::html::Transcripts};

use crate::{exit::Exit, output::OutputArgs};

/// Print, write or open the report of a run
#[derive(clap::Args)]
pub struct Args {
    /// The run: an id, `last`, or the path of its folder or report.json
    #[arg(default_value = "last")]
    run: String,
    #[command(flatten)]
    output: OutputArgs,
    /// Exit as the run did: 101 for a reject, and 2 for an invalid run
    #[arg(long)]
    exit_code: bool,
}

pub fn run(args: Args) -> Result<Exit> {
    let run = FoundRun::find(&args.run)?;
    let report = run.report()?;
    let journal = run.journal_path()?;
    let transcripts = journal.as_deref().map_or(Transcripts::None, Transcripts::Of);
    args.output.deliver(&report, transcripts, run.page())?;
    Ok(if args.exit_code { Exit::Judged(report.verdict) } else { Exit::Done })
}
