use std::{
    collections::{BTreeSet, HashMap},
    fs,
    sync::{
        Arc, LazyLock, Mutex,
        atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering},
    },
};

use forge_harness_core::{ModelCall, lock, package};
use tokio::sync::SetOnce;

use super::{CacheMode, CallSettings, Spend, kept::Kept, limiter::Limiter};
use crate::ProviderError;

/// What all model calls of a run share: prices, the budget, the cache, the rate limiters and the
/// cause that stopped them. Clones are handles to the same run.
#[derive(Clone, Debug)]
pub struct RunContext(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    settings: CallSettings,
    lifetime: Lifetime,
    spend: Mutex<Spend>,
    expected: AtomicU64,
    stop: SetOnce<ProviderError>,
    routes: Mutex<HashMap<String, Arc<Route>>>,
    warnings: Mutex<BTreeSet<String>>,
    kept: Kept,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Lifetime {
    Run,
    /// An app in production, which no budget or past error may stop.
    Process,
}

/// What the run has learned about one model at one address.
#[derive(Debug, Default)]
pub(crate) struct Route {
    pub limiter: Limiter,
    /// The adjustments that it needs, a bit each.
    pub adjustments: AtomicU8,
    /// Whether it wants the second of two protocols: for calls without tools, and with them.
    pub switched: [AtomicBool; 2],
}

impl RunContext {
    /// A run that has spent nothing. It touches no file until a call is made.
    pub fn new(mut settings: CallSettings) -> Self {
        settings.cache.dir = package::path(&settings.cache.dir);
        Self::lasting(Lifetime::Run, settings)
    }

    /// The run of calls outside any scope: no cache and no budget, and it never stops.
    pub(super) fn of_process() -> &'static Self {
        static RUN: LazyLock<RunContext> = LazyLock::new(|| {
            let mut settings = CallSettings::default();
            settings.cache.mode = CacheMode::Off;
            settings.budget.calls = Some(u64::MAX);
            RunContext::lasting(Lifetime::Process, settings)
        });
        &RUN
    }

    fn lasting(lifetime: Lifetime, settings: CallSettings) -> Self {
        Self(Arc::new(Shared {
            settings,
            lifetime,
            spend: Mutex::default(),
            expected: AtomicU64::new(0),
            stop: SetOnce::new(),
            routes: Mutex::default(),
            warnings: Mutex::default(),
            kept: Kept::default(),
        }))
    }

    /// Its settings.
    pub fn settings(&self) -> &CallSettings {
        &self.0.settings
    }

    /// What it has spent so far.
    pub fn spend(&self) -> Spend {
        *lock(&self.0.spend)
    }

    /// Goes on from what an interrupted run had spent. Call it before the first trial.
    pub fn resume(&self, spent: Spend) {
        *lock(&self.0.spend) = spent;
    }

    /// Says how many calls the run will make at least, if it makes any. Should they not fit under
    /// the default cap on remote calls, not even the first is sent.
    pub fn expect(&self, calls: u64) {
        self.0.expected.store(calls, Ordering::Relaxed);
    }

    /// Counts a call that an agent made with a client of its own. It is too late to refuse that
    /// one, so a budget that it breaks stops the run.
    pub fn report(&self, call: &ModelCall) {
        if let Err(cause) = self.admit(false) {
            lock(&self.0.spend).calls += 1;
            self.stop(cause);
        }
        self.charge(call);
        self.require_countable(call);
    }

    /// Stops all further calls, and those that wait for a retry. The first cause stands.
    pub fn stop(&self, cause: ProviderError) {
        if self.0.lifetime == Lifetime::Run {
            let _ = self.0.stop.set(cause);
        }
    }

    /// The cause that stopped it, if one has.
    pub fn fatal(&self) -> Option<&ProviderError> {
        self.0.stop.get()
    }

    /// Waits until it is stopped.
    pub async fn stopped(&self) -> &ProviderError {
        self.0.stop.wait().await
    }

    /// What the user should hear of, each once: adjusted requests, prompts that were probably cut.
    pub fn warnings(&self) -> Vec<String> {
        lock(&self.0.warnings).iter().cloned().collect()
    }

    /// Deletes the cache's expired files, unless the cache is off or replayed. A file that can't
    /// be deleted stays: another run may have been quicker.
    pub fn prune_cache(&self) {
        let cache = &self.settings().cache;
        if matches!(cache.mode, CacheMode::Off | CacheMode::Replay) {
            return;
        }
        for file in fs::read_dir(&cache.dir).into_iter().flatten().flatten() {
            let name = file.file_name();
            let ours = name.to_string_lossy().starts_with(Self::CACHE_FILE_PREFIX);
            let age = || file.metadata().ok()?.modified().ok()?.elapsed().ok();
            if ours && age().is_some_and(|age| age > cache.expiry) {
                let _ = fs::remove_file(file.path());
            }
        }
    }

    /// Ends the run's workers. Those that are idle get a second to exit by themselves.
    pub fn end(&self) {
        self.kept().clear();
    }

    pub(crate) fn kept(&self) -> &Kept {
        &self.0.kept
    }

    pub(crate) const CACHE_FILE_PREFIX: &str = "forge-call-";

    pub(crate) fn warn(&self, warning: &str) {
        if self.0.lifetime == Lifetime::Run {
            lock(&self.0.warnings).insert(warning.into());
        }
    }

    /// Takes back a warning that has turned out to be false.
    #[cfg(feature = "proxy")]
    pub(crate) fn retract(&self, warning: &str) {
        lock(&self.0.warnings).remove(warning);
    }

    pub(crate) fn route(&self, name: &str) -> Arc<Route> {
        let mut routes = lock(&self.0.routes);
        // A proxy's clients may name any number of models.
        if routes.len() >= 1024 {
            routes.retain(|_, route| Arc::strong_count(route) > 1);
        }
        routes.entry(name.into()).or_default().clone()
    }

    /// Takes one call out of the budget.
    pub(crate) fn admit(&self, remote: bool) -> Result<(), ProviderError> {
        let mut spend = lock(&self.0.spend);
        let first = *spend == Spend::default();
        let ahead = if first { self.0.expected.load(Ordering::Relaxed).max(1) } else { 1 };
        self.settings().budget.admits(&spend, 1, if remote { ahead } else { 0 })?;
        spend.calls += 1;
        spend.remote_calls += u64::from(remote);
        Ok(())
    }

    /// Gives back a call that was refused for its protocol, and is made again in another.
    pub(crate) fn refund(&self, remote: bool) {
        let mut spend = lock(&self.0.spend);
        spend.calls = spend.calls.saturating_sub(1);
        spend.remote_calls = spend.remote_calls.saturating_sub(remote.into());
    }

    pub(super) fn charge(&self, call: &ModelCall) {
        let mut spend = lock(&self.0.spend);
        if call.cached {
            spend.cached_calls += 1;
            return;
        }
        spend.tokens = spend.tokens.saturating_add(call.usage.unwrap_or_default().total());
        spend.dollars += call.cost.unwrap_or_default();
        spend.unpriced_calls += u64::from(call.cost.is_none());
    }

    /// Stops the run if the budget needs a figure that the model does not report.
    pub(crate) fn require_countable(&self, call: &ModelCall) {
        if let (false, Err(cause)) = (call.cached, self.settings().budget.can_count(call)) {
            self.stop(cause);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_that_cannot_fit_under_the_cap_makes_no_remote_call() {
        let run = RunContext::new(CallSettings::default());
        run.expect(2001);
        assert!(run.admit(true).unwrap_err().to_string().contains("`budget.calls`"));
        assert_eq!(run.spend().calls, 0);
        assert!(run.admit(false).is_ok());
    }
}
