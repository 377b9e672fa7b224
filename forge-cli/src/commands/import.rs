use std::{
    env,
    path::{self, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

use crate::{
    exit::{self, Exit, say},
    file_suite::is_plain_name,
    planned_files::shown,
    promptfoo,
};

/// Turn another tool's config into a suite, without running any of it
#[derive(clap::Args)]
pub struct Args {
    /// The tool that the config is for
    tool: Tool,
    /// Its config, in YAML or JSON
    config: PathBuf,
    /// The suite's file, which must not exist [default: evals/promptfoo.yaml beside the config]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Write the suite without what can't be carried over
    #[arg(long)]
    leave_out: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Tool {
    Promptfoo,
}

pub fn run(Args { tool: Tool::Promptfoo, config, out, leave_out }: Args) -> Result<Exit> {
    let out = out.unwrap_or_else(|| config.with_file_name("evals/promptfoo.yaml"));
    let name = out.file_name().and_then(|it| it.to_str()?.strip_suffix(".yaml"));
    ensure!(
        name.is_some_and(is_plain_name),
        "the name after --out has only letters, digits, `_` and `-`, and then `.yaml`"
    );
    let imported = promptfoo::import(&config, &path::absolute(out)?)?;
    let gaps = &imported.findings.gaps;
    gaps.iter().for_each(|gap| say(&format!("not carried: {gap}")));
    ensure!(
        leave_out || gaps.is_empty(),
        "nothing was written. With --leave-out the suite is written without what is listed above"
    );
    ensure!(!imported.suites.is_empty(), "no test is left, so nothing was written");
    let here = env::current_dir().context("can't tell the current folder")?;
    if let Some(taken) = imported.files.taken() {
        bail!("{} exists, so nothing was written; choose another --out", shown(taken, &here));
    }
    imported.files.apply()?;
    exit::print(|out| {
        for (path, _) in &imported.files.new {
            writeln!(out, "created  {}", shown(path, &here))?;
        }
        imported.findings.notes.iter().try_for_each(|note| writeln!(out, "note:    {note}"))?;
        writeln!(out, "\nRecord a first snapshot, and commit it with these files:\n")?;
        let mut suites = imported.suites.iter();
        suites.try_for_each(|it| writeln!(out, "    forge-harness record {}", shown(it, &here)))
    })?;
    Ok(Exit::Done)
}
