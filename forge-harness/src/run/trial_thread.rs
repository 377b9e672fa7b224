//! A thread of the pool: takes a trial from the queue, runs and retries it, and hands it back.

use std::{
    collections::VecDeque,
    io,
    sync::{Arc, Condvar, Mutex, PoisonError},
    thread::{self, JoinHandle},
    time::Duration,
};

use forge_harness_core::{Backoff, lock};
use forge_harness_gate::Planned;
use forge_harness_store::journal::Outcome;
use tokio::{runtime::Handle, sync::Notify};

use super::{
    attempt::{Attempt, FailedAttempts, FinishedTrial},
    batch_queue::BatchQueue,
    context::RunnerContext,
    temp_folders::TempRoot,
};
use crate::{Trial, exit_guard::InFlight, score::Category, user_code::catch};

const BACKOFF: Backoff = Backoff::doubling(Duration::from_millis(100), Duration::from_millis(6400));
/// The stack size of a main thread, which is what agents are written for.
pub const STACK_BYTES: usize = 8 << 20;

/// The pool's handle to one of its threads.
pub struct TrialThread {
    pub slot: Arc<AttemptSlot>,
    pub handle: JoinHandle<()>,
}

/// Holds a thread's current attempt. Whoever takes the attempt out, thread or pool, finishes it.
#[derive(Default)]
pub struct AttemptSlot {
    pub attempt: Mutex<Option<Attempt>>,
    pub cancel: Notify,
}

/// What the pool shares with its threads.
pub struct PoolState {
    pub run: RunnerContext,
    pub runtime: Handle,
    pub temp: Arc<TempRoot>,
    /// The trials that wait for a thread. `None` once the pool is closed.
    pub queue: Mutex<Option<VecDeque<Planned>>>,
    pub queued: Condvar,
    pub finished: BatchQueue<io::Result<FinishedTrial>>,
}

impl PoolState {
    pub fn spawn_thread(self: Arc<Self>) -> io::Result<TrialThread> {
        let slot = Arc::<AttemptSlot>::default();
        let own = slot.clone();
        let builder = thread::Builder::new().name("trial".into()).stack_size(STACK_BYTES);
        let handle = builder.spawn(move || {
            while let Some(attempt) = self.next_trial().and_then(|it| self.run_trial(&own, it)) {
                self.hand_back(attempt.finish(&self.run));
            }
        })?;
        Ok(TrialThread { slot, handle })
    }

    /// Waits for a queued trial. `None` once the pool is closed.
    fn next_trial(&self) -> Option<Planned> {
        let mut queue = lock(&self.queue);
        loop {
            if let Some(planned) = queue.as_mut()?.pop_front() {
                return Some(planned);
            }
            // The gate may plan more trials once it sees the finished ones.
            self.finished.flush();
            // Frees the buffer, which may have held the whole suite.
            *queue = Some(VecDeque::new());
            queue = self.queued.wait(queue).unwrap_or_else(PoisonError::into_inner);
        }
    }

    /// Runs a trial up to its last attempt. `None` if the pool ended it, or it could not start.
    fn run_trial(&self, slot: &AttemptSlot, planned: Planned) -> Option<Attempt> {
        let (run, case) = (&self.run, &self.run.cases[planned.id.case]);
        let _in_flight = InFlight::new(run.label(planned.id.side), case.id.clone());
        let mut earlier = FailedAttempts::default();
        loop {
            let responder = run.responder(planned.id);
            let responder = responder.map_err(|error| self.hand_back(Err(error))).ok()?;
            let (attempt, context) = Attempt::start(run, &self.temp, planned, earlier);
            *lock(&slot.attempt) = Some(attempt);
            let task = |trial| case.call_task(trial);
            let ran = catch(|| {
                self.runtime.block_on(async {
                    tokio::select! {
                        biased;
                        () = slot.cancel.notified() => None,
                        () = Trial::run(context, responder, task, case.task.assertions) => Some(()),
                    }
                })
            });
            // A cancelled trial is incomplete, even if nothing in its log says so.
            let ran = ran.transpose()?;
            let attempt = lock(&slot.attempt).take()?;
            // The trial catches every panic except one from dropping the agent.
            if let Err(panic) = ran {
                attempt.fail(Category::Panic, panic.to_string());
            }
            // A cached call returns at once, but counts with its original latency.
            if attempt.is_late() {
                attempt.blame_deadline();
            }
            if !attempt.deserves_retry(run) {
                return Some(attempt);
            }
            earlier = attempt.discard();
            thread::sleep(BACKOFF.wait(earlier.count - 1));
            // The pool may have closed in the meantime.
            lock(&self.queue).as_ref()?;
        }
    }

    fn hand_back(&self, trial: io::Result<FinishedTrial>) {
        let may_stop_the_run = !matches!(&trial, Ok(it) if it.record.outcome != Outcome::Error);
        self.finished.push(trial);
        if may_stop_the_run {
            self.finished.flush();
        }
    }
}
