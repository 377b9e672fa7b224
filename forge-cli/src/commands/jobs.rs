use std::{
    collections::BTreeSet,
    io::{self, Write},
    time::Duration,
};

use anyhow::Result;
use forge_harness_store::{escape, loops::LoopLimits, view::table};
use forge_harness_team::{
    database::{Database, DatabaseArgs},
    fleet::{
        BranchName, JobId, JobQueue, JobRequest, PlainName,
        jobs::{self, Job, JobFilter, JobState, WORKER_TIMEOUT},
    },
    upload::LocalRepo,
};
use serde::Serialize;

use crate::output::to_json;
use crate::{
    exit::{self, Exit},
    improve::dollars,
};

/// Queue improve loops for the workers, and list, cancel and retry them
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: JobsCommand,
    #[command(flatten)]
    database: DatabaseArgs,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum JobsCommand {
    /// Queue a loop, and print its id. Its limits can lower the worker's, and never raise them
    Add(NewJob),
    /// List the jobs, newest first
    List {
        /// Only this repo's
        #[arg(long, value_name = "NAME")]
        repo: Option<PlainName>,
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

#[derive(clap::Args)]
struct NewJob {
    /// The repo, as the workers' configuration names it
    repo: PlainName,
    /// The suite, where there are several
    #[arg(long, value_name = "NAME")]
    test: Option<PlainName>,
    /// Its package, where there are several
    #[arg(long, short, value_name = "NAME")]
    package: Option<PlainName>,
    /// The branch to start from [default: the remote's default branch]
    #[arg(long, value_name = "BRANCH")]
    base: Option<BranchName>,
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
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(Args { action, database, json }: Args) -> Result<Exit> {
    let location = &database.locate(&LocalRepo::here()?)?;
    let db = Database::open(location).await?;
    let (id, done) = match action {
        JobsCommand::List { repo, state, limit } => {
            let jobs = jobs::list(&db, &JobFilter { id: None, repo, state }, limit).await?;
            print(json, &JobList { jobs: &jobs }, |out| match &*jobs {
                [] => writeln!(out, "no such job in {location}"),
                jobs => jobs.iter().try_for_each(|job| describe(job, out)),
            })?;
            return warn_of_no_worker(&db, &jobs).await;
        }
        JobsCommand::Add(new) => {
            let NewJob { repo, test: suite, package, base, iterations, .. } = new;
            let (calls, dollars, time) = (new.max_calls, new.max_dollars, new.max_time);
            let limits = LoopLimits { iterations, calls, dollars, time, growth: None };
            let request = JobRequest { package, suite, base, limits };
            (JobQueue::open(&db).await?.add(&repo, &request).await?, "")
        }
        JobsCommand::Cancel { id } => (jobs::cancel(&db, id).await.map(|()| id)?, "cancelled "),
        JobsCommand::Retry { id } => (jobs::retry(&db, id).await.map(|()| id)?, "queued "),
    };
    let job = jobs::get(&db, id).await?;
    print(json, &job, |out| writeln!(out, "{done}{id}"))?;
    warn_of_no_worker(&db, &[job]).await
}

#[derive(Serialize)]
struct JobList<'a> {
    jobs: &'a [Job],
}

fn print(
    as_json: bool,
    value: &impl Serialize,
    as_text: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let json = to_json(value)?;
    Ok(exit::print(|out| if as_json { writeln!(out, "{json}") } else { as_text(out) })?)
}

/// A job with a mistyped repo would otherwise wait in silence.
async fn warn_of_no_worker(db: &Database, jobs: &[Job]) -> Result<Exit> {
    let open = jobs.iter().filter(|job| job.state.is_open());
    let mut repos: BTreeSet<_> = open.map(|job| &*job.repo).collect();
    for (_, repo) in jobs::workers(db, WORKER_TIMEOUT).await? {
        repos.remove(&*repo);
    }
    for repo in repos {
        exit::say(&format!("note: no worker that lists `{repo}` is running on {}", db.location()));
    }
    Ok(Exit::Done)
}

fn describe(job: &Job, out: &mut dyn Write) -> io::Result<()> {
    let mut what = vec![job.repo.clone()];
    let found = job.improve_loop.as_ref().map(|it| &*it.suite.name);
    what.extend(job.request.suite.as_deref().or(found).map(|suite| format!("suite {suite}")));
    what.extend(job.request.base.as_ref().map(|base| format!("from {base}")));
    what.extend(job.worker.as_ref().map(|worker| format!("on {worker}")));
    what.extend((job.attempts > 1).then(|| format!("attempt {}", job.attempts)));
    writeln!(out, "{}  {:9}  {}", job.id, job.state.name(), escape::line(&what.join(", ")))?;
    if let Some(it) = &job.improve_loop {
        let (iterations, commits, calls) = (it.iterations, it.commits, it.spent.calls);
        write!(out, "    iterations: {iterations}, commits: {commits}, calls: {calls}")?;
        if it.spent.dollars > 0.0 {
            write!(out, ", {}", table::dollars(it.spent.dollars))?;
        }
        if let Some((from, to)) = it.start_scores.zip(it.scores) {
            let [from, to] = [from, to].map(|scores| table::percent(Some(scores.visible)));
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
        writeln!(out, "    {label}: {}", escape::block(reason, 4))?;
    }
    job.branch.iter().try_for_each(|branch| writeln!(out, "    branch: {branch}"))
}
