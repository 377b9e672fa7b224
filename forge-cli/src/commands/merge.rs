use std::{
    env,
    io::{IsTerminal, stdout},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use forge_harness_store::{
    report::Report,
    run::RunFolder,
    shards::merge,
    view::{github, terminal},
};

use crate::exit::{self, Exit};

/// Give the one verdict of a suite that ran in shards, and exit as the suite would
#[derive(clap::Args)]
pub struct Args {
    /// The shards' run folders, or folders that hold them at any depth
    #[arg(required = true)]
    folders: Vec<PathBuf>,
    /// Take only this suite's shards
    #[arg(long)]
    suite: Option<String>,
}

pub fn run(args: Args) -> Result<Exit> {
    // If the merge fails, CI must not find an earlier run's report in its place.
    let suite = args.suite.as_deref().unwrap_or_default();
    write_copy(&Report::invalid(suite, "the merge did not finish".into()))?;
    let mut shards = Vec::new();
    for folder in &args.folders {
        let found = RunFolder::under(folder, RunFolder::is_shard)?;
        ensure!(!found.is_empty(), "{} holds no finished run of a shard", folder.display());
        shards.extend(found);
    }
    // A shard that can't be read is kept, so that the merge reports it.
    let suite_of = |shard: &RunFolder| Some(shard.read_report().ok()?.suite);
    if let Some(wanted) = &args.suite {
        shards.retain(|shard| suite_of(shard).is_none_or(|suite| suite == *wanted));
    }
    let suite = args.suite.or_else(|| shards.iter().find_map(suite_of)).unwrap_or_default();
    let is_name = suite.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    ensure!(is_name, "`{suite}` is no suite's name");
    let shards: Vec<_> = shards.iter().map(|shard| shard.path().into()).collect();
    let (_, report) =
        merge(&suite, &shards, Path::new(".forge")).context("can't keep the run in .forge")?;
    write_copy(&report)?;
    let text = github::announce(&report) + &terminal::render(&report, stdout().is_terminal());
    exit::print(|out| out.write_all(text.as_bytes()))?;
    Ok(Exit::Judged(report.verdict))
}

fn write_copy(report: &Report) -> Result<()> {
    let Some(copy) = env::var_os("FORGE_REPORT").filter(|path| !path.is_empty()) else {
        return Ok(());
    };
    report.write(copy.as_ref()).context("can't write the report to FORGE_REPORT")
}
