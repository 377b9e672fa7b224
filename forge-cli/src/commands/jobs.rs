use std::{
    collections::BTreeSet,
    io::{self, Write},
    time::Duration,
};

use anyhow::Result;
use forge_harness_cli::{
    fleet::{Branch, Job, JobFilter, JobId, JobState, Name, Request, SILENCE, Storage},
    improve::{Limits, dollars},
    store::{Database, DatabaseArgs, Repo, Store},
};
use forge_harness_store::report::{inert, tables};
use serde::Serialize;

use super::history::versioned;
use crate::exit::{self, Exit};

/// Queue improve loops for the workers, and list, cancel and retry them
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    database: DatabaseArgs,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Queue a loop, and print its id. Its limits can lower the worker's, and never raise them
    Add {
        /// The repo, as the workers' configuration names it
        repo: Name,
        /// The suite, where there are several
        #[arg(long, value_name = "NAME")]
        test: Option<Name>,
        /// Its package, where there are several
        #[arg(long, short, value_name = "NAME")]
        package: Option<Name>,
        /// The branch to start from [default: the remote's default branch]
        #[arg(long, value_name = "BRANCH")]
        base: Option<Branch>,
        /// How many proposals to try
        #[arg(long, value_name = "N")]
        iterations: Option<usize>,
        /// Stop at this many model calls
        #[arg(long, value_name = "N")]
        max_calls: Option<u64>,
        /// Stop at this many dollars
        #[arg(long, value_name = "AMOUNT", value_parser = dollars)]
        max_dollars: Option<f64>,
        /// Stop after this long, such as 30m
        #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
        max_time: Option<Duration>,
    },
    /// List the jobs, newest first
    List {
        /// Only this repo's
        #[arg(long, value_name = "NAME")]
        repo: Option<Name>,
        /// Only those in this state
        #[arg(long)]
        state: Option<JobState>,
        /// At most this many
        #[arg(long, short = 'n', value_name = "N", default_value_t = 20)]
        limit: usize,
    },
    /// End a job that is queued or running. What it has pushed stays
    Cancel {
        /// Its id
        id: JobId,
    },
    /// Queue a job again that failed or was cancelled. Its loop goes on where it was
    Retry {
        /// Its id
        id: JobId,
    },
}

pub fn run(args: Args) -> Result<Exit> {
    let database = args.database.locate(&Repo::here()?)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(act(args, &database)).map(|()| Exit::Done)
}

async fn act(Args { action, json, .. }: Args, database: &Database) -> Result<()> {
    match action {
        Action::Add { repo, test, package, base, iterations, max_calls, max_dollars, max_time } => {
            let (calls, dollars, time) = (max_calls, max_dollars, max_time);
            let limits = Limits { iterations, calls, dollars, time, growth: None };
            let storage = Storage::open(database).await?;
            let id = storage.add(&repo, &Request { package, suite: test, base, limits }).await?;
            print(json, &storage.store.job(id).await?, |out| writeln!(out, "{id}"))?;
            warn_of_no_worker(&storage.store, [&*repo]).await
        }
        Action::List { repo, state, limit } => {
            let store = Store::open(database).await?;
            let jobs = store.jobs(&JobFilter { id: None, repo, state }, limit).await?;
            print(json, &Listed { jobs: &jobs }, |out| match &*jobs {
                [] => writeln!(out, "no such job in {database}"),
                jobs => jobs.iter().try_for_each(|job| describe(job, out)),
            })?;
            let open = |job: &&Job| matches!(job.state, JobState::Queued | JobState::Running);
            warn_of_no_worker(&store, jobs.iter().filter(open).map(|job| &*job.repo)).await
        }
        Action::Cancel { id } => {
            let store = Store::open(database).await?;
            store.cancel_job(id).await?;
            print(json, &store.job(id).await?, |out| writeln!(out, "cancelled {id}"))
        }
        Action::Retry { id } => {
            let store = Store::open(database).await?;
            store.retry_job(id).await?;
            let job = store.job(id).await?;
            print(json, &job, |out| writeln!(out, "queued {id}"))?;
            warn_of_no_worker(&store, [&*job.repo]).await
        }
    }
}

#[derive(Serialize)]
struct Listed<'a> {
    jobs: &'a [Job],
}

fn print(
    as_json: bool,
    value: &impl Serialize,
    as_text: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let json = versioned(value)?;
    Ok(exit::print(|out| if as_json { writeln!(out, "{json}") } else { as_text(out) })?)
}

/// A job with a mistyped repo would otherwise wait in silence.
async fn warn_of_no_worker(store: &Store, repos: impl IntoIterator<Item = &str>) -> Result<()> {
    let mut repos: BTreeSet<_> = repos.into_iter().collect();
    for (_, repo) in store.workers(SILENCE).await? {
        repos.remove(&*repo);
    }
    for repo in repos {
        let note = format!("no worker that lists `{repo}` is running on {}", store.database());
        let _ = writeln!(io::stderr(), "note: {}", inert::line(&note));
    }
    Ok(())
}

fn describe(job: &Job, out: &mut dyn Write) -> io::Result<()> {
    let mut what = vec![job.repo.clone()];
    let found = job.improve_loop.as_ref().map(|it| &*it.suite.name);
    what.extend(job.request.suite.as_deref().or(found).map(|suite| format!("suite {suite}")));
    what.extend(job.request.base.as_ref().map(|base| format!("from {base}")));
    what.extend(job.worker.as_ref().map(|worker| format!("on {worker}")));
    what.extend((job.attempts > 1).then(|| format!("attempt {}", job.attempts)));
    writeln!(out, "{}  {:9}  {}", job.id, job.state.word(), inert::line(&what.join(", ")))?;
    if let Some(it) = &job.improve_loop {
        write!(
            out,
            "    iterations: {}, commits: {}, calls: {}",
            it.iterations, it.commits, it.spent.calls
        )?;
        if it.spent.dollars > 0.0 {
            write!(out, ", {}", tables::dollars(it.spent.dollars))?;
        }
        if let Some((from, to)) = it.start_scores.zip(it.scores) {
            let [from, to] = [from, to].map(|scores| tables::percent(Some(scores.visible)));
            write!(out, "; visible {from} to {to}")?;
        }
        writeln!(out)?;
    }
    if let Some(reason) = &job.reason {
        let label = match job.state {
            JobState::Done => "stopped",
            JobState::Failed => "error",
            _ => "before",
        };
        writeln!(out, "    {label}: {}", inert::block(reason, 4))?;
    }
    job.branch.iter().try_for_each(|branch| writeln!(out, "    branch: {branch}"))
}
