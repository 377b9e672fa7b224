use std::{
    io::{self, Write},
    num::NonZeroUsize,
};

use anyhow::{Result, ensure};
use forge_harness_store::{
    escape,
    loops::{IterationResult, Utterance},
};
use forge_harness_team::{
    database::{Database, DatabaseArgs, Filter},
    memory::{Fix, Hit, MAX_HITS, Memory, MemoryContent, MemoryKind, MemoryQuery, UpdateProgress},
    upload::LocalRepo,
};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::history::{View, cells, matching_suites, print};
use crate::exit::{self, Exit};

const MAX_UTTERANCES: usize = 6;
const MAX_LINE_CHARACTERS: usize = 200;
const MAX_DIFF_LINES: usize = 30;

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
    kind: Option<MemoryKind>,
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
struct HitsView {
    hits: Vec<Hit>,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: Args) -> Result<Exit> {
    ensure!(args.limit.get() <= MAX_HITS, "--limit is at most {MAX_HITS}");
    let repo = LocalRepo::here()?;
    let db = args.database.open(&repo).await?;
    let answered = answer(args, &db, &repo).await;
    db.close().await;
    answered.map(|()| Exit::Done)
}

async fn answer(args: Args, db: &Database, here: &LocalRepo) -> Result<()> {
    let Args { query, kind, suite, package, all_repos, limit, json, .. } = args;
    let repo = (!all_repos).then(|| here.name.clone());
    let filter = Filter { repo, package, suite, branch: None };
    let query = query.map(|text| {
        let Filter { repo, package, suite, .. } = filter.clone();
        MemoryQuery { text, kind, repo, package, suite, limit: limit.get() }
    });
    query.iter().try_for_each(MemoryQuery::check)?;
    let unindexed = db.index(here).await?.skipped;
    matching_suites(db, &filter).await?;
    let memory = Memory::new(db.clone());
    let updated = update(&memory).await?;
    for source in unindexed.iter().chain(&updated.skipped) {
        exit::say(&format!("skipped {source}"));
    }
    let Some(query) = query else { return print(&updated, json) };
    let mut hits = memory.search(&query).await?;
    hits.iter_mut().for_each(|hit| hit.read_diff(here));
    print(&HitsView { hits }, json)
}

async fn update(memory: &Memory) -> Result<UpdateProgress> {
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

impl View for UpdateProgress {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "memory is up to date; new texts: {}", self.embedded)
    }
}

impl View for HitsView {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.hits.is_empty() {
            writeln!(out, "nothing like that is remembered; runs and `improve` add to memory")?;
        }
        self.hits.iter().try_for_each(|hit| write_hit(out, hit))
    }
}

fn write_hit(out: &mut dyn Write, hit: &Hit) -> io::Result<()> {
    let (what, conversation) = match &hit.content {
        MemoryContent::Failure { case, failure, .. } => {
            (format!("failure of {case}"), &*failure.conversation)
        }
        MemoryContent::Conversation { case, conversation } => {
            (format!("conversation of {case}"), &**conversation)
        }
        MemoryContent::Proposal { iteration } => {
            (format!("proposal for {}", iteration.aims.join(", ")), &[][..])
        }
    };
    let (what, suite) = (escape::line(&what), cells::suite(&hit.suite));
    cells::heading(out, &format!("{:.2}  {what}, in {suite}", hit.similarity))?;
    let [first, last] = [hit.first_seen, hit.last_seen].map(cells::minute);
    match hit.count {
        1 => row(out, "seen", &format!("once, {last}"))?,
        count => row(out, "seen", &format!("{count} times, {first} to {last}"))?,
    }
    for said in conversation.iter().take(MAX_UTTERANCES) {
        let label = match said {
            Utterance::Input(_) => "asked",
            Utterance::Output(_) => "said",
            Utterance::Call(_) => "called",
        };
        row(out, label, said.text())?;
    }
    match &hit.content {
        MemoryContent::Conversation { .. } => {}
        MemoryContent::Failure { reasons, .. } => {
            reasons.iter().try_for_each(|reason| row(out, "why", reason))?;
            match &hit.fix {
                Some(fix) => write_fix(out, fix)?,
                None => row(out, "fixed", "not yet")?,
            }
        }
        MemoryContent::Proposal { iteration } => {
            let result = match &iteration.fate {
                IterationResult::Committed { commit, .. } => {
                    format!("committed as {}", cells::commit(commit))
                }
                IterationResult::Reverted { .. } => "reverted: the held-out cases got worse".into(),
                IterationResult::Discarded { reason } => format!("discarded: {reason}"),
                IterationResult::Refused { reason } => format!("refused: {reason}"),
            };
            row(out, "fate", &result)?;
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
    for line in lines.by_ref().take(MAX_DIFF_LINES) {
        writeln!(out, "      | {}", escape::line(&escape::clip(line, MAX_LINE_CHARACTERS)))?;
    }
    match lines.count() {
        0 => Ok(()),
        more => writeln!(out, "      | … and {more} more lines"),
    }
}

fn row(out: &mut dyn Write, label: &str, text: &str) -> io::Result<()> {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    writeln!(out, "      {:7} {}", format!("{label}:"), cells::text(&text, MAX_LINE_CHARACTERS))
}
