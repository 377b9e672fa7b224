//! Feeds the gate's plans to the pool and the results back, until the gate is finished or the run
//! has to stop.

use std::{io, mem, num::NonZeroUsize, sync::Arc, thread, time::Duration};

use forge_harness_agent::__private::RunContext;
use forge_harness_core::Digest;
use forge_harness_gate::{Gate, Planned, Purpose, Side};
use forge_harness_store::journal::{Outcome, Stop};

use super::{
    attempt::FinishedTrial,
    context::RunnerContext,
    early_stop::EarlyStop,
    estimate::Estimate,
    pool::{TICK, TrialPool},
    progress::ProgressDisplay,
    runtime::InterruptibleRuntime,
};
use crate::{
    base::BaseAgent,
    capture,
    suite::{
        Settings,
        registry::{self, SetupFn},
    },
    user_code::catch_async,
};

/// How many trials run at once by default.
const CONCURRENCY: usize = 16;
/// The run stops when this many trials of one agent in a row end in an error.
const MAX_ERRORS_IN_A_ROW: usize = 32;

pub struct Runner {
    pool: TrialPool,
    /// Dropped after the pool, whose trials have to release their workers first.
    _workers: WorkerShutdown,
    runtime: InterruptibleRuntime,
    progress: ProgressDisplay,
    /// By side.
    errors_in_a_row: [usize; 2],
    max_errors: usize,
    /// Set for the trials of the verdict and the snapshot, and not for those of variants.
    estimate: Option<Estimate>,
    cost_is_announced: bool,
    /// The seed that shuffles the cases. Without one they run in the suite's order.
    shuffle: Option<u64>,
    last_purpose: Purpose,
    /// The trials that wait until the base is built. That starts when no trial is in flight, since
    /// a build would slow them.
    held: Vec<Planned>,
    planned: usize,
    done: usize,
}

/// Ends the processes of the run's `WorkerAgent`s and of its base when it is dropped.
struct WorkerShutdown(RunContext, Option<Arc<BaseAgent>>);

impl Drop for WorkerShutdown {
    fn drop(&mut self) {
        self.0.end();
        self.1.iter().for_each(|base| base.stop());
    }
}

/// Runs every `#[setup]` function.
pub async fn set_up() -> Result<(), EarlyStop> {
    for setup in registry::all(|setup: &SetupFn| setup.source) {
        catch_async((setup.run)()).await.map_err(|error| EarlyStop::Setup(setup.name, error))?;
    }
    Ok(())
}

impl Runner {
    /// The setting `concurrency` outranks `threads`, which is libtest's `--test-threads`.
    pub fn new(
        context: RunnerContext,
        settings: &Settings,
        threads: Option<NonZeroUsize>,
    ) -> io::Result<Self> {
        let width = settings.run.concurrency.or(threads).map_or(CONCURRENCY, NonZeroUsize::get);
        let runtime = InterruptibleRuntime::new()?;
        Ok(Self {
            _workers: WorkerShutdown(context.calls.clone(), context.base.clone()),
            pool: TrialPool::new(context, runtime.handle().clone(), width),
            runtime,
            progress: ProgressDisplay::new(capture::terminal()),
            errors_in_a_row: [0; 2],
            max_errors: MAX_ERRORS_IN_A_ROW.saturating_add(settings.gate.allow_unmeasured),
            estimate: None,
            cost_is_announced: false,
            shuffle: None,
            last_purpose: Purpose::Screen,
            held: Vec::new(),
            planned: 0,
            done: 0,
        })
    }

    pub fn context(&self) -> &RunnerContext {
        self.pool.context()
    }

    pub fn calls(&self) -> &RunContext {
        &self.pool.context().calls
    }

    /// Prints a line above the progress bar.
    pub fn println(&self, line: impl std::fmt::Display) {
        self.progress.println(line);
    }

    /// Runs the cases in an order that depends on `seed`.
    pub fn shuffle(&mut self, seed: u64) {
        self.println(format_args!("shuffled with --shuffle-seed {seed}"));
        self.shuffle = Some(seed);
    }

    /// How many trials run at once.
    #[cfg(feature = "http")]
    pub fn width(&self) -> usize {
        self.pool.width()
    }

    /// Runs a future that is not a trial, until it ends or the run is interrupted.
    pub fn wait_for<T>(&mut self, work: impl Future<Output = T>) -> Result<T, EarlyStop> {
        self.runtime.block_on(work).ok_or(EarlyStop::Interrupted)
    }

    /// Switches to another context, such as a variant's. Unfinished trials are dropped.
    pub fn switch_context(&mut self, context: RunnerContext) {
        self.pool = TrialPool::new(context, self.runtime.handle().clone(), self.pool.width());
        (self.planned, self.errors_in_a_row, self.estimate) = (self.done, [0; 2], None);
        self.held.clear();
    }

    /// Prints the estimate, and from now on stops the run if it would exceed the budget.
    pub fn announce(&mut self, estimate: Estimate) {
        self.calls().expect_calls(self.pool.context().cases.len() as u64);
        self.progress.println(self.estimate.insert(estimate));
    }

    /// Whether the budget would last even if the candidate's answers vary.
    pub fn affords_a_noisy_agent(&self) -> bool {
        self.estimate.as_ref().is_none_or(|it| self.affords(it, it.left_if_noisy()).is_ok())
    }

    /// Runs every `#[setup]` function, outside all deadlines.
    pub fn set_up(&mut self) -> Result<(), EarlyStop> {
        self.wait_for(set_up())?
    }

