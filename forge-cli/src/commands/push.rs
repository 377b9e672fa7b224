use std::{
    env,
    io::{self, Write},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use forge_harness_cli::store::{Added, Folder, Parcel, Repo, Server, Unsent};
use forge_harness_store::{
    report::{Report, inert},
    runs::{JOURNAL, REPORT},
};
use walkdir::WalkDir;

use crate::{
    exit::{self, Exit},
    runs::Run,
};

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
enum Source {
    Folder(Folder),
    /// A copy of a report, which may be far from its journal.
    Copy(String, Run),
}

pub fn run(args: Args) -> Result<Exit> {
    let token = env::var("FORGE_TOKEN").ok().filter(|token| !token.trim().is_empty());
    let token = token.context("set FORGE_TOKEN to the server's token")?;
    let (server, repo) = (Server::new(&args.server, &token, args.allow_http)?, Repo::here()?);
    let mut sources = Vec::new();
    if args.names.is_empty() {
        sources.extend(repo.folders()?.into_iter().filter(Folder::is_ready).map(Source::Folder));
    }
    for name in &args.names {
        sources.extend(find(name, &repo)?);
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let [mut new, mut updated, mut known, mut failed] = [0; 4];
    for source in &sources {
        let parcel = source.parcel(&repo).map_err(Unsent::This);
        match parcel.and_then(|parcel| runtime.block_on(server.send(&parcel))) {
            Ok(Added::New(_)) => new += 1,
            Ok(Added::Updated(_)) => updated += 1,
            Ok(Added::Known(_)) => known += 1,
            Err(Unsent::Any(error)) => return Err(error),
            Err(Unsent::This(error)) => {
                failed += 1;
                let why = format!("{}: {error:#}", source.name());
                let _ = writeln!(io::stderr(), "skipped {}", inert::line(&why));
            }
        }
    }
    let (name, url) = (inert::line(&repo.name), server.url());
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

fn find(name: &str, repo: &Repo) -> Result<Vec<Source>> {
    if Path::new(name).is_dir() {
        let runs = runs_in(name.as_ref())?;
        ensure!(!runs.is_empty(), "{name} holds no run");
        // The action leaves a report even for a suite that did not start, which is no run.
        let has_started = |run: &Folder| {
            run.path().join(JOURNAL).exists()
                || !Report::read(&run.path().join(REPORT)).is_ok_and(|it| it.run.is_none())
        };
        let runs = runs.into_iter().filter(|run| run.is_ready() && has_started(run));
        return Ok(runs.map(Source::Folder).collect());
    }
    // Loops and pruned runs are found only here.
    let folder = match repo.folders()?.into_iter().find(|folder| folder.name() == name) {
        Some(folder) => folder,
        None if Path::new(name).is_file() => {
            return Ok(vec![Source::Copy(name.into(), Run::find(name)?)]);
        }
        None => Folder::Run(Run::find(name)?.folder),
    };
    ensure!(folder.is_ready(), "the run {} is still going on, or left nothing", folder.name());
    Ok(vec![Source::Folder(folder)])
}

/// The folders of runs in or under `folder`.
fn runs_in(folder: &Path) -> Result<Vec<Folder>> {
    let (mut runs, mut entries) =
        (Vec::new(), WalkDir::new(folder).sort_by_file_name().into_iter());
    while let Some(entry) = entries.next() {
        let entry = entry.with_context(|| format!("can't read {}", folder.display()))?;
        let (path, is_folder) = (entry.path(), entry.file_type().is_dir() || entry.depth() == 0);
        if is_folder && path.ends_with(".git") {
            // A loop's journals in there are no runs.
            entries.skip_current_dir();
        } else if is_folder && [REPORT, JOURNAL].iter().any(|name| path.join(name).is_file()) {
            runs.push(Folder::Run(path.into()));
            entries.skip_current_dir();
        }
    }
    Ok(runs)
}

impl Source {
    fn name(&self) -> String {
        match self {
            Self::Folder(folder) => folder.path().display().to_string(),
            Self::Copy(name, _) => name.clone(),
        }
    }

    fn parcel(&self, repo: &Repo) -> Result<Parcel> {
        match self {
            Self::Folder(folder) => folder.parcel(repo),
            Self::Copy(_, run) => {
                Parcel::of_run(run.report()?, run.journal_path()?.as_deref(), repo)
            }
        }
    }
}
