//! The threads that trials run on.
//!
//! Each drives one trial at a time on the shared runtime, and deadlines are watched from outside.
//! So an agent that blocks its thread holds up nothing else: its trial is ended without it, and a
//! new thread takes its seat, as long as not too many are blocked.

use std::{
    collections::VecDeque,
    io, mem,
    sync::{Arc, Condvar, Mutex, PoisonError},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use forge_harness_agent::calls::Purpose;
use forge_harness_core::{lock, secret};
use forge_harness_gate::Planned;
use forge_harness_store::journal::{Outcome, Stop};
use tokio::{runtime::Handle, sync::Notify};

use super::{
    Finished, Stage,
    deadlines::Deadlines,
    flight::{Earlier, Flight},
    temp_folders::TempRoot,
    tray::Tray,
};
use crate::{Trial, score::Category, trial::catch};

/// How often deadlines are looked at.
pub const TICK: Duration = Duration::from_millis(20);
/// How long cancelled trials get to drop what they hold, child processes for one.
const GRACE: Duration = Duration::from_millis(250);
const FIRST_RETRY: Duration = Duration::from_millis(100);
/// As much as a main thread has, which is what agents are written for.
const STACK: usize = 8 << 20;
/// A narrow pool may leave this many threads blocked, which is enough to prove that a case hangs.
const FEWEST_BLOCKED: usize = 8;

pub(crate) struct Pool {
    shared: Arc<Shared>,
    width: usize,
    /// How many seats there has been work for.
    wanted: usize,
    seats: Vec<(Arc<Seat>, JoinHandle<()>)>,
    /// The threads of trials that were ended from outside, until they end too.
    cancelled: Vec<JoinHandle<()>>,
    /// When there last was a seat.
    seated: Instant,
    /// By side.
    deadlines: [Deadlines; 2],
    /// What was last taken from the tray.
    batch: VecDeque<io::Result<Finished>>,
    watched: Instant,
}

struct Shared {
    stage: Stage,
    runtime: Handle,
    temp: Arc<TempRoot>,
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
        stage.scope(0, Purpose::Live).catch_unscoped_calls();
        let (queue, finished) = (Mutex::new(Some(VecDeque::new())), Tray::new());
        let (temp, queued, wanted, seats, cancelled, deadlines, batch) = Default::default();
        let shared = Arc::new(Shared { stage, runtime, temp, queue, queued, finished });
        let now = Instant::now();
        Self {
            shared,
            width,
            wanted,
            seats,
            cancelled,
            seated: now,
            deadlines,
            batch,
            watched: now,
        }
    }

    pub fn stage(&self) -> &Stage {
        &self.shared.stage
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// Queues trials. `open` counts these and all others that have not finished.
    pub fn submit(&mut self, trials: Vec<Planned>, open: usize) -> io::Result<()> {
        if self.wanted == 0 {
            // A set-up may have fetched keys.
            secret::reread_variables();
        }
        let count = trials.len();
        match &mut *lock(&self.shared.queue) {
            Some(queue) if !queue.is_empty() => queue.extend(trials),
            empty => *empty = Some(trials.into()),
        }
        (0..count.min(self.seats.len())).for_each(|_| self.shared.queued.notify_one());
        self.wanted = self.wanted.max(open.min(self.width));
        self.add_seats()
    }

    /// Waits a while for trials to finish. They are in the journal when it returns.
    pub fn gather(&mut self, patience: Duration) -> io::Result<()> {
        self.shared.finished.take(&mut self.batch, patience);
        if self.watched.elapsed() >= TICK {
            self.end_late_trials();
            self.add_seats()?;
            self.watched = Instant::now();
        }
        self.shared.stage.journal.flush()
    }

    /// The next of the trials that were gathered.
    pub fn next(&mut self) -> io::Result<Option<Finished>> {
        let Some(trial) = self.batch.pop_front().transpose()? else { return Ok(None) };
        let id = trial.planned.id;
        let (stage, deadlines) = (&self.shared.stage, &mut self.deadlines[id.side as usize]);
        if !matches!(trial.record.stop, Some(Stop::Failed { category: Category::Deadline, .. })) {
            deadlines.keep(id.case);
        } else if let Some(missed) = deadlines.miss(id.case, stage.cases.len()) {
            let agent = stage.label(id.side);
            let why = format!("the {agent} missed the deadline on {missed} cases in a row");
            self.batch.push_back(Err(io::Error::other(why)));
        }
        Ok(Some(trial))
    }

    fn end_late_trials(&mut self) {
        for (seat, thread) in mem::take(&mut self.seats) {
            let Some(flight) = lock(&seat.flight).take_if(|flight| flight.is_late()) else {
                self.seats.push((seat, thread));
                continue;
            };
            flight.note_late();
            seat.cancel.notify_one();
            self.batch.push_back(flight.finish(&self.shared.stage));
            self.cancelled.push(thread);
        }
    }

    /// A blocked thread may still be using its agent, so only so many are replaced.
    fn add_seats(&mut self) -> io::Result<()> {
        self.cancelled.retain(|thread| !thread.is_finished());
        let room = self.width + self.width.max(FEWEST_BLOCKED);
        while self.seats.len() < self.wanted.min(room - self.cancelled.len()) {
            self.seats.push(self.shared.new_seat()?);
        }
        if !self.seats.is_empty() || self.cancelled.is_empty() {
            self.seated = Instant::now();
        } else if self.seated.elapsed() > self.shared.stage.timeout + GRACE {
            let why = format!("{room} trials still block their threads, long after the deadline");
            return Err(io::Error::other(why));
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
        self.shared.temp.remove();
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
        let _listed = super::in_flight::list(&self.stage, planned.id);
        let mut earlier = Earlier::default();
        loop {
            let player = self.stage.player(planned.id);
            let player = player.map_err(|error| self.hand_in(Err(error))).ok()?;
            let (flight, setting) = Flight::start(&self.stage, &self.temp, planned, earlier);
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
            earlier = flight.discard();
            thread::sleep(FIRST_RETRY * (1 << (earlier.attempts - 1).min(6)));
            lock(&self.queue).as_ref()?;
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
