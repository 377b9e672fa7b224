//! One worker's turn at one job.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use tokio::time::{sleep, timeout};

use super::{
    Request,
    checkout::Checkout,
    checkpoint::Checkpoint,
    child::{Child, Reached},
    lease::{Lease, Lost},
    log::{explain, log},
    queues::Taken,
    storage::ATTEMPTS,
    worker::Worker,
};
use crate::{
    improve::{Assignment, History, Lasting},
    store::{self, Folder},
};

/// How often a database that answers may refuse a checkpoint.
const REFUSALS: usize = 12;

/// How an attempt ended.
pub enum Ending {
    /// With why the loop stopped.
    Done(String),
    /// The worker is stopping.
    HandedBack,
    /// The job was cancelled, or given to another worker.
    Lost,
    Failed(anyhow::Error),
}

/// A loop in a worker's clone, and how much of it the others have.
struct Loop {
    lease: Lease,
    checkout: Checkout,
    checkpoint: Checkpoint,
    /// What the history knows the repo as.
    repo: store::Repo,
    /// The last commit in the checkpoint.
    bundled: String,
    /// The commit that this job last put on the remote.
    pushed: Option<String>,
    /// Whether the child has checked and taken over what was restored.
    is_resumed: bool,
}

pub async fn attempt(worker: &Worker, taken: &Taken) -> Ending {
    let (lease, mut current) = (&taken.lease, None);
    let ending = tokio::select! {
        ran = run(worker, taken, &mut current) => match ran {
            Ok(why) => return Ending::Done(why),
            Err(error) if error.is::<Lost>() => return Ending::Lost,
            Err(error) => Ending::Failed(error),
        },
        () = lease.lost(worker.config.beat()) => return Ending::Lost,
        () = worker.stopping() => Ending::HandedBack,
    };
    // The child is dead by now. What its last batch had finished is paid for.
    if let Some(mut left) = current.filter(|it| it.is_resumed) {
        let kept = async {
            left.save().await?;
            left.report().await
        };
        if let Err(error) = kept.await {
            log(format_args!("{} can't save its last trials: {}", lease.job, explain(&error)));
        }
    }
    ending
}

async fn run(worker: &Worker, taken: &Taken, current: &mut Option<Loop>) -> Result<String> {
    // apalis counts an attempt whose worker fell silent, but sets no end to those.
    ensure!(
        taken.attempt <= ATTEMPTS,
        Lasting::from(format!("the worker of the last of its {ATTEMPTS} attempts fell silent"))
    );
    let (job, repo) = (taken.lease.job, &worker.config.repos[&taken.repo]);
    let request = Request::decode(&taken.payload).map_err(Lasting)?;
    let checkout = Checkout::open(&worker.folder.join(&*taken.repo), &repo.url).await?;
    let base = checkout.fetch_base(request.base.as_ref(), repo).await?;
    let current = current.insert(Loop::restore(taken.lease.clone(), checkout, base).await?);

    let folder = current.checkout.root.join(&repo.path);
    let missing = format!("the repo has no folder {}", repo.path.display());
    ensure!(folder.is_dir(), Lasting::from(missing));
    let mut options = repo.options(&request);
    options.target_dir = Some(current.checkout.target.clone());
    let (id, branch) = (job.loop_id(), job.branch());
    let assignment =
        Assignment { id, branch, options, allowed: repo.limits, asked: request.limits };
    let mut child = Child::spawn(&worker.program, &folder, &worker.withheld, job, &assignment)?;
    // The heartbeats go on while a build or a set-up hangs, so no lease would end it.
    let most = humantime::format_duration(repo.step_time());
    let stalled = |_| anyhow!("the build or a batch of trials took over the `step_time` of {most}");
    loop {
        let reached = timeout(repo.step_time(), child.advance()).await.map_err(stalled)?;
        if let Reached::End(why) = reached? {
            return Ok(why);
        }
        current.is_resumed = true;
        current.publish_patiently(worker.config.beat()).await?;
    }
}

impl Loop {
    /// Puts the clone where the last checkpoint left it, or at `base` if there is none.
    async fn restore(lease: Lease, checkout: Checkout, base: String) -> Result<Self> {
        let folder = History::folder(&checkout.root, &lease.job.loop_id())?;
        let checkpoint = Checkpoint::restore(&lease, folder).await?;
        let earlier = History::read(&checkpoint.folder).map_err(Lasting)?;
        let start = earlier.as_ref().map_or(&*base, |history| &history.start);
        // It is code that will run, so it too must be on a branch that the worker allows.
        ensure!(
            start.chars().all(|c| c.is_ascii_hexdigit())
                && checkout.is_ancestor(start, &base).await,
            Lasting::from(format!("the commit that it started from, {start}, has left its base"))
        );
        checkout.start(start, &lease.job.branch()).await?;
        if checkpoint.commits().exists() {
            checkout.unbundle(&checkpoint.commits()).await?;
        }
        let (bundled, pushed) = (start.into(), lease.pushed().await?);
        let mut repo = store::Repo::at(&checkout.root)?;
        repo.name = store::Repo::name_of(checkout.remote.expose());
        Ok(Self { lease, checkout, checkpoint, repo, bundled, pushed, is_resumed: false })
    }

    /// A loop that waits costs nothing, so it waits out any outage of the database.
    async fn publish_patiently(&mut self, beat: Duration) -> Result<()> {
        let mut refusals = 0;
        loop {
            match self.publish().await {
                Err(error) if error.is::<sqlx::Error>() && refusals < REFUSALS => {
                    let (job, error) = (self.lease.job, explain(&error));
                    log(format_args!("{job} waits for the database: {error}"));
                    refusals += usize::from(self.lease.store.ping().await.is_ok());
                    sleep(beat).await;
                }
                published => return published,
            }
        }
    }

    /// The database comes first: a commit that only the remote had would be made a second time.
    async fn publish(&mut self) -> Result<()> {
        let history = self.save().await?;
        let held = history.after(history.held).0;
        if held != history.start && self.pushed.as_deref() != Some(held) {
            self.checkout.push(held, &history.branch).await?;
            log(format_args!("{} pushed {held:.10} to {}", self.lease.job, history.branch));
            self.pushed = Some(held.into());
        }
        self.report().await
    }

    async fn save(&mut self) -> Result<History> {
        let history = History::read(&self.checkpoint.folder)?.context("the loop has no history")?;
        let head = history.after(usize::MAX).0;
        if head != self.bundled && head != history.start {
            self.checkout.bundle(&history.start, head, &self.checkpoint.commits()).await?;
            self.bundled = head.into();
        }
        self.checkpoint.save(&self.lease).await?;
        Ok(history)
    }

    /// Shows how far it is, in the shared history and the list of jobs.
    async fn report(&self) -> Result<()> {
        let parcel = Folder::Loop(self.checkpoint.folder.clone()).parcel(&self.repo)?;
        let key = self.lease.store.add(parcel).await?.key();
        self.lease.note(key, self.pushed.as_deref()).await
    }
}
