//! `forge-harness history`: indexes the repository, and prints one view as text or as JSON.

mod case;
pub(super) mod cells;
mod loops;
mod runs;

use std::{
    io::{self, Write},
    num::NonZeroUsize,
};

use anyhow::{Result, ensure};
use forge_harness_team::{
    database::{
        self, Database, DatabaseArgs, Filter,
        suites::{self, SuiteRow},
    },
    upload::LocalRepo,
};
use serde::Serialize;

use crate::exit::{self, Exit};
use crate::output::to_json;

/// Show the score over commits, one case's history, what was spent, or the improve loops
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    view: ViewChoice,
    /// Only the suites of this name
    #[arg(long)]
    suite: Option<String>,
    /// Only this package's suites
    #[arg(long, short)]
    package: Option<String>,
    /// Only what ran on this branch
    #[arg(long)]
    branch: Option<String>,
    /// The most rows in a table
    #[arg(long, short = 'n', default_value = "20")]
    limit: NonZeroUsize,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    database: DatabaseArgs,
}

#[derive(clap::Args)]
#[group(multiple = false)]
struct ViewChoice {
    /// A case's id, or a part that only it has: when it broke, and how flaky it is
    case: Option<String>,
    /// The flakiest cases
    #[arg(long)]
    flaky: bool,
    /// Every run, whether or not it counts for a commit's score
    #[arg(long)]
    runs: bool,
    /// What was spent, by day
    #[arg(long)]
    spend: bool,
    /// The improve loops
    #[arg(long)]
    loops: bool,
    /// One loop's iterations, with their diffs: its id, the start of that, or `last`
    #[arg(long = "loop", value_name = "ID")]
    one_loop: Option<String>,
}

/// What every view is loaded from.
struct HistoryQuery {
    db: Database,
    filter: Filter,
    /// The suites that match the filter.
    suites: Vec<SuiteRow>,
    limit: usize,
}

impl HistoryQuery {
    fn branch(&self) -> Option<&str> {
        self.filter.branch.as_deref()
    }
}

/// A command's output: `write` gives its text, and `Serialize` its JSON.
pub(super) trait View: Serialize {
    fn write(&self, out: &mut dyn Write) -> io::Result<()>;
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: Args) -> Result<Exit> {
    let repo = LocalRepo::here()?;
    let location = args.database.locate(&repo)?;
    let is_project = [".git", "Cargo.toml", ".forge"].iter().any(|it| repo.root.join(it).exists());
    ensure!(
        is_project || !location.is_default(),
        "{} is in no repository or package",
        repo.root.display()
    );
    let db = Database::open(&location).await?;
    let answered = answer(args, db.clone(), repo).await;
    db.close().await;
    answered.map(|()| Exit::Done)
}

async fn answer(args: Args, db: Database, repo: LocalRepo) -> Result<()> {
    for folder in db.index(&repo).await?.skipped {
        exit::say(&format!("skipped {folder}"));
    }
    let Args { view, suite, package, branch, limit, json, .. } = args;
    let filter = Filter { repo: Some(repo.name), package, suite, branch };
    let suites = matching_suites(&db, &filter).await?;
    let query = HistoryQuery { db, filter, suites, limit: limit.get() };
    match view {
        ViewChoice { case: Some(case), .. } => print(&case::load(&query, &case).await?, json),
        ViewChoice { one_loop: Some(id), .. } => print(&loops::load_one(&query, &id).await?, json),
        ViewChoice { loops: true, .. } => print(&loops::load(&query).await?, json),
        ViewChoice { flaky: true, .. } => print(&case::load_flaky(&query).await?, json),
        ViewChoice { runs: true, .. } => print(&runs::load_all(&query).await?, json),
        ViewChoice { spend: true, .. } => print(&runs::load_spend(&query).await?, json),
        _ => print(&runs::load_scores(&query).await?, json),
    }
}

/// The suites that match `filter`. A misspelt name is an error, and not an empty history.
pub(super) async fn matching_suites(db: &Database, filter: &Filter) -> Result<Vec<SuiteRow>> {
    let chosen = suites::list(db, filter).await?;
    let all = suites::list(db, &Filter { repo: filter.repo.clone(), ..Filter::default() }).await?;
    let names: Vec<_> = all.iter().map(cells::suite).collect();
    ensure!(
        !chosen.is_empty() || all.is_empty(),
        "no such suite has run; these have:\n{}",
        names.join("\n")
    );
    if let Some(branch) = &filter.branch {
        let is_known = !database::runs::list(db, filter, None, 1).await?.is_empty()
            || !database::loops::list(db, filter, None, 1).await?.is_empty();
        ensure!(is_known, "nothing has run on the branch `{branch}`");
    }
    Ok(chosen)
}

pub(super) fn print(view: &impl View, json: bool) -> Result<()> {
    let mut text = Vec::new();
    match json {
        true => text.extend(to_json(view)?.bytes()),
        false => view.write(&mut text)?,
    }
    let text = String::from_utf8_lossy(&text);
    Ok(exit::print(|out| writeln!(out, "{}", text.trim_end()))?)
}
