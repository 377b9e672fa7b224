//! `forge-harness worker`: runs one job at a time, until it is told to stop.

use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use forge_harness_core::git;
use forge_harness_store::{escape, loops::PermanentError};
use tokio::{sync::watch, time::timeout};

use super::{
    attempt::{AttemptContext, attempt},
    config::WorkerConfig,
    consumer::{AttemptOutcome, ClaimedJob, QueueConsumer},
    jobs,
    log::{explain, log},
    queue::{JobQueue, MAX_ATTEMPTS},
    request::PlainName,
};
use crate::database::{Database, DatabaseLocation, sql};

const MAX_REASON_CHARACTERS: usize = 2000;
/// The variables that give access to the database or the server.
const SECRET_VARIABLES: [&str; 3] = ["FORGE_DATABASE_URL", "FORGE_TOKEN", "PGPASSWORD"];
/// A shorter secret may occur in another variable by chance.
const MIN_SECRET_BYTES: usize = 12;

/// When a worker exits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    /// When it is told to stop.
    Stopped,
    /// Also as soon as no job of its repos is queued or running.
    Idle,
}

/// A worker that has not started yet.
pub struct FleetWorker {
    /// Its name in the list of jobs.
    pub name: PlainName,
    /// The repos that it runs.
    pub config: WorkerConfig,
    /// The database that holds the queues.
    pub database: DatabaseLocation,
}

impl FleetWorker {
    /// Runs jobs in the first numbered folder under `home` that no other worker uses. Once `stop` is
    /// set, it hands back its job and returns.
    pub async fn run(self, home: &Path, until: Until, stop: watch::Receiver<bool>) -> Result<()> {
        let Self { name, config, database } = self;
        git::text(Command::new("git").arg("--version")).context("a worker needs git")?;
        let (folder, _lock) =
            claim_folder(home).with_context(|| format!("can't work in {}", home.display()))?;
        let queue = JobQueue::open(&Database::open(&database).await?).await?;
        let repos: Vec<_> = config.repos.keys().cloned().collect();
        let listed = Vec::from_iter(repos.iter().map(|it| &**it)).join(", ");
        log!(
            "{name} takes the jobs of {listed} from {database}, and works in {}",
            folder.display()
        );

        let mut consumer = QueueConsumer::new(queue, name, repos, config.lease());
        let (program, withheld) = (env::current_exe()?, withheld_variables(&database));
        let context = Arc::new(AttemptContext { config, folder, program, withheld, stop });
        while !*context.stop.borrow() {
            if let Some(job) = consumer.take().await {
                let outcome = run_job(&context, &consumer, &job).await;
                consumer.acknowledge(&job, outcome).await;
            } else if until == Until::Idle && consumer.is_idle().await
                || timeout(context.config.poll_interval(), context.stopped()).await.is_ok()
            {
                break;
            }
        }
        Ok(())
    }

    /// Fails unless a worker of this name has sent a heartbeat within its lease.
    pub async fn check(&self) -> Result<()> {
        let Self { name, config, database } = self;
        let alive = jobs::workers(&Database::open(database).await?, config.lease()).await?;
        ensure!(alive.iter().any(|(worker, _)| worker == &**name), "{name} sends no heartbeat");
        Ok(())
    }
}

/// Makes one attempt at a job, and sends heartbeats meanwhile.
async fn run_job(
    context: &Arc<AttemptContext>,
    consumer: &QueueConsumer,
    job: &ClaimedJob,
) -> AttemptOutcome {
    let (id, number) = (job.lease.job, job.attempt.min(MAX_ATTEMPTS));
    log!("{id} taken for {}, attempt {number} of {MAX_ATTEMPTS}", job.repo);
    // It runs in a task of its own, so that neither a panic nor a slow disk stops the heartbeats.
    let mut task = tokio::spawn(attempt(context.clone(), job.clone()));
    let ended = loop {
        match timeout(context.config.poll_interval(), &mut task).await {
            Ok(ended) => break ended.unwrap_or_else(|panic| Err(panic.into())),
            Err(_) => consumer.heartbeat().await,
        }
    };
    let outcome = ended.unwrap_or_else(|error| {
        let reason = sql::text(&escape::clip(&explain(&error), MAX_REASON_CHARACTERS));
        match error.is::<PermanentError>() || number == MAX_ATTEMPTS {
            true => AttemptOutcome::Failed(reason),
            false => AttemptOutcome::Retry(reason),
        }
    });
    match &outcome {
        AttemptOutcome::Done(why) => log!("{id} done: {why}"),
        AttemptOutcome::HandedBack => log!("{id} handed back"),
        AttemptOutcome::Lost => log!("{id} dropped: it was cancelled, or given to another worker"),
        AttemptOutcome::Retry(why) => log!("{id} will be tried again: {why}"),
        AttemptOutcome::Failed(why) => log!("{id} failed: {why}"),
    }
    outcome
}

/// The variables that hold the database's URL or password or the server's token, under any name.
fn withheld_variables(database: &DatabaseLocation) -> Vec<OsString> {
    let secrets = SECRET_VARIABLES.map(env::var).into_iter().flatten().chain(database.passwords());
    let secrets = secrets.chain([database.url().into()]);
    let secrets: Vec<_> = secrets.filter(|secret| secret.len() >= MIN_SECRET_BYTES).collect();
    let mut names = Vec::from(SECRET_VARIABLES.map(OsString::from));
    for (name, value) in env::vars_os() {
        if !names.contains(&name) && secrets.iter().any(|it| value.to_string_lossy().contains(it)) {
            log!("loops won't get {}: it has a secret of the worker's", name.display());
            names.push(name);
        }
    }
    names
}

/// The first numbered folder under `home` that is not locked, and the lock on it.
fn claim_folder(home: &Path) -> Result<(PathBuf, File)> {
    let mut number = 0;
    loop {
        let folder = home.join(number.to_string());
        fs::create_dir_all(&folder)?;
        // No repo's name starts with a dot, so this can't clash with a repo's folder.
        let lock = File::create(folder.join(".lock"))?;
        match lock.try_lock() {
            Ok(()) => return Ok((dunce::canonicalize(folder)?, lock)),
            Err(fs::TryLockError::WouldBlock) => number += 1,
            Err(error) => return Err(error.into()),
        }
    }
}
