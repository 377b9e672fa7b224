use std::{
    io::{self, Write},
    num::NonZeroUsize,
};

use anyhow::{Result, ensure};
use forge_harness_cli::{
    improve::{Fate, Said},
    memory::{Content, Fix, Hit, Kind, MOST_HITS, Memory, Query, Updated},
    store::{DatabaseArgs, Filter, Repo, Store},
};
use forge_harness_store::report::inert;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::history::{View, cells, chosen, print};
use crate::exit::Exit;

const SAID: usize = 6;
const LINE_CHARACTERS: usize = 200;
const DIFF_LINES: usize = 30;

/// Search past failures, proposals and conversations by meaning, and see what fixed them
#[derive(clap::Args)]
pub struct Args {
    /// What to look for, in any words
    #[arg(required_unless_present = "update")]
    query: Option<String>,
    /// Only download the model and embed what is new, as every search does first
    #[arg(long, conflicts_with = "query")]
    update: bool,
    /// Only this kind
    #[arg(long)]
    kind: Option<Kind>,
    /// Only the suites of this name
    #[arg(long)]
    suite: Option<String>,
    /// Only this package's suites
    #[arg(long, short)]
    package: Option<String>,
    /// Every repository of a team's database, and not only this one
    #[arg(long)]
    all_repos: bool,
    /// The most hits, up to 100
    #[arg(long, short = 'n', default_value = "5")]
    limit: NonZeroUsize,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    database: DatabaseArgs,
}

#[derive(Serialize)]
struct Hits {
    hits: Vec<Hit>,
}

pub fn run(args: Args) -> Result<Exit> {
    ensure!(args.limit.get() <= MOST_HITS, "--limit is at most {MOST_HITS}");
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let repo = Repo::here()?;
        let store = args.database.open(&repo).await?;
        let answered = answer(args, &store, &repo).await;
        store.close().await;
        answered.map(|()| Exit::Done)
    })
}

async fn answer(args: Args, store: &Store, here: &Repo) -> Result<()> {
    let Args { query, kind, suite, package, all_repos, limit, json, .. } = args;
    let repo = (!all_repos).then(|| here.name.clone());
    let filter = Filter { repo, package, suite, branch: None };
    let query = query.map(|text| {
        let Filter { repo, package, suite, .. } = filter.clone();
        Query { text, kind, repo, package, suite, limit: limit.get() }
    });
    query.iter().try_for_each(Query::check)?;
    let unindexed = store.index(here).await?.skipped;
    chosen(store, &filter).await?;
    let memory = Memory::new(store.clone());
    let updated = update(&memory).await?;
    for source in unindexed.iter().chain(&updated.skipped) {
        let _ = writeln!(io::stderr(), "skipped {}", inert::line(source));
    }
    let Some(query) = query else { return print(&updated, json) };
    let mut hits = memory.search(&query).await?;
    hits.iter_mut().for_each(|hit| hit.read_diff(here));
    print(&Hits { hits }, json)
}

async fn update(memory: &Memory) -> Result<Updated> {
    let style = ProgressStyle::with_template("embedding: {pos}/{len} runs and loops, {msg} texts")?;
    let bar = ProgressBar::no_length().with_style(style);
    let updated = memory.update(|so_far| {
        bar.set_length(so_far.pending as u64);
        bar.set_position(so_far.done as u64);
        bar.set_message(so_far.embedded.to_string());
    });
    let updated = updated.await;
    bar.finish_and_clear();
    updated
}

impl View for Updated {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "memory is up to date; new texts: {}", self.embedded)
    }
}

impl View for Hits {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.hits.is_empty() {
            writeln!(
                out,
                "nothing like that is remembered; `cargo test` and `improve` add to memory"
            )?;
        }
        self.hits.iter().try_for_each(|hit| write_hit(out, hit))
    }
}

fn write_hit(out: &mut dyn Write, hit: &Hit) -> io::Result<()> {
    let (what, conversation) = match &hit.content {
        Content::Failure { case, failure, .. } => {
            (format!("failure of {case}"), &*failure.conversation)
        }
        Content::Conversation { case, conversation } => {
            (format!("conversation of {case}"), &**conversation)
        }
        Content::Proposal { iteration } => {
            (format!("proposal for {}", iteration.aims.join(", ")), &[][..])
        }
    };
    let (what, suite) = (inert::line(&what), cells::suite(&hit.suite));
    cells::heading(out, &format!("{:.2}  {what}, in {suite}", hit.similarity))?;
    let [first, last] = [hit.first_seen, hit.last_seen].map(cells::minute);
    match hit.count {
        1 => row(out, "seen", &format!("once, {last}"))?,
        count => row(out, "seen", &format!("{count} times, {first} to {last}"))?,
    }
    for said in conversation.iter().take(SAID) {
        let label = match said {
            Said::Input(_) => "asked",
            Said::Output(_) => "said",
            Said::Call(_) => "called",
        };
        row(out, label, said.text())?;
    }
    match &hit.content {
        Content::Conversation { .. } => {}
        Content::Failure { reasons, .. } => {
            reasons.iter().try_for_each(|reason| row(out, "why", reason))?;
            match &hit.fix {
                Some(fix) => write_fix(out, fix)?,
                None => row(out, "fixed", "not yet")?,
            }
        }
        Content::Proposal { iteration } => {
            let fate = match &iteration.fate {
                Fate::Committed { commit, .. } => format!("committed as {}", cells::commit(commit)),
                Fate::Reverted { .. } => "reverted: the held-out cases got worse".into(),
                Fate::Discarded { reason } => format!("discarded: {reason}"),
                Fate::Refused { reason } => format!("refused: {reason}"),
            };
            row(out, "fate", &fate)?;
            write_diff(out, iteration.diff.as_deref())?;
        }
    }
    writeln!(out)
}

fn write_fix(out: &mut dyn Write, fix: &Fix) -> io::Result<()> {
    let Fix { passed, iteration, came_back } = fix;
    if let Some(it) = iteration {
        let label = if it.confirmed { "fixed" } else { "aimed" };
        let commit = cells::commit(&it.commit);
        row(
            out,
            label,
            &format!("by iteration {} of loop {}, in {commit}", it.number, it.loop_id),
        )?;
    }
    if let Some(run) = passed {
        let label = if fix.edit().is_some() { "passed" } else { "fixed" };
        let (code, subject) = (cells::revision(&run.revision), cells::subject(&run.revision));
        let (when, trials) = (cells::minute(run.started), format!("{}/{}", run.passed, run.trials));
        let back = if *came_back { ", but it came back" } else { "" };
        row(out, label, &format!("at {code} {subject} ({trials} passed, {when}){back}"))?;
    }
    let of_commit = passed.as_ref().and_then(|run| run.diff.as_deref());
    write_diff(out, fix.edit().and_then(|it| it.diff.as_deref()).or(of_commit))
}

fn write_diff(out: &mut dyn Write, diff: Option<&str>) -> io::Result<()> {
    let mut lines = diff.unwrap_or_default().lines();
    for line in lines.by_ref().take(DIFF_LINES) {
        writeln!(out, "      | {}", inert::line(&inert::clip(line, LINE_CHARACTERS)))?;
    }
    match lines.count() {
        0 => Ok(()),
        more => writeln!(out, "      | … and {more} more lines"),
    }
}

fn row(out: &mut dyn Write, label: &str, text: &str) -> io::Result<()> {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    writeln!(out, "      {:7} {}", format!("{label}:"), cells::text(&text, LINE_CHARACTERS))
}
