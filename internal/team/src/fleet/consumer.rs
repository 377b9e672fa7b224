//! Takes jobs from the queues of a worker's repos in turn, and records how each attempt ended.
//!
//! apalis's own worker can't do this. Each of its backends serves one queue, so a worker with
//! several repos would take a job from each and keep them from idle machines. It also stops at the
//! first database error, which a fleet has to outlast.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use apalis_core::{
    backend::TaskResult,
    task::{status::Status, task_id::TaskId},
};
use ulid::Ulid;

use super::{
    jobs,
    lease::Lease,
    log::{explain, log},
    queue::{JobQueue, MAX_ATTEMPTS, Subscription},
    request::{JobId, PlainName},
};

/// The longest that a worker avoids a repo whose jobs keep failing, in leases.
const MAX_PAUSE_LEASES: u32 = 10;

/// A job that a worker holds.
#[derive(Clone)]
pub struct ClaimedJob {
    pub lease: Lease,
    pub repo: PlainName,
    /// The number of this attempt, from 1.
    pub attempt: usize,
    /// Decoded only by the attempt, so that a malformed payload fails the job and not the worker.
    pub payload: Vec<u8>,
}

pub enum AttemptOutcome {
    /// The loop stopped, for this reason.
    Done(String),
    /// The worker is stopping.
    HandedBack,
    /// The job was cancelled, or given to another worker.
    Lost,
    /// The attempt failed, and the job gets another.
    Retry(String),
    /// The job failed, and gets no further attempt.
    Failed(String),
}

pub struct QueueConsumer {
    queue: JobQueue,
    worker: PlainName,
    repos: Vec<PlainName>,
    lease: Duration,
    /// Empty until the worker has registered. The queue that it last took from comes last.
    registered: Vec<RepoQueue>,
}

struct RepoQueue {
    repo: PlainName,
    subscription: Subscription,
    /// How many attempts have failed in a row, and when the last did.
    failures: Option<(u32, Instant)>,
}

impl QueueConsumer {
    pub fn new(queue: JobQueue, worker: PlainName, repos: Vec<PlainName>, lease: Duration) -> Self {
        Self { queue, worker, repos, lease, registered: Vec::new() }
    }

    /// The next job. `None` if there is none, or if the database fails.
    pub async fn take(&mut self) -> Option<ClaimedJob> {
        self.try_take().await.inspect_err(|error| self.start_over(error)).ok()?
    }

    /// Records how the attempt at the job that was last taken ended.
    pub async fn acknowledge(&mut self, job: &ClaimedJob, outcome: AttemptOutcome) {
        if let Err(error) = self.try_acknowledge(job, outcome).await {
            self.start_over(&error);
        }
    }

    pub async fn heartbeat(&self) {
        for RepoQueue { subscription, .. } in &self.registered {
            if let Err(error) = self.queue.keep_alive(subscription).await {
                return log!("a heartbeat failed: {}", explain(&error));
            }
        }
    }

    /// Whether the worker's repos are known to have no queued or running job.
    pub async fn is_idle(&self) -> bool {
        for repo in &self.repos {
            if jobs::any_open(&self.queue.db, repo).await.unwrap_or(true) {
                return false;
            }
        }
        true
    }

    async fn try_take(&mut self) -> Result<Option<ClaimedJob>> {
        if self.registered.is_empty() {
            let id = format!("{}+{:06x}", self.worker, Ulid::generate().random() & 0xff_ffff);
            for repo in self.repos.iter().cloned() {
                let subscription = Subscription::new(&id, &repo);
                self.queue.register(&subscription).await?;
                self.registered.push(RepoQueue { repo, subscription, failures: None });
            }
        }
        for _ in 0..self.registered.len() {
            self.registered.rotate_left(1);
            let Some(RepoQueue { repo, subscription, failures }) = self.registered.last() else {
                break;
            };
            self.queue.keep_alive(subscription).await?;
            // This machine may be at fault, and must not use up the attempts of every job.
            let pause = |failed: u32| self.lease * failed.min(MAX_PAUSE_LEASES);
            if failures.is_some_and(|(failed, last)| last.elapsed() < pause(failed)) {
                continue;
            }
            let Some(task) = self.queue.take(subscription, self.lease).await? else { continue };
            let job = JobId(task.task_id().and_then(TaskId::as_ulid).context("a job has no id")?);
            let lease = Lease { db: self.queue.db.clone(), job, holder: subscription.id().into() };
            let (repo, attempt) = (repo.clone(), task.attempt() + 1);
            return Ok(Some(ClaimedJob { lease, repo, attempt, payload: task.args }));
        }
        Ok(None)
    }

    async fn try_acknowledge(&mut self, job: &ClaimedJob, outcome: AttemptOutcome) -> Result<()> {
        let RepoQueue { failures, .. } = self.registered.last_mut().context("no job was taken")?;
        // Releasing a job costs it no attempt. It is marked `Failed` and not `Pending` because, on
        // SQLite, apalis never hands out a pending job that has had a worker.
        let release = |why: &str| {
            (Status::Failed, (job.attempt - 1).min(MAX_ATTEMPTS - 1), Err(why.to_owned()))
        };
        let (status, attempt, result) = match outcome {
            AttemptOutcome::Done(why) => {
                *failures = None;
                (Status::Done, job.attempt, Ok(why.into()))
            }
            AttemptOutcome::HandedBack => release("its worker was stopped"),
            AttemptOutcome::Lost => release("its worker lost it"),
            AttemptOutcome::Retry(why) => {
                *failures = Some((failures.map_or(0, |(failed, _)| failed) + 1, Instant::now()));
                job.lease.postpone(self.lease * job.attempt as u32).await?;
                (Status::Failed, job.attempt, Err(why))
            }
            AttemptOutcome::Failed(why) => (Status::Killed, job.attempt, Err(why)),
        };
        let result = TaskResult { task_id: TaskId::Ulid(job.lease.job.0), attempt, status, result };
        self.queue.acknowledge(&job.lease.holder, &result).await?;
        jobs::prune_checkpoints(&self.queue.db).await
    }

    /// After an error it is unknown what the database did. So the worker registers under a new id,
    /// and any job that the old id holds is handed out again when its lease ends.
    fn start_over(&mut self, error: &anyhow::Error) {
        log!("the queue failed, and will be tried again: {}", explain(error));
        self.registered.clear();
    }
}
