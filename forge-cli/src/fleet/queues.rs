//! The queues of a worker's repos, as one backend for apalis's worker.
//!
//! apalis's own backends serve one queue each, so a worker with several would take a job of each
//! and keep the others from an idle machine.

use std::{
    convert::Infallible,
    sync::Arc,
    task::{Context, Poll},
    time::Instant,
};

use anyhow::{Context as _, Result};
use apalis::prelude::{Backend, Status, Task, TaskResult, WorkerContext};
use apalis_core::backend::{
    BackendConfig,
    finalize::Ephemeral,
    persistence::{Persisted, Persistence, State, TaskEvent, TaskPersistLayer},
};
use apalis_sqlite::JsonCodec;
use serde_json::Value;
use tokio::{sync::Mutex, time::timeout};
use ulid::Ulid;

use super::{
    JobId, Name, Until, Worker,
    lease::Lease,
    log::{explain, log},
    storage::{ATTEMPTS, Member},
};

/// The longest that a worker leaves a repo alone, in leases.
const LONGEST_REST: u32 = 10;

/// A job that a worker holds.
pub struct Taken {
    pub lease: Lease,
    pub repo: Name,
    /// From 1.
    pub attempt: usize,
    /// Read only by the attempt, so that a malformed one fails the job and not the worker.
    pub payload: Vec<u8>,
}

pub struct Queues(Persisted<Shared>);

#[derive(Clone)]
struct Shared {
    worker: Arc<Worker>,
    state: Arc<Mutex<Standing>>,
}

#[derive(Default)]
struct Standing {
    /// Empty until it has registered. The queue that it last took from comes last.
    queues: Vec<Queue>,
    lease: Option<Lease>,
}

struct Queue {
    repo: Name,
    member: Member,
    /// The attempts that failed in a row, and when the last did.
    failures: Option<(u32, Instant)>,
}

impl Standing {
    async fn take(&mut self, worker: &Worker) -> Result<Option<Task<Taken>>> {
        let (storage, lease) = (&worker.storage, worker.config.lease());
        if self.queues.is_empty() {
            let id = format!("{}+{:06x}", worker.name, Ulid::generate().random() & 0xff_ffff);
            for repo in worker.config.repos.keys().cloned() {
                let member = Member::new(&id, &repo);
                storage.register(&member).await?;
                self.queues.push(Queue { repo, member, failures: None });
            }
        }
        for _ in 0..self.queues.len() {
            self.queues.rotate_left(1);
            let Some(Queue { repo, member, failures }) = self.queues.last() else { break };
            // The fault may be this machine's, which must not use up every job's attempts.
            if failures.is_some_and(|(n, last)| last.elapsed() < lease * n.min(LONGEST_REST)) {
                continue;
            }
            let Some(task) = storage.take(member, lease).await? else { continue };
            let id = task.task_id().and_then(|id| id.as_ulid()).context("a job has no id")?;
            let (store, holder) = (storage.store.clone(), member.id().into());
            let lease = Lease { store, job: JobId(id), holder };
            let (repo, attempt) = (repo.clone(), task.attempt() + 1);
            self.lease = Some(lease.clone());
            return Ok(Some(task.map_args(|payload| Taken { lease, repo, attempt, payload })));
        }
        Ok(None)
    }

    async fn acknowledge(&mut self, worker: &Worker, mut ended: TaskResult<Value>) -> Result<()> {
        let (Some(lease), Some(queue)) = (self.lease.take(), self.queues.last_mut()) else {
            return Ok(());
        };
        match ended.status {
            // Handing a job back costs it no attempt. On SQLite, a pending one that had a worker
            // is never taken again, and a failed one with attempts left is.
            Status::Pending => {
                ended.status = Status::Failed;
                ended.attempt = (ended.attempt - 1).min(ATTEMPTS - 1);
            }
            Status::Failed => {
                let before = queue.failures.map_or(0, |(count, _)| count);
                queue.failures = Some((before + 1, Instant::now()));
                lease.postpone(worker.config.lease() * ended.attempt as u32).await?;
            }
            Status::Done => queue.failures = None,
            _ => {}
        }
        if let Err(reason) = &mut ended.result {
            let kinds = ["AbortError: ", "DeferredError: "];
            *reason = kinds.iter().find_map(|it| reason.strip_prefix(it)).unwrap_or(reason).into();
        }
        worker.storage.acknowledge(&lease.holder, &ended).await?;
        worker.storage.store.prune_checkpoints().await
    }

