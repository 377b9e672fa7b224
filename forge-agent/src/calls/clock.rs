use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use forge_harness_core::lock;

/// Tracks how a trial's latency differs from wall-clock time: waits don't count, and cached calls
/// do.
#[derive(Debug, Default)]
pub(crate) struct LatencyClock(Mutex<ClockState>);

#[derive(Debug, Default)]
struct ClockState {
    /// Calls that are waiting now. Waits that overlap count once.
    waiting: usize,
    /// When `waiting` last changed.
    changed: Option<Instant>,
    waited: Duration,
    replayed: Duration,
}

impl ClockState {
    fn waited(&self) -> Duration {
        let ongoing = self.changed.filter(|_| self.waiting > 0);
        self.waited + ongoing.map_or(Duration::ZERO, |since| since.elapsed())
    }

    fn settle(&mut self) {
        self.waited = self.waited();
        self.changed = Some(Instant::now());
    }
}

impl LatencyClock {
    pub fn waited(&self) -> Duration {
        lock(&self.0).waited()
    }

    /// Counts the time from `since` until the guard is dropped as waiting.
    pub fn wait(&self, since: Instant) -> WaitGuard<'_> {
        let mut state = lock(&self.0);
        if state.waiting == 0 {
            let uncounted = state.changed.map_or(since, |changed| changed.max(since));
            state.waited += uncounted.elapsed();
        }
        state.settle();
        state.waiting += 1;
        WaitGuard(self)
    }

    /// Adds the time that a cached call took when it was recorded.
    pub fn replay(&self, latency: Duration) {
        lock(&self.0).replayed += latency;
    }

    fn read(&self) -> (Duration, Duration) {
        let state = lock(&self.0);
        (state.waited(), state.replayed)
    }
}

pub(crate) struct WaitGuard<'a>(&'a LatencyClock);

impl Drop for WaitGuard<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.0.0);
        state.settle();
        state.waiting -= 1;
    }
}

/// Measures an agent's latency: without waits for retries and the rate limiter, and with each
/// cached call at the time that it first took.
#[derive(Clone, Debug)]
pub struct Stopwatch {
    clock: Arc<LatencyClock>,
    started: Instant,
    before: (Duration, Duration),
}

impl Stopwatch {
    pub(super) fn start(clock: Arc<LatencyClock>) -> Self {
        Self { started: Instant::now(), before: clock.read(), clock }
    }

    /// Corrects its clock, so that it reads what another process has measured of the same work.
    pub fn set(&self, measured: Duration) {
        let elapsed = self.elapsed();
        let mut state = lock(&self.clock.0);
        state.waited += elapsed.saturating_sub(measured);
        state.replayed += measured.saturating_sub(elapsed);
    }

    /// The latency since it was started.
    pub fn elapsed(&self) -> Duration {
        let (waited, replayed) = self.clock.read();
        let waited = waited.saturating_sub(self.before.0);
        self.started.elapsed().saturating_sub(waited) + (replayed - self.before.1)
    }
}
