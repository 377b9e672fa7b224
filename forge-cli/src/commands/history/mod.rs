//! `forge-harness history`: indexes, asks the store, and prints one view as text or as JSON.

mod case;
pub(super) mod cells;
mod loops;
mod runs;
mod scores;
mod spend;

use std::{
    io::{self, Write},
    num::NonZeroUsize,
};

use anyhow::{Result, ensure};
use forge_harness_cli::store::{DatabaseArgs, Filter, Repo, Store, Suite};
use forge_harness_store::report::inert;
use serde::Serialize;

use crate::exit::{self, Exit};

const FORMAT: u32 = 1;

/// Show the score over commits, one case's history, what was spent, or the improve loops
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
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
struct Subject {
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

/// What every view is asked.
struct Question {
    store: Store,
    filter: Filter,
    /// Those that the filter lets through.
    suites: Vec<Suite>,
    limit: usize,
}

/// An answer. What it serializes as is its JSON.
pub(super) trait View: Serialize {
    fn write(&self, out: &mut dyn Write) -> io::Result<()>;
}

pub fn run(args: Args) -> Result<Exit> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let repo = Repo::here()?;
        let database = args.database.locate(&repo)?;
        let is_project =
            [".git", "Cargo.toml", ".forge"].iter().any(|it| repo.root.join(it).exists());
        ensure!(
            is_project || !database.is_own(),
            "{} is in no repository or package",
            repo.root.display()
        );
        let store = Store::open(&database).await?;
        let answered = answer(args, store.clone(), repo).await;
        store.close().await;
        answered.map(|()| Exit::Done)
    })
}

async fn answer(args: Args, store: Store, repo: Repo) -> Result<()> {
    for folder in store.index(&repo).await?.skipped {
        let _ = writeln!(io::stderr(), "skipped {}", inert::line(&folder));
    }
    let Args { subject, suite, package, branch, limit, json, .. } = args;
    let filter = Filter { repo: Some(repo.name), package, suite, branch };
    let suites = chosen(&store, &filter).await?;
    let question = Question { store, filter, suites, limit: limit.get() };
    match subject {
        Subject { case: Some(case), .. } => print(&case::ask(&question, &case).await?, json),
        Subject { one_loop: Some(id), .. } => print(&loops::ask_one(&question, &id).await?, json),
        Subject { loops: true, .. } => print(&loops::ask(&question).await?, json),
        Subject { flaky: true, .. } => print(&case::ask_flaky(&question).await?, json),
        Subject { runs: true, .. } => print(&runs::ask(&question).await?, json),
        Subject { spend: true, .. } => print(&spend::ask(&question).await?, json),
        _ => print(&scores::ask(&question).await?, json),
    }
}

/// A misspelt name must not look like an empty history.
pub(super) async fn chosen(store: &Store, filter: &Filter) -> Result<Vec<Suite>> {
    let chosen = store.suites(filter).await?;
    let all = store.suites(&Filter { repo: filter.repo.clone(), ..Filter::default() }).await?;
    let names: Vec<_> = all.iter().map(cells::suite).collect();
    ensure!(
        !chosen.is_empty() || all.is_empty(),
        "no such suite has run; these have:\n{}",
        names.join("\n")
    );
    if let Some(branch) = &filter.branch {
        let is_known = !store.runs(filter, None, 1).await?.is_empty()
            || !store.loops(filter, None, 1).await?.is_empty();
        ensure!(is_known, "nothing has run on the branch `{branch}`");
    }
    Ok(chosen)
}

/// What `--json` prints.
pub(super) fn versioned(value: &impl Serialize) -> Result<String> {
    #[derive(Serialize)]
    struct Versioned<T> {
        format: u32,
        #[serde(flatten)]
        value: T,
    }
    Ok(inert::json(&serde_json::to_string(&Versioned { format: FORMAT, value })?))
}

pub(super) fn print(view: &impl View, json: bool) -> Result<()> {
    let mut text = Vec::new();
    match json {
        true => text.extend(versioned(view)?.bytes()),
        false => view.write(&mut text)?,
    }
    let text = String::from_utf8_lossy(&text);
    Ok(exit::print(|out| writeln!(out, "{}", text.trim_end()))?)
}

impl Question {
    fn branch(&self) -> Option<&str> {
        self.filter.branch.as_deref()
    }
}