    /// It is unknown what the database did before it failed. Under a new id, any job that the old
    /// one holds is left to its lease.
    fn start_over(&mut self, error: &anyhow::Error) {
        log(format_args!("the queue failed, and will be tried again: {}", explain(error)));
        *self = Self::default();
    }
}

/// apalis ends a worker at its backend's first error, so this waits them out.
impl Persistence for Shared {
    type Compact = Taken;
    type Response = Value;
    type Error = Infallible;

    async fn register(&mut self, _: &WorkerContext) -> Result<(), Infallible> {
        Ok(())
    }

    async fn heartbeat(&mut self, _: &WorkerContext) -> Result<(), Infallible> {
        for queue in &self.state.lock().await.queues {
            if let Err(error) = self.worker.storage.keep_alive(&queue.member).await {
                log(format_args!("a heartbeat failed: {}", explain(&error)));
                break;
            }
        }
        Ok(())
    }

    /// apalis asks only while no job runs, which makes this the place to stop.
    async fn fetch_next(
        &mut self,
        context: &WorkerContext,
    ) -> Result<Vec<Task<Taken>>, Infallible> {
        let (worker, mut state) = (&self.worker, self.state.lock().await);
        if !worker.is_stopping() {
            match state.take(worker).await {
                Ok(Some(task)) => return Ok(vec![task]),
                Ok(None) => {}
                Err(error) => state.start_over(&error),
            }
            let is_over = worker.until == Until::Idle && worker.is_idle().await;
            if !is_over && timeout(worker.config.beat(), worker.stopping()).await.is_err() {
                return Ok(Vec::new());
            }
        }
        // It fails only for a worker that has not started.
        let _ = context.stop();
        Ok(Vec::new())
    }

    async fn handle_events(
        &mut self,
        events: Vec<TaskEvent<Value>>,
        _: &WorkerContext,
    ) -> Result<(), Infallible> {
        let mut state = self.state.lock().await;
        for event in events {
            if let TaskEvent::Complete(ended) = event
                && let Err(error) = state.acknowledge(&self.worker, ended).await
            {
                state.start_over(&error);
            }
        }
        Ok(())
    }

    async fn reenqueue_abandoned(
        &mut self,
        _: Vec<Task<Taken>>,
        _: &WorkerContext,
    ) -> Result<u64, Infallible> {
        unreachable!("a job is fetched only when it can start")
    }

    async fn push_tasks(&mut self, _: Vec<Task<Taken>>) -> Result<(), Infallible> {
        unreachable!("`Queues` is no sink")
    }
}

impl Queues {
    pub fn new(worker: Arc<Worker>) -> Self {
        Self(Persisted::new(Shared { worker, state: Arc::default() }))
    }
}

type Polled<T> = Poll<Result<T, Infallible>>;

impl Backend for Queues {
    type Task = Task<Taken>;
    type Error = Infallible;

    fn poll_ready(&mut self, cx: &mut Context<'_>, context: &WorkerContext) -> Polled<()> {
        self.0.poll_ready(cx, context, self.0.worker.config.beat())
    }

    fn poll_next(
        &mut self,
        cx: &mut Context<'_>,
        context: &WorkerContext,
    ) -> Poll<Option<Result<Self::Task, Infallible>>> {
        let polled = self.0.poll_next(cx, context);
        // A fetch that found nothing has had its pause.
        if polled.is_pending() && matches!(self.0.state(), State::Ready) {
            cx.waker().wake_by_ref();
        }
        polled
    }

    fn poll_close(&mut self, cx: &mut Context<'_>, context: &WorkerContext) -> Polled<()> {
        self.0.poll_close(cx, context)
    }
}

impl BackendConfig for Queues {
    type Args = Taken;
    type Id = Ulid;
    /// Which to apalis means that there is nothing to decode.
    type Kind = Ephemeral;
    type Config = ();
    type Layer = TaskPersistLayer<JsonCodec<Value>, Value>;

    fn config(&self) -> &() {
        &()
    }

    fn middleware(&mut self, _: &mut WorkerContext) -> Self::Layer {
        self.0.layer(JsonCodec::default(), 1).persist_results(true)
    }
}
