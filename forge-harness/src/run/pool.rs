//! The threads that trials run on.
//!
//! Each drives one trial at a time on the shared runtime, and deadlines are watched from outside.
//! So an agent that blocks its thread holds up nothing else: its trial is ended without it, and a
//! new thread takes its seat.

use std::{
    collections::VecDeque,
    io,
    sync::{Arc, Condvar, Mutex, PoisonError},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use forge_harness_agent::calls::lock;
use tokio::{runtime::Handle, sync::Notify};

use super::{Finished, Outcome, Stage, flight::Flight, tray::Tray};
use crate::{
    Trial,
    gate::Planned,
    score::Category,
    trial::{Stop, catch},
};

/// How often deadlines are looked at.
pub const TICK: Duration = Duration::from_millis(20);
/// How long cancelled trials get to drop what they hold, child processes for one.
const GRACE: Duration = Duration::from_millis(250);
const FIRST_RETRY: Duration = Duration::from_millis(100);
/// As much as a main thread has, which is what agents are written for.
const STACK: usize = 8 << 20;

pub(crate) struct Pool {
    shared: Arc<Shared>,
    width: usize,
    seats: Vec<(Arc<Seat>, JoinHandle<()>)>,
    cancelled: Vec<JoinHandle<()>>,
    /// What was last taken from the tray.
    batch: VecDeque<io::Result<Finished>>,
    watched: Instant,
}

struct Shared {
    stage: Stage,
    runtime: Handle,
    /// `None` once the pool is closed.
    queue: Mutex<Option<VecDeque<Planned>>>,
    queued: Condvar,
    finished: Tray<io::Result<Finished>>,
}

/// Whoever takes the flight out of the seat ends it.
#[derive(Default)]
struct Seat {
    flight: Mutex<Option<Flight>>,
    cancel: Notify,
}

impl Pool {
    pub fn new(stage: Stage, runtime: Handle, width: usize) -> Self {
        let (queue, finished) = (Mutex::new(Some(VecDeque::new())), Tray::new());
        let shared = Arc::new(Shared { stage, runtime, queue, queued: Condvar::new(), finished });
        let (batch, watched) = (VecDeque::new(), Instant::now());
        Self { shared, width, seats: Vec::new(), cancelled: Vec::new(), batch, watched }
    }

    pub fn stage(&self) -> &Stage {
        &self.shared.stage
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// Queues trials. `open` counts these and all others that have not finished.
    pub fn submit(&mut self, trials: Vec<Planned>, open: usize) -> io::Result<()> {
        let count = trials.len();
        match &mut *lock(&self.shared.queue) {
            Some(queue) if !queue.is_empty() => queue.extend(trials),
            empty => *empty = Some(trials.into()),
        }
        (0..count.min(self.seats.len())).for_each(|_| self.shared.queued.notify_one());
        while self.seats.len() < open.min(self.width) {
            self.seats.push(self.shared.new_seat()?);
        }
        Ok(())
    }

    /// Waits a while for trials to finish. They are in the journal when it returns.
    pub fn gather(&mut self, patience: Duration) -> io::Result<()> {
        self.shared.finished.take(&mut self.batch, patience);
        if self.watched.elapsed() >= TICK {
            self.end_late_trials()?;
            self.watched = Instant::now();
        }
        self.shared.stage.journal.flush()
    }

    /// The next of the trials that were gathered.
    pub fn next(&mut self) -> io::Result<Option<Finished>> {
        self.batch.pop_front().transpose()
    }

    fn end_late_trials(&mut self) -> io::Result<()> {
        for place in &mut self.seats {
            let Some(flight) = lock(&place.0.flight).take_if(|flight| flight.is_late()) else {
                continue;
            };
            flight.note_late();
            self.batch.push_back(flight.finish(&self.shared.stage));
            let (seat, thread) = std::mem::replace(place, self.shared.new_seat()?);
            seat.cancel.notify_one();
            self.cancelled.push(thread);
        }
        Ok(())
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        *lock(&self.shared.queue) = None;
        self.shared.queued.notify_all();
        self.shared.finished.close();
        for (seat, thread) in self.seats.drain(..) {
            seat.cancel.notify_one();
            if lock(&seat.flight).take().is_some() {
                self.cancelled.push(thread);
            }
        }
        let start = Instant::now();
        while !self.cancelled.iter().all(JoinHandle::is_finished) && start.elapsed() < GRACE {
            thread::sleep(Duration::from_millis(2));
        }
        // The run has stopped early if anything is left, and a resumed one does without it.
        let _ = self.shared.stage.journal.flush();
    }
}

impl Shared {
    fn new_seat(self: &Arc<Self>) -> io::Result<(Arc<Seat>, JoinHandle<()>)> {
        let (shared, seat) = (self.clone(), Arc::<Seat>::default());
        let thread = thread::Builder::new().name("trial".into()).stack_size(STACK);
        Ok((seat.clone(), thread.spawn(move || shared.work(&seat))?))
    }

    fn work(&self, seat: &Seat) {
        while let Some(flight) = self.take().and_then(|planned| self.fly(seat, planned)) {
            self.hand_in(flight.finish(&self.stage));
        }
    }

    fn take(&self) -> Option<Planned> {
        let mut queue = lock(&self.queue);
        loop {
            if let Some(planned) = queue.as_mut()?.pop_front() {
                return Some(planned);
            }
            // What has finished may call for more.
            self.finished.ring();
            *queue = Some(VecDeque::new());
            queue = self.queued.wait(queue).unwrap_or_else(PoisonError::into_inner);
        }
    }

    /// Runs a trial to its last attempt. `None` if it was ended from outside.
    fn fly(&self, seat: &Seat, planned: Planned) -> Option<Flight> {
        let mut retries = 0;
        loop {
            let player = self.stage.player(planned.id);
            let player = player.map_err(|error| self.hand_in(Err(error))).ok()?;
            let (flight, setting) = Flight::start(&self.stage, planned, retries);
            *lock(&seat.flight) = Some(flight);
            let ran = catch(|| {
                self.runtime.block_on(async {
                    tokio::select! {
                        biased;
                        () = seat.cancel.notified() => None,
                        () = Trial::run(setting, player) => Some(()),
                    }
                })
            });
            // A cancelled trial has not ended, though nothing in its log may say so.
            let ran = ran.transpose()?;
            let flight = lock(&seat.flight).take()?;
            // The trial catches all panics but those of dropping the agent.
            if let Err(panic) = ran {
                let why = panic.to_string();
                flight.log().lock().stop(Stop::Failed { category: Category::Panic, why });
            }
            // A cached call takes no time now, but counts with the time that it first took.
            if flight.is_late() {
                flight.note_late();
            }
            if !flight.deserves_retry(&self.stage) {
                return Some(flight);
            }
            flight.discard();
            thread::sleep(FIRST_RETRY * (1 << retries.min(6)));
            lock(&self.queue).as_ref()?;
            retries += 1;
        }
    }

    fn hand_in(&self, trial: io::Result<Finished>) {
        let may_stop_the_run = !matches!(&trial, Ok(it) if it.record.outcome != Outcome::Error);
        self.finished.put(trial);
        if may_stop_the_run {
            self.finished.ring();
        }
    }
}
