use anyhow::{Context, Result};
use forge_harness_gate::Side;
use forge_harness_store::{
    journal::Journal, report::compare, run::FoundRun, view::html::Transcripts,
};

use crate::{exit::Exit, output::OutputArgs};

/// Compare the candidates of two runs, case by case; this gives no verdict
#[derive(clap::Args)]
pub struct Args {
    /// The run that serves as the baseline: an id, or the path of its folder or report.json
    before: String,
    /// The run to hold against it
    #[arg(default_value = "last")]
    after: String,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args) -> Result<Exit> {
    let (before, after) = (FoundRun::find(&args.before)?, FoundRun::find(&args.after)?);
    let mut report = compare::candidates(&before.report()?, &after.report()?)
        .with_context(|| format!("`{}` and `{}` share no case", args.before, args.after))?;
    let paths = [before.journal_path()?, after.journal_path()?];
    let mut cases = Vec::new();
    for (side, path) in [Side::Baseline, Side::Candidate].into_iter().zip(&paths) {
        let Some(path) = path else { continue };
        let mut journal = Journal::open(path)?;
        compare::add_answers(&mut report, side, &mut journal)?;
        cases.push(journal.header.inputs.cases);
    }
    if matches!(cases[..], [before, after] if before != after) {
        report.notes.push("the runs' datasets differ, so a case may have been edited".into());
    }
    let transcripts = Transcripts::Compared(paths.each_ref().map(Option::as_deref));
    args.output.deliver(&report, transcripts, None)?;
    Ok(Exit::Done)
}