    /// Runs the trials that the gate plans until it is finished.
    pub fn drive(
        &mut self,
        gate: &mut Gate,
        mut on_finish: impl FnMut(&FinishedTrial),
    ) -> Result<(), EarlyStop> {
        while !gate.is_finished() {
            self.submit(gate.plan())?;
            self.collect(|trial| {
                on_finish(&trial);
                gate.identify_baseline(&trial.record.specs_at);
                gate.observe(trial.planned.id, trial.measurement);
            })?;
        }
        self.check_calls()?;
        self.check_base()
    }

    /// Runs just these trials.
    pub fn run(
        &mut self,
        plan: Vec<Planned>,
        mut on_finish: impl FnMut(FinishedTrial),
    ) -> Result<(), EarlyStop> {
        self.submit(plan)?;
        while self.done < self.planned {
            self.collect(&mut on_finish)?;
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
            let calls =
                |it: &&Planned| it.id.side == Side::Candidate && it.purpose != Purpose::Replay;
            self.calls().expect_calls(plan.iter().filter(calls).count() as u64);
        }
        self.planned += plan.len();
        let is_unbuilt =
            |base: &Arc<BaseAgent>| !base.is_settled() && self.context().rescored.is_none();
        let waits = |trial: &Planned| self.context().base_on(trial.id.side).is_some_and(is_unbuilt);
        if !self.held.is_empty() || plan.iter().any(waits) {
            self.held.extend(plan);
            return Ok(());
        }
        self.pool.submit(plan, self.planned - self.done)
    }

    /// Builds and starts the base, and then runs the trials that were held for it.
    fn start_base(&mut self) -> Result<(), EarlyStop> {
        if let Some(base) = self.context().base.clone() {
            self.println(format_args!("building the base, {}", base.revision));
            base.start(self.calls(), self.runtime.handle().clone());
            while !base.is_settled() {
                self.check_interrupted()?;
                self.progress.show_build(&base.activity());
                thread::sleep(TICK / 4);
            }
        }
        self.check_base()?;
        Ok(self.pool.submit(mem::take(&mut self.held), self.planned - self.done)?)
    }

    fn check_base(&self) -> Result<(), EarlyStop> {
        let failure =
            self.context().base.as_ref().and_then(|it| it.failure().filter(|_| it.is_required));
        failure.map_or(Ok(()), |why| Err(EarlyStop::Base(why.into())))
    }

    pub fn check_interrupted(&self) -> Result<(), EarlyStop> {
        if self.runtime.is_interrupted() { Err(EarlyStop::Interrupted) } else { Ok(()) }
    }

    /// Fails if a model call has met an error that ends the run, such as a spent budget.
    pub fn check_calls(&self) -> Result<(), EarlyStop> {
        self.calls().fatal().map_or(Ok(()), |cause| Err(cause.clone().into()))
    }

    fn check_stop(&self) -> Result<(), EarlyStop> {
        self.check_interrupted()?;
        self.check_calls()?;
        self.check_base()?;
        let keeps_erring = |side: &Side| self.errors_in_a_row[*side as usize] >= self.max_errors;
        let side = [Side::Baseline, Side::Candidate].into_iter().find(keeps_erring);
        side.map_or(Ok(()), |side| Err(EarlyStop::Errors(side)))
    }

    /// Waits up to one tick, and passes on the trials that have finished.
    fn collect(&mut self, mut on_finish: impl FnMut(FinishedTrial)) -> Result<(), EarlyStop> {
        // A run that stops still reports the trials that had finished by then.
        let stop = self.check_stop();
        if stop.is_ok() && !self.held.is_empty() && self.held.len() == self.planned - self.done {
            self.start_base()?;
        }
        self.pool.wait(if stop.is_ok() { TICK } else { Duration::ZERO })?;
        while let Some(trial) = self.pool.next()? {
            (self.done, self.last_purpose) = (self.done + 1, trial.planned.purpose);
            let errors = &mut self.errors_in_a_row[trial.planned.id.side as usize];
            if trial.planned.purpose != Purpose::Replay {
                *errors = if trial.record.outcome == Outcome::Error { *errors + 1 } else { 0 };
            }
            if *errors >= self.max_errors
                && let Some(base) = self.pool.context().base_on(trial.planned.id.side)
            {
                let why = trial.record.stop.as_ref().map(Stop::why).unwrap_or_default();
                base.fail(&format!("trial after trial ended in an error: {why}"));
                *errors = 0;
            }
            if let Some(estimate) = &mut self.estimate {
                estimate.count(trial.planned.id, &trial.measurement);
                estimate.add_cost(&trial.record);
            }
            on_finish(trial);
        }
        self.progress.show(activity(self.last_purpose), self.done, self.planned);
        stop?;
        self.check_estimate()
    }

    /// Once the cost of a trial is known, prints it, and stops a run that would exceed the budget.
    fn check_estimate(&mut self) -> Result<(), EarlyStop> {
        let Some(estimate) = self.estimate.as_ref().filter(|it| it.is_informed()) else {
            return Ok(());
        };
        if !mem::replace(&mut self.cost_is_announced, true) {
            self.progress.println(estimate);
        }
        let left = estimate.fewest_left().max(self.planned - self.done);
        // If all the remaining trials are already running, stopping them would save nothing.
        if left > self.pool.width() { self.affords(estimate, left) } else { Ok(()) }
    }

    fn affords(&self, estimate: &Estimate, trials: usize) -> Result<(), EarlyStop> {
        let fits = estimate.fits(trials, self.calls());
        fits.map_err(|cause| EarlyStop::OverBudget(estimate.calls_for(trials), cause))
    }
}

fn activity(purpose: Purpose) -> &'static str {
    match purpose {
        Purpose::Screen => "screening",
        Purpose::Confirm => "confirming",
        Purpose::Extend => "measuring",
        Purpose::Record => "recording",
        Purpose::Replay => "replaying",
    }
}
