//! Keeps a loop within its limits on calls, dollars and time.

use std::{
    io, mem,
    path::Path,
    process::{Child, ExitStatus},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use forge_harness_agent::{
    __private::{Budget, CacheMode, CallPurpose, CallSettings, RunContext},
    calls::Scope,
};
use forge_harness_store::loops::{LoopLimits, PermanentError, Spending};

/// The error that ends a loop at a limit. It is no failure, and the loop can be resumed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct LimitReached(String);

impl LimitReached {
    pub fn time() -> Self {
        Self("the time is up; raise --max-time".into())
    }

    /// From a budget's message, with the loop's options in place of the settings that they override.
    pub fn budget(message: impl ToString) -> Self {
        let message = message.to_string().replace("`budget.calls`", "--max-calls");
        Self(message.replace("`budget.dollars`", "--max-dollars"))
    }

    /// Which limit it is, without the advice on options.
    #[cfg(feature = "team")]
    pub fn without_advice(&self) -> &str {
        self.0.split(';').next().unwrap_or_default()
    }
}

/// What a loop may spend, and what it has spent.
pub struct LoopBudget {
    pub spending: Spending,
    /// The suite's settings for model calls, with the loop's limits.
    settings: CallSettings,
    max_time: Option<Duration>,
    /// When `spending` was last brought up to date.
    updated: Instant,
}

impl LoopBudget {
    /// Continues from what the loop in `folder` has spent.
    pub fn open(folder: &Path, mut settings: CallSettings, limits: LoopLimits) -> Result<Self> {
        ensure!(
            settings.cache.mode != CacheMode::Replay,
            PermanentError::new("a new spec has no replies to replay; set `cache` to \"auto\"")
        );
        settings.cache.mode = CacheMode::Off;
        settings.budget.calls = limits.calls.or(settings.budget.calls);
        settings.budget.dollars = limits.dollars.or(settings.budget.dollars);
        let (spending, updated) = (Spending::read(folder)?, Instant::now());
        let mut budget = Self { spending, settings, max_time: limits.time, updated };
        budget.update()?;
        Ok(budget)
    }

    pub fn limits(&self) -> Budget {
        self.settings.budget
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.updated.checked_add(self.max_time?.saturating_sub(self.spending.time))
    }

    /// Fails unless there is time left, and room for this many calls.
    pub fn admit(&self, calls: usize) -> Result<(), LimitReached> {
        if self.deadline().is_some_and(|deadline| deadline <= Instant::now()) {
            return Err(LimitReached::time());
        }
        self.limits().admits(&self.spending.spend, calls as u64, 0).map_err(LimitReached::budget)
    }

    /// Runs `work`, and counts the model calls that it makes in this process.
    pub fn charge<T>(&mut self, work: impl FnOnce() -> T) -> Result<T> {
        let run = RunContext::new(self.settings.clone());
        run.resume(self.spending.spend);
        let done = Scope::new(&run, 0, CallPurpose::Live).enter_blocking(work);
        self.spending.spend = run.spend();
        self.update()?;
        Ok(done)
    }

    /// Counts the last batch of trials and the time since the last update, and saves the totals.
    pub fn update(&mut self) -> Result<()> {
        self.spending.count_batch()?;
        self.spending.time += mem::replace(&mut self.updated, Instant::now()).elapsed();
        Ok(self.spending.save()?)
    }
}

/// How long a child that was asked to stop gets to end its own children.
const GRACE: Duration = Duration::from_secs(3);

/// The child's exit status, or `None` if it was still running at the deadline and had to be stopped.
pub fn wait_until(mut child: Child, deadline: Option<Instant>) -> io::Result<Option<ExitStatus>> {
    let Some(deadline) = deadline else { return child.wait().map(Some) };
    if let Some(status) = poll(&mut child, deadline)? {
        return Ok(Some(status));
    }
    #[cfg(unix)]
    {
        use rustix::process::{Pid, Signal, kill_process};
        kill_process(Pid::from_child(&child), Signal::TERM)?;
    }
    if poll(&mut child, Instant::now() + GRACE)?.is_none() {
        child.kill()?;
        child.wait()?;
    }
    Ok(None)
}

fn poll(child: &mut Child, deadline: Instant) -> io::Result<Option<ExitStatus>> {
    loop {
        match child.try_wait()? {
            None if Instant::now() < deadline => thread::sleep(Duration::from_millis(5)),
            status => return Ok(status),
        }
    }
}
