//! Feeds the gate's plans to the pool and the results back, until the gate is finished or the run
//! has to stop.

use std::{io, time::Duration};

use console::Term;
use forge_harness_agent::{ProviderError, calls::Run};
use forge_harness_core::Digest;
use forge_harness_gate::{Gate, Planned, Purpose, Side};
use forge_harness_store::journal::Outcome;
use tokio::{runtime::Runtime, sync::watch};

use super::{
    Finished, Stage,
    estimate::Estimate,
    pool::{Pool, TICK},
    progress::Progress,
};
use crate::{
    suite::registry::{self, SetupFn},
    trial::{Fault, catch_async},
};

/// An agent whose trials end in an error this many times running is not worth asking further.
const ERRORS_RUNNING: usize = 32;

/// Why a run stopped before the gate was finished.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Halt {
    #[error("the run was interrupted")]
    Interrupted,
    #[error("the set-up `{0}` failed: {1}")]
    Setup(&'static str, Fault),
    #[error("stopped early, as trial after trial of the {0} ended in an error")]
    Errors(Side),
    #[error("the run was stopped: {0}")]
    Calls(#[from] ProviderError),
    #[error("stopped early, with about {0} more model calls to make: {1}")]
    TooDear(u64, ProviderError),
    /// The agent is not the one that the resumed run had.
    #[error("{0}")]
    Changed(String),
    #[error("the run could not go on: {0}")]
    Io(#[from] io::Error),
}

pub(crate) struct Runner {
    pool: Pool,
    /// After the pool, whose trials have to give their workers back first.
    _ending: Ending,
    runtime: Background,
    interrupted: watch::Receiver<bool>,
    progress: Progress,
    errors_running: [usize; 2],
    most_errors: usize,
    /// While the trials of the verdict and the snapshot are run.
    estimate: Option<Estimate>,
    cost_is_announced: bool,
    /// The seed of the order in which cases are run, unless it is the suite's.
    shuffle: Option<u64>,
    doing: Purpose,
    planned: usize,
    done: usize,
}

/// Ends the run's workers when it is dropped.
struct Ending(Run);

impl Drop for Ending {
    fn drop(&mut self) {
        self.0.end();
    }
}

/// A runtime that does not wait for an agent's stuck tasks when it is dropped.
struct Background(Option<Runtime>, tokio::runtime::Handle);

impl Drop for Background {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

impl Runner {
    pub fn new(
        stage: Stage,
        concurrency: usize,
        allowed_errors: usize,
        terminal: Term,
    ) -> io::Result<Self> {
        let runtime = Runtime::new()?;
        let handle = runtime.handle().clone();
        Ok(Self {
            _ending: Ending(stage.calls.clone()),
            pool: Pool::new(stage, handle.clone(), concurrency),
            interrupted: watch_signals(&runtime)?,
            runtime: Background(Some(runtime), handle),
            progress: Progress::new(terminal),
            errors_running: [0; 2],
            most_errors: ERRORS_RUNNING.saturating_add(allowed_errors),
            estimate: None,
            cost_is_announced: false,
            shuffle: None,
            doing: Purpose::Screen,
            planned: 0,
            done: 0,
        })
    }

    pub fn stage(&self) -> &Stage {
        self.pool.stage()
    }

    pub fn calls(&self) -> &Run {
        &self.stage().calls
    }

    /// Prints a line that stays.
    pub fn say(&self, line: impl std::fmt::Display) {
        self.progress.say(line);
    }

    /// Runs the cases in an order that depends on `seed`.
    pub fn shuffle(&mut self, seed: u64) {
        self.say(format_args!("shuffled with --shuffle-seed {seed}"));
        self.shuffle = Some(seed);
    }

    /// How many trials run at once.
    #[cfg(feature = "http")]
    pub fn width(&self) -> usize {
        self.pool.width()
    }

    /// Runs work that is no trial, unless the run is interrupted.
    pub fn wait_for<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Halt> {
        self.runtime.1.block_on(async {
            tokio::select! {
                done = work => Ok(done),
                _ = self.interrupted.changed() => Err(Halt::Interrupted),
            }
        })
    }

    /// Goes on with other agents. Trials that have not finished are dropped.
    pub fn restage(&mut self, stage: impl FnOnce(&Stage) -> Stage) {
        self.pool = Pool::new(stage(self.pool.stage()), self.runtime.1.clone(), self.pool.width());
        (self.planned, self.errors_running, self.estimate) = (self.done, [0; 2], None);
    }

    /// Says how many trials the run will probably take, and from now on stops it if they can't fit.
    pub fn announce(&mut self, estimate: Estimate) {
        self.calls().expect(self.stage().cases.len() as u64);
        self.progress.say(self.estimate.insert(estimate));
    }

    /// Whether the budget would last should the candidate not be steady.
    pub fn affords_a_noisy_agent(&self) -> bool {
        self.estimate.as_ref().is_none_or(|it| self.affords(it, it.left_if_noisy()).is_ok())
    }

    /// Runs every `#[setup]` function, outside all deadlines.
    pub fn set_up(&mut self) -> Result<(), Halt> {
        for setup in registry::all(|setup: &SetupFn| setup.source) {
            let done = self.wait_for(async { catch_async((setup.run)()).await })?;
            done.map_err(|fault| Halt::Setup(setup.name, fault))?;
        }
        Ok(())
    }

    /// Runs what the gate plans until it is finished, and shows each trial to `note`.
    pub fn drive(&mut self, gate: &mut Gate, mut note: impl FnMut(&Finished)) -> Result<(), Halt> {
        while !gate.is_finished() {
            self.submit(gate.plan())?;
            self.collect(|trial| {
                note(&trial);
                gate.observe(trial.planned.id, trial.measurement);
            })?;
        }
        self.calls().fatal().map_or(Ok(()), |cause| Err(cause.clone().into()))
    }

    /// Runs just these trials.
    pub fn run(&mut self, plan: Vec<Planned>, mut note: impl FnMut(Finished)) -> Result<(), Halt> {
        self.submit(plan)?;
        while self.done < self.planned {
            self.collect(&mut note)?;
        }
        Ok(())
    }

    fn submit(&mut self, mut plan: Vec<Planned>) -> io::Result<()> {
        if plan.is_empty() {
            return Ok(());
        }
        if let Some(seed) = self.shuffle.map(|seed| Digest::of(seed.to_le_bytes())) {
            plan.sort_by_cached_key(|trial| seed.and(trial.id.case.to_le_bytes()));
        }
        if self.planned == 0 && self.estimate.is_none() {
            let of_candidate = plan.iter().filter(|trial| trial.id.side == Side::Candidate);
            self.calls().expect(of_candidate.count() as u64);
        }
        self.planned += plan.len();
        self.pool.submit(plan, self.planned - self.done)
    }

    pub fn check_interrupted(&self) -> Result<(), Halt> {
        if *self.interrupted.borrow() { Err(Halt::Interrupted) } else { Ok(()) }
    }

    /// Fails if the run has to stop.
    fn may_go_on(&self) -> Result<(), Halt> {
        self.check_interrupted()?;
        if let Some(cause) = self.calls().fatal() {
            return Err(cause.clone().into());
        }
        let worn_out = |side: &Side| self.errors_running[*side as usize] >= self.most_errors;
        let side = [Side::Baseline, Side::Candidate].into_iter().find(worn_out);
        side.map_or(Ok(()), |side| Err(Halt::Errors(side)))
    }

    /// Hands over the trials that finish soon, if any do.
    fn collect(&mut self, mut take: impl FnMut(Finished)) -> Result<(), Halt> {
        // A run that stops still reports the trials that had finished by then.
        let going_on = self.may_go_on();
        self.pool.gather(if going_on.is_ok() { TICK } else { Duration::ZERO })?;
        while let Some(trial) = self.pool.next()? {
            (self.done, self.doing) = (self.done + 1, trial.planned.purpose);
            let errors = &mut self.errors_running[trial.planned.id.side as usize];
            *errors = if trial.record.outcome == Outcome::Error { *errors + 1 } else { 0 };
            if let Some(estimate) = &mut self.estimate {
                estimate.count(trial.planned.id, &trial.measurement);
                estimate.learn(&trial.record);
            }
            take(trial);
        }
        self.progress.show(activity(self.doing), self.done, self.planned);
        going_on?;
        self.check_estimate()
    }

    /// Once some trials have shown what one costs, says so, and stops a run that can't fit.
    fn check_estimate(&mut self) -> Result<(), Halt> {
        let Some(estimate) = self.estimate.as_ref().filter(|it| it.is_informed()) else {
            return Ok(());
        };
        if !std::mem::replace(&mut self.cost_is_announced, true) {
            self.progress.say(estimate);
        }
        let left = estimate.fewest_left().max(self.planned - self.done);
        // The last trials are under way, and stopping them would save nothing.
        if left > self.pool.width() { self.affords(estimate, left) } else { Ok(()) }
    }

    fn affords(&self, estimate: &Estimate, trials: usize) -> Result<(), Halt> {
        let fits = estimate.fits(trials, self.calls());
        fits.map_err(|cause| Halt::TooDear(estimate.calls_for(trials), cause))
    }
}

fn activity(purpose: Purpose) -> &'static str {
    match purpose {
        Purpose::Screen => "screening",
        Purpose::Confirm => "confirming",
        Purpose::Extend => "extending",
        Purpose::Record => "recording",
    }
}

/// The first Ctrl-C, or the signal that CI cancels with, stops the run and leaves its report. The
/// second ends the process.
fn watch_signals(runtime: &Runtime) -> io::Result<watch::Receiver<bool>> {
    let _context = runtime.enter();
    #[cfg(unix)]
    let [mut interrupt, mut terminate] = {
        use tokio::signal::unix::{SignalKind, signal};
        [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]
    };
    #[cfg(windows)]
    let (mut interrupt, mut terminate) =
        (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_break()?);
    let (sender, interrupted) = watch::channel(false);
    runtime.spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            if sender.send_replace(true) {
                crate::libtest::give_up();
            }
        }
    });
    Ok(interrupted)
}
