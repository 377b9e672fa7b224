//! One attempt at a job: restores its loop in the worker's clone, runs it, and saves each step.

use std::{ffi::OsString, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use forge_harness_store::loops::{History, PermanentError};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use super::{
    checkpoint::Checkpoint,
    clone::WorkerClone,
    config::WorkerConfig,
    consumer::{AttemptOutcome, ClaimedJob},
    lease::{Lease, LeaseLost},
    log::{explain, log},
    permanent,
    process::{JobOptions, LoopProcess, LoopSetup, LoopState},
    queue::MAX_ATTEMPTS,
    request::JobRequest,
};
use crate::upload::{LocalRepo, OutputFolder};

/// How often saving a checkpoint may fail while the database answers pings.
const MAX_SAVE_FAILURES: usize = 12;

/// What all the attempts of one worker share.
pub struct AttemptContext {
    pub config: WorkerConfig,
    /// The worker's own folder, with a subfolder for each repo.
    pub folder: PathBuf,
    /// This executable, in which the loops run too.
    pub program: PathBuf,
    /// The environment variables that no loop gets.
    pub withheld: Vec<OsString>,
    pub stop: watch::Receiver<bool>,
}

/// A job's loop in the worker's clone, and how much of it is saved and pushed.
struct JobLoop {
    lease: Lease,
    clone: WorkerClone,
    checkpoint: Checkpoint,
    /// The clone, under the name that the history has for its remote.
    repo: LocalRepo,
    /// The last commit in the checkpoint.
    bundled: String,
    /// The commit that this job last pushed.
    pushed: Option<String>,
    /// Whether the child process has validated what was restored. Until then nothing is saved.
    is_resumed: bool,
}

impl AttemptContext {
    /// Resolves once the worker is told to stop.
    pub async fn stopped(&self) {
        let _ = self.stop.clone().wait_for(|stop| *stop).await;
    }
}

/// Runs the job until its loop stops or fails, its lease is lost, or the worker is told to stop.
pub async fn attempt(context: Arc<AttemptContext>, claimed: ClaimedJob) -> Result<AttemptOutcome> {
    let (lease, mut current) = (&claimed.lease, None);
    let interrupted = tokio::select! {
        ran = run(&context, &claimed, &mut current) => match ran {
            Ok(why) => return Ok(AttemptOutcome::Done(why)),
            Err(error) if error.is::<LeaseLost>() => return Ok(AttemptOutcome::Lost),
            Err(error) => Err(error),
        },
        () = lease.lost(context.config.poll_interval()) => return Ok(AttemptOutcome::Lost),
        () = context.stopped() => Ok(AttemptOutcome::HandedBack),
    };
    // The child is dead by now. Save the trials that its last batch finished, as they are paid for.
    if let Some(mut current) = current.filter(|it| it.is_resumed) {
        let saved = async {
            current.save().await?;
            current.record_progress().await
        };
        if let Err(error) = saved.await {
            log!("{} can't save its last trials: {}", lease.job, explain(&error));
        }
    }
    interrupted
}

/// Returns why the loop stopped. The loop is kept in `current`, so that it outlives a cancellation.
async fn run(
    context: &AttemptContext,
    claimed: &ClaimedJob,
    current: &mut Option<JobLoop>,
) -> Result<String> {
    // apalis counts the attempts whose worker stopped sending heartbeats, but does not limit them.
    ensure!(
        claimed.attempt <= MAX_ATTEMPTS,
        permanent!("the worker of the last of its {MAX_ATTEMPTS} attempts fell silent")
    );
    let (job, repo) = (claimed.lease.job, &context.config.repos[&claimed.repo]);
    let request = JobRequest::decode(&claimed.payload).map_err(PermanentError::new)?;
    let clone = WorkerClone::open(&context.folder.join(&*claimed.repo), &repo.url).await?;
    let base = clone.fetch_base(request.base.as_ref(), repo).await?;
    let current = current.insert(JobLoop::restore(claimed.lease.clone(), clone, base).await?);

    let folder = current.clone.root.join(&repo.path);
    ensure!(folder.is_dir(), permanent!("the repo has no folder {}", repo.path.display()));
    let options = JobOptions {
        package: request.package.as_deref().map(Into::into),
        suite: request.suite.as_deref().map(Into::into),
        target_dir: Some(current.clone.target.clone()),
        ..repo.job_options()
    };
    let (id, branch) = (job.loop_id(), job.branch());
    let setup = LoopSetup { id, branch, options, allowed: repo.limits, asked: request.limits };
    let mut child = LoopProcess::spawn(&context.program, &folder, &context.withheld, job, &setup)?;
    // Heartbeats continue while a build or a set-up hangs, so the lease would never end it.
    let most = humantime::format_duration(repo.step_time());
    let stalled = |_| anyhow!("the build or a batch of trials took over the `step_time` of {most}");
    loop {
        let state = timeout(repo.step_time(), child.advance()).await.map_err(stalled)??;
        if let LoopState::Stopped(why) = state {
            return Ok(why);
        }
        current.is_resumed = true;
        current.publish_with_retries(context.config.poll_interval()).await?;
    }
}

impl JobLoop {
    /// Puts the clone where the last checkpoint left it, or at `base` if there is none.
    async fn restore(lease: Lease, clone: WorkerClone, base: String) -> Result<Self> {
        let folder = History::folder(&clone.root, &lease.job.loop_id())?;
        let checkpoint = Checkpoint::restore(&lease, folder).await?;
        let earlier = History::read(&checkpoint.folder).map_err(PermanentError::new)?;
        let start = earlier.as_ref().map_or(&*base, |history| &history.start);
        // The start commit comes from the database and will be run, so it must be on an allowed base.
        ensure!(
            start.chars().all(|c| c.is_ascii_hexdigit()) && clone.is_ancestor(start, &base).await,
            permanent!("the commit that it started from, {start}, has left its base")
        );
        clone.start(start, &lease.job.branch()).await?;
        if checkpoint.commits().exists() {
            clone.unbundle(&checkpoint.commits()).await?;
        }
        let (bundled, pushed) = (start.into(), lease.pushed().await?);
        let mut repo = LocalRepo::at(&clone.root)?;
        repo.name = LocalRepo::name_of(clone.remote.expose());
        Ok(Self { lease, clone, checkpoint, repo, bundled, pushed, is_resumed: false })
    }

    /// Retries through any outage of the database, since a paused loop costs nothing.
    async fn publish_with_retries(&mut self, interval: Duration) -> Result<()> {
        let mut failures = 0;
        loop {
            match self.publish().await {
                Err(error) if error.is::<sqlx::Error>() && failures < MAX_SAVE_FAILURES => {
                    log!("{} waits for the database: {}", self.lease.job, explain(&error));
                    failures += usize::from(self.lease.db.ping().await.is_ok());
                    sleep(interval).await;
                }
                published => return published,
            }
        }
    }

    /// Saves before it pushes: a resumed loop would make again any commit that only the remote has.
    async fn publish(&mut self) -> Result<()> {
        let history = self.save().await?;
        let held = history.after(history.held).0;
        if held != history.start && self.pushed.as_deref() != Some(held) {
            self.clone.push(held, &history.branch).await?;
            log!("{} pushed {held:.10} to {}", self.lease.job, history.branch);
            self.pushed = Some(held.into());
        }
        self.record_progress().await
    }

    async fn save(&mut self) -> Result<History> {
        let history = History::read(&self.checkpoint.folder)?.context("the loop has no history")?;
        let head = history.after(usize::MAX).0;
        if head != self.bundled && head != history.start {
            self.clone.bundle(&history.start, head, &self.checkpoint.commits()).await?;
            self.bundled = head.into();
        }
        self.checkpoint.save(&self.lease).await?;
        Ok(history)
    }

    /// Updates the loop in the history, and in the list of jobs.
    async fn record_progress(&self) -> Result<()> {
        let upload = OutputFolder::Loop(self.checkpoint.folder.clone()).read(&self.repo)?;
        let key = self.lease.db.add(upload).await?.key();
        self.lease.record_loop(key, self.pushed.as_deref()).await
    }
}
