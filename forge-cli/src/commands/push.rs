use std::{env, path::Path};

use anyhow::{Context, Result, ensure};
use forge_harness_store::{
    escape,
    run::{FoundRun, RunFolder},
};
use forge_harness_team::upload::{
    self, Added, LocalRepo, OutputFolder, PushClient, PushError, Upload,
};

use crate::exit::{self, Exit};

/// Send runs and improve loops to a team's server, with the token in FORGE_TOKEN
#[derive(clap::Args)]
pub struct Args {
    /// A run's id, `last`, a loop's id, or a folder that holds runs [default: all in this repository]
    #[arg(value_name = "RUN")]
    names: Vec<String>,
    /// The address of `forge-harness serve`
    #[arg(long, env = "FORGE_SERVER", hide_env_values = true, value_name = "URL")]
    server: String,
    /// Send the token over plain http to another machine
    #[arg(long)]
    allow_http: bool,
}

/// Something to send.
enum PushSource {
    Folder(OutputFolder),
    /// A copy of a report, which may be far from its journal.
    Copy(String, FoundRun),
}

pub fn run(args: Args) -> Result<Exit> {
    let token = env::var("FORGE_TOKEN").ok().filter(|token| !token.trim().is_empty());
    let token = token.context("set FORGE_TOKEN to the server's token")?;
    let (server, repo) =
        (PushClient::new(&args.server, &token, args.allow_http)?, LocalRepo::here()?);
    let mut sources = Vec::new();
    if args.names.is_empty() {
        let ready = OutputFolder::all(&repo)?.into_iter().filter(OutputFolder::is_ready);
        sources.extend(ready.map(PushSource::Folder));
    }
    for name in &args.names {
        sources.extend(find(name, &repo)?);
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let [mut new, mut updated, mut known, mut failed] = [0; 4];
    for source in &sources {
        let upload = source.read(&repo).map_err(PushError::Refused);
        match upload.and_then(|upload| runtime.block_on(server.send(&upload))) {
            Ok(Added::New(_)) => new += 1,
            Ok(Added::Updated(_)) => updated += 1,
            Ok(Added::Known(_)) => known += 1,
            Err(PushError::Fatal(error)) => return Err(error),
            Err(PushError::Refused(error)) => {
                failed += 1;
                exit::say(&format!("skipped {}: {error:#}", source.name()));
            }
        }
    }
    let (name, url) = (escape::line(&repo.name), server.url());
    exit::print(|out| match sources.len() {
        0 => writeln!(out, "nothing to push: there is no finished run here"),
        _ => writeln!(
            out,
            "pushed {name} to {url}: {new} new, {updated} updated, {known} there already"
        ),
    })?;
    ensure!(failed == 0, "{failed} of {} could not be pushed", sources.len());
    Ok(Exit::Done)
}

fn find(name: &str, repo: &LocalRepo) -> Result<Vec<PushSource>> {
    if Path::new(name).is_dir() {
        let runs = RunFolder::under(name.as_ref(), RunFolder::has_files)?;
        ensure!(!runs.is_empty(), "{name} holds no run");
        // The action leaves a report even for a suite that did not start, which is no run.
        let has_started = |run: &RunFolder| {
            run.journal().exists() || !run.read_report().is_ok_and(|it| it.run.is_none())
        };
        let runs = runs.into_iter().filter(has_started).map(OutputFolder::Run);
        return Ok(runs.filter(OutputFolder::is_ready).map(PushSource::Folder).collect());
    }
    // `FoundRun` finds no loop, so look among all folders first.
    let folder = match OutputFolder::all(repo)?.into_iter().find(|folder| folder.name() == name) {
        Some(folder) => folder,
        None if Path::new(name).is_file() => {
            return Ok(vec![PushSource::Copy(name.into(), FoundRun::find(name)?)]);
        }
        None => OutputFolder::Run(FoundRun::find(name)?.folder),
    };
    ensure!(folder.is_ready(), "the run {} is still going on, or left nothing", folder.name());
    Ok(vec![PushSource::Folder(folder)])
}

impl PushSource {
    fn name(&self) -> String {
        match self {
            Self::Folder(folder) => folder.path().display().to_string(),
            Self::Copy(name, _) => name.clone(),
        }
    }

    fn read(&self, repo: &LocalRepo) -> Result<Upload> {
        match self {
            Self::Folder(folder) => folder.read(repo),
            Self::Copy(_, run) => {
                upload::from_report(run.report()?, run.journal_path()?.as_deref(), repo)
            }
        }
    }
}
