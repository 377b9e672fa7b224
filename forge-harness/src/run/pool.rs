//! The pool of threads that trials run on.
//!
//! Each thread drives one trial at a time on the shared runtime, and the pool watches the deadlines
//! from outside. So an agent that blocks its thread holds up no other trial: the pool finishes the
//! late trial itself and starts a new thread, as long as not too many are blocked.

use std::{
    collections::{HashSet, VecDeque},
    io, mem,
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use forge_harness_agent::__private::CallPurpose;
use forge_harness_core::{lock, secret};
use forge_harness_gate::Planned;
use forge_harness_store::journal::Stop;
use tokio::runtime::Handle;

use super::{
    attempt::FinishedTrial,
    batch_queue::BatchQueue,
    context::RunnerContext,
    trial_thread::{PoolState, TrialThread},
};
use crate::score::Category;

/// How often deadlines are checked.
pub const TICK: Duration = Duration::from_millis(20);
/// How long cancelled trials get to drop what they hold, such as child processes.
pub const GRACE: Duration = Duration::from_millis(250);
/// Even a narrow pool replaces this many blocked threads, which can prove that a case hangs.
const MIN_SPARE_THREADS: usize = 8;

pub struct TrialPool {
    state: Arc<PoolState>,
    /// The most trials that run at once.
    width: usize,
    /// How many threads there has been work for, up to `width`.
    wanted: usize,
    threads: Vec<TrialThread>,
    /// The threads that are still inside a cancelled trial.
    cancelled: Vec<JoinHandle<()>>,
    /// When the pool last had a thread that was not blocked.
    last_usable: Instant,
    last_tick: Instant,
    /// By side.
    hangs: [HangDetector; 2],
    /// The finished trials that [`Self::next`] has yet to return.
    batch: VecDeque<io::Result<FinishedTrial>>,
}

impl TrialPool {
    pub fn new(run: RunnerContext, runtime: Handle, width: usize) -> Self {
        run.scope(0, CallPurpose::Live).catch_unscoped_calls();
        let (queue, finished) = (Mutex::new(Some(VecDeque::new())), BatchQueue::new());
        let (temp, queued, wanted, threads, cancelled, hangs, batch) = Default::default();
        let state = Arc::new(PoolState { run, runtime, temp, queue, queued, finished });
        let [last_usable, last_tick] = [Instant::now(); 2];
        Self { state, width, wanted, threads, cancelled, last_usable, last_tick, hangs, batch }
    }

    pub fn context(&self) -> &RunnerContext {
        &self.state.run
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// Queues trials. `unfinished` counts these and all others that are queued or running.
    pub fn submit(&mut self, trials: Vec<Planned>, unfinished: usize) -> io::Result<()> {
        if self.wanted == 0 {
            // A `#[setup]` function may have put API keys into the environment.
            secret::reread_variables();
        }
        let count = trials.len();
        match &mut *lock(&self.state.queue) {
            Some(queue) if !queue.is_empty() => queue.extend(trials),
            empty => *empty = Some(trials.into()),
        }
        (0..count.min(self.threads.len())).for_each(|_| self.state.queued.notify_one());
        self.wanted = self.wanted.max(unfinished.min(self.width));
        self.spawn_threads()
    }

    /// Waits up to `timeout` for a batch of finished trials, and flushes them to the journal.
    pub fn wait(&mut self, timeout: Duration) -> io::Result<()> {
        self.state.finished.take(&mut self.batch, timeout);
        if self.last_tick.elapsed() >= TICK {
            self.end_late_trials();
            self.spawn_threads()?;
            self.last_tick = Instant::now();
        }
        self.state.run.journal.flush()
    }

    /// The next trial of the batch. Fails once an agent is found to hang.
    pub fn next(&mut self) -> io::Result<Option<FinishedTrial>> {
        let Some(trial) = self.batch.pop_front().transpose()? else { return Ok(None) };
        let id = trial.planned.id;
        let (run, hangs) = (&self.state.run, &mut self.hangs[id.side as usize]);
        if !matches!(trial.record.stop, Some(Stop::Failed { category: Category::Deadline, .. })) {
            hangs.met_deadline(id.case);
        } else if let Some(missed) = hangs.missed_deadline(id.case, run.cases.len()) {
            let agent = run.label(id.side);
            let why = format!("the {agent} missed the deadline on {missed} cases in a row");
            match run.base_on(id.side) {
                Some(base) => base.fail(&why),
                None => self.batch.push_back(Err(io::Error::other(why))),
            }
        }
        Ok(Some(trial))
    }

    fn end_late_trials(&mut self) {
        for thread in mem::take(&mut self.threads) {
            let Some(attempt) = lock(&thread.slot.attempt).take_if(|it| it.is_late()) else {
                self.threads.push(thread);
                continue;
            };
            attempt.blame_deadline();
            thread.slot.cancel.notify_one();
            self.batch.push_back(attempt.finish(&self.state.run));
            self.cancelled.push(thread.handle);
        }
    }

    /// A blocked thread may still be using its agent, so only a limited number are replaced.
    fn spawn_threads(&mut self) -> io::Result<()> {
        self.cancelled.retain(|thread| !thread.is_finished());
        let limit = self.width + self.width.max(MIN_SPARE_THREADS);
        while self.threads.len() < self.wanted.min(limit - self.cancelled.len()) {
            self.threads.push(self.state.clone().spawn_thread()?);
        }
        if !self.threads.is_empty() || self.cancelled.is_empty() {
            self.last_usable = Instant::now();
        } else if self.last_usable.elapsed() > self.state.run.timeout + GRACE {
            let why = format!("{limit} trials still block their threads, long after the deadline");
            return Err(io::Error::other(why));
        }
        Ok(())
    }
}

impl Drop for TrialPool {
    fn drop(&mut self) {
        *lock(&self.state.queue) = None;
        self.state.queued.notify_all();
        self.state.finished.close();
        for TrialThread { slot, handle } in self.threads.drain(..) {
            slot.cancel.notify_one();
            if lock(&slot.attempt).take().is_some() {
                self.cancelled.push(handle);
            }
        }
        let start = Instant::now();
        while !self.cancelled.iter().all(JoinHandle::is_finished) && start.elapsed() < GRACE {
            thread::sleep(Duration::from_millis(2));
        }
        self.state.temp.remove();
        // Lines are left unflushed only if the run stopped early, and resuming can redo them.
        let _ = self.state.run.journal.flush();
    }
}

/// An agent hangs once it is late on over half the suite in a row, clamped to these bounds.
const IN_A_ROW: (usize, usize) = (8, 32);

/// Tells an agent that always hangs from one that is only too slow on some cases.
#[derive(Default)]
struct HangDetector {
    /// The cases on which it has missed the deadline since it last met one.
    missed: HashSet<usize>,
    /// The cases on which its latest trial met the deadline.
    met: HashSet<usize>,
}

impl HangDetector {
    fn met_deadline(&mut self, case: usize) {
        self.missed.clear();
        self.met.insert(case);
    }

    /// Returns the number of misses in a row, once they show that the agent hangs. They have to
    /// outnumber the cases that it answers, since slow trials finish last and so come in a row.
    fn missed_deadline(&mut self, case: usize, cases: usize) -> Option<usize> {
        self.met.remove(&case);
        self.missed.insert(case);
        let enough = (cases / 2 + 1).clamp(IN_A_ROW.0, IN_A_ROW.1).max(self.met.len() + 1);
        Some(self.missed.len()).filter(|&missed| missed >= enough)
    }
}
