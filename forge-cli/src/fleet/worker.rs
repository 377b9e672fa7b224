//! `forge-harness worker`: takes one job at a time, until it is told to stop.

use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use apalis::prelude::{AbortError, BoxDynError, DeferredError, WorkerBuilder, WorkerBuilderExt};
use forge_harness_store::report::inert;
use tokio::sync::watch;

use super::{
    Config, Name, Storage,
    attempt::{Ending, attempt},
    log::{explain, log},
    queues::{Queues, Taken},
    storage::ATTEMPTS,
};
use crate::{
    improve::{Lasting, git::output},
    store::{self, Database},
};

const REASON_CHARACTERS: usize = 2000;
/// The variables that open the database or the server.
const SECRETS: [&str; 3] = ["FORGE_DATABASE_URL", "FORGE_TOKEN", "PGPASSWORD"];
/// A secret that is shorter may stand in another variable by chance.
const TELLING_BYTES: usize = 12;

/// When a worker ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    /// When it is told to.
    Stopped,
    /// Also once no job of its repos is queued or running.
    Idle,
}

/// A worker, with its configuration and a folder of its own.
pub struct Worker {
    pub(super) name: Name,
    pub(super) config: Config,
    pub(super) storage: Storage,
    pub(super) until: Until,
    /// It has a folder for each repo.
    pub(super) folder: PathBuf,
    /// This program, which the loops run in too.
    pub(super) program: PathBuf,
    /// The variables that no loop gets.
    pub(super) withheld: Vec<OsString>,
    stop: watch::Receiver<bool>,
    _folder_lock: File,
}

impl Worker {
    /// Works in the first numbered folder under `home` that no other worker has. Once `stop` is
    /// set, it hands back its job and returns.
    pub async fn run(
        name: Name,
        config: Config,
        database: &Database,
        home: &Path,
        until: Until,
        stop: watch::Receiver<bool>,
    ) -> Result<()> {
        for tool in ["git".into(), env::var_os("CARGO").unwrap_or("cargo".into())] {
            output(Command::new(tool).arg("--version")).context("a worker needs git and cargo")?;
        }
        let (folder, _folder_lock) =
            claim(home).with_context(|| format!("can't work in {}", home.display()))?;
        let repos: Vec<_> = config.repos.keys().map(|name| &**name).collect();
        let (repos, shown) = (repos.join(", "), folder.display());
        let storage = Storage::open(database).await?;
        log(format_args!("{name} takes the jobs of {repos} from {database}, and works in {shown}"));
        let (program, withheld) = (env::current_exe()?, withheld(database));
        let worker =
            Self { name, config, storage, until, folder, program, withheld, stop, _folder_lock };
        let worker = Arc::new(worker);
        let builder = WorkerBuilder::new(&*worker.name).backend(Queues::new(worker.clone()));
        Ok(builder.concurrency(1).build(move |taken| handle(worker.clone(), taken)).run().await?)
    }

    /// Fails unless a worker of this name has sent a heartbeat within its lease.
    pub async fn check(name: &Name, config: &Config, database: &Database) -> Result<()> {
        let alive = store::Store::open(database).await?.workers(config.lease()).await?;
        ensure!(alive.iter().any(|(worker, _)| worker == &**name), "{name} sends no heartbeat");
        Ok(())
    }

    pub(super) fn is_stopping(&self) -> bool {
        *self.stop.borrow()
    }

    pub(super) async fn stopping(&self) {
        let _ = self.stop.clone().wait_for(|stop| *stop).await;
    }

    pub(super) async fn is_idle(&self) -> bool {
        for repo in self.config.repos.keys() {
            if self.storage.store.has_open_jobs(repo).await.unwrap_or(true) {
                return false;
            }
        }
        true
    }
}

/// apalis reads from the kind of error whether the job is tried again.
async fn handle(worker: Arc<Worker>, taken: Taken) -> Result<String, BoxDynError> {
    let (job, number) = (taken.lease.job, taken.attempt);
    log(format_args!(
        "{job} taken for {}, attempt {} of {ATTEMPTS}",
        taken.repo,
        number.min(ATTEMPTS)
    ));
    // In a task of its own, neither a panic nor a slow disk stops the heartbeats.
    let ended = tokio::spawn(async move { attempt(&worker, &taken).await }).await;
    match ended.unwrap_or_else(|panic| Ending::Failed(panic.into())) {
        Ending::Done(why) => {
            log(format_args!("{job} done: {why}"));
            Ok(why)
        }
        Ending::HandedBack => {
            log(format_args!("{job} handed back"));
            Err(DeferredError::new("its worker was stopped").into())
        }
        Ending::Lost => {
            log(format_args!("{job} dropped: it was cancelled, or given to another worker"));
            Err(DeferredError::new("its worker lost it").into())
        }
        Ending::Failed(error) => {
            let reason = explain(&error);
            let reason = store::text(&inert::clip(&reason, REASON_CHARACTERS));
            if error.is::<Lasting>() || number >= ATTEMPTS {
                log(format_args!("{job} failed: {reason}"));
                return Err(AbortError::new(reason).into());
            }
            log(format_args!("{job} will be tried again: {reason}"));
            Err(reason.into())
        }
    }
}

/// The variables that hold the database's URL or password or the server's token, under any name.
fn withheld(database: &Database) -> Vec<OsString> {
    let secrets = SECRETS.map(env::var).into_iter().flatten().chain(database.passwords());
    let secrets = secrets.chain([database.url().into()]);
    let secrets: Vec<_> = secrets.filter(|secret| secret.len() >= TELLING_BYTES).collect();
    let mut names = Vec::from(SECRETS.map(OsString::from));
    for (name, value) in env::vars_os() {
        if !names.contains(&name) && secrets.iter().any(|it| value.to_string_lossy().contains(it)) {
            log(format_args!(
                "loops won't get {}: it has a secret of the worker's",
                name.display()
            ));
            names.push(name);
        }
    }
    names
}

fn claim(home: &Path) -> Result<(PathBuf, File)> {
    let mut number = 0;
    loop {
        let folder = home.join(number.to_string());
        fs::create_dir_all(&folder)?;
        // No repo's name starts with a dot.
        let lock = File::create(folder.join(".lock"))?;
        match lock.try_lock() {
            Ok(()) => return Ok((dunce::canonicalize(folder)?, lock)),
            Err(fs::TryLockError::WouldBlock) => number += 1,
            Err(error) => return Err(error.into()),
        }
    }
}
