use std::{
    any::{Any, TypeId},
    collections::{BTreeSet, HashMap, HashSet},
    fs,
    hash::{BuildHasher, Hash},
    mem,
    sync::{
        Arc, LazyLock, Mutex, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
};

use forge_harness_core::{ModelCall, lock, package};
use tokio::sync::SetOnce;

use super::{
    CacheMode, CallSettings, Spend,
    relay::{CallEvent, Relay},
};
use crate::ProviderError;

/// What all model calls of a run share: prices, the budget, the cache, the rate limiters and any
/// error that stopped the run. Clones are handles to the same context.
#[derive(Clone, Debug)]
pub struct RunContext(Arc<RunContextState>);

#[derive(Debug, Default)]
struct RunContextState {
    settings: CallSettings,
    lifetime: Lifetime,
    spend: Mutex<Spend>,
    expected: AtomicU64,
    stop: SetOnce<ProviderError>,
    warnings: Mutex<BTreeSet<String>>,
    resources: Resources,
    /// Set in the base's process, whose run is another process's.
    relay: Option<Relay>,
    /// Where the first `HttpAgent` of the run posted.
    address: OnceLock<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Lifetime {
    #[default]
    Run,
    /// An app in production, which no budget or earlier error may stop.
    Process,
}

/// The hashes of the subjects that need no warning.
#[derive(Default)]
struct SeenSubjects(Mutex<HashSet<u64>>);

impl RunContext {
    /// A run that has spent nothing. It touches no file until a call is made.
    pub fn new(mut settings: CallSettings) -> Self {
        settings.cache.dir = package::path(&settings.cache.dir);
        Self(Arc::new(RunContextState { settings, ..Default::default() }))
    }

    /// The part of a run that is in another process. `relay` hands each event to [`count`] there.
    ///
    /// [`count`]: Self::count
    pub fn relayed(
        settings: CallSettings,
        relay: impl Fn(CallEvent) -> Result<(), ProviderError> + Send + Sync + 'static,
    ) -> Self {
        let relay = Some(Relay(Box::new(relay)));
        Self(Arc::new(RunContextState { settings, relay, ..Default::default() }))
    }

    /// Counts a [relayed](Self::relayed) event against the budget. A refusal stops the run.
    pub fn count(&self, event: &CallEvent) -> Result<(), ProviderError> {
        match event {
            CallEvent::Admit { remote } => {
                self.fatal().cloned().map_or(Ok(()), Err)?;
                self.admit(*remote).inspect_err(|cause| self.stop(cause.clone()))?;
            }
            CallEvent::Refund { remote } => self.refund(*remote),
            CallEvent::Charge(call) => self.charge(call),
            CallEvent::Start { .. } | CallEvent::Post(_) => {}
        }
        Ok(())
    }

    /// Where the run's first `HttpAgent` in this process posted.
    pub fn first_address(&self) -> Option<&str> {
        self.0.address.get().map(String::as_str)
    }

    /// The context of calls outside any scope. It has no cache and no budget, and never stops.
    pub(super) fn process_wide() -> &'static Self {
        static RUN: LazyLock<RunContext> = LazyLock::new(|| {
            let mut settings = CallSettings::default();
            settings.cache.mode = CacheMode::Off;
            settings.budget.calls = Some(u64::MAX);
            let lifetime = Lifetime::Process;
            RunContext(Arc::new(RunContextState { settings, lifetime, ..Default::default() }))
        });
        &RUN
    }

    /// The run's settings.
    pub fn settings(&self) -> &CallSettings {
        &self.0.settings
    }

    /// What it has spent so far.
    pub fn spend(&self) -> Spend {
        *lock(&self.0.spend)
    }

    /// Starts from what an interrupted run had spent. Call it before the first trial.
    pub fn resume(&self, spent: Spend) {
        *lock(&self.0.spend) = spent;
    }

    /// Declares the least number of calls that the run will make. If they can't fit under the
    /// default cap on remote calls, not even the first is sent.
    pub fn expect_calls(&self, calls: u64) {
        self.0.expected.store(calls, Ordering::Relaxed);
    }

    /// Counts a call that an agent made with a client of its own. It is too late to refuse that
    /// one, so a budget that it breaks stops the run.
    pub fn count_reported_call(&self, call: &ModelCall) {
        if let Err(cause) = self.admit(false) {
            lock(&self.0.spend).calls += 1;
            self.stop(cause);
        }
        self.charge(call);
        self.require_countable(call);
    }

    /// Stops all further calls, and those that wait for a retry. Only the first cause is kept.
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

    /// The warnings for the user, each once, such as of adjusted requests and prompts that were
    /// probably cut.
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
        self.resources().clear();
    }

    pub(crate) fn resources(&self) -> &Resources {
        &self.0.resources
    }

    pub(crate) const CACHE_FILE_PREFIX: &str = "forge-call-";

    /// Adds to the [`warnings`](Self::warnings).
    pub fn warn(&self, warning: &str) {
        if self.0.lifetime == Lifetime::Run {
            lock(&self.0.warnings).insert(warning.into());
        }
    }

    /// Warns that something never happened, unless `subject` is seen now or was seen before. The
    /// warning is withdrawn if it is seen later.
    pub(crate) fn warn_unless_ever_seen(
        &self,
        subject: impl Hash,
        is_seen: bool,
        warning: impl FnOnce() -> String,
    ) {
        let seen = self.resources().get::<SeenSubjects>();
        let mut seen = lock(&seen.0);
        let subject = seen.hasher().hash_one(subject);
        if is_seen && seen.insert(subject) {
            lock(&self.0.warnings).remove(&warning());
        } else if !seen.contains(&subject) {
            self.warn(&warning());
        }
    }

    /// Tells the run's process of an event, if that is another one.
    pub(crate) fn relay(&self, event: impl FnOnce() -> CallEvent) -> Result<(), ProviderError> {
        self.0.relay.as_ref().map_or(Ok(()), |relay| relay.0(event()))
    }

    /// Notes where an `HttpAgent` posts, to tell whether the base and the candidate are one server.
    pub(crate) fn note_address(&self, address: impl ToString) -> Result<(), ProviderError> {
        let first = self.0.address.get_or_init(|| address.to_string());
        self.relay(|| CallEvent::Post(first.clone()))
    }

    /// Counts one call, or fails if the budget has no room for it.
    pub(crate) fn admit(&self, remote: bool) -> Result<(), ProviderError> {
        if let Some(relay) = &self.0.relay {
            return relay.0(CallEvent::Admit { remote });
        }
        let mut spend = lock(&self.0.spend);
        let first = *spend == Spend::default();
        let ahead = if first { self.0.expected.load(Ordering::Relaxed).max(1) } else { 1 };
        self.settings().budget.admits(&spend, 1, if remote { ahead } else { 0 })?;
        spend.calls += 1;
        spend.remote_calls += u64::from(remote);
        Ok(())
    }

    /// Uncounts a call that the server refused for its protocol, and that is made again in another.
    pub(crate) fn refund(&self, remote: bool) {
        // This fails only once the run is over.
        let _ = self.relay(|| CallEvent::Refund { remote });
        let mut spend = lock(&self.0.spend);
        spend.calls = spend.calls.saturating_sub(1);
        spend.remote_calls = spend.remote_calls.saturating_sub(remote.into());
    }

    pub(super) fn charge(&self, call: &ModelCall) {
        let _ = self.relay(|| CallEvent::Charge(call.clone()));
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

/// Values that live as long as a run or a trial, such as its worker processes. It holds one of each
/// type.
#[derive(Debug, Default)]
pub(crate) struct Resources(Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>);

impl Resources {
    pub fn get<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut resources = lock(&self.0);
        let value = resources.entry(TypeId::of::<T>()).or_insert_with(|| Arc::<T>::default());
        value.clone().downcast().expect("a value is filed under its type")
    }

    pub fn clear(&self) {
        // Dropping may take a while, so it happens outside the lock.
        let _values = mem::take(&mut *lock(&self.0));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_that_cannot_fit_under_the_cap_makes_no_remote_call() {
        let run = RunContext::new(CallSettings::default());
        run.expect_calls(2001);
        assert!(run.admit(true).unwrap_err().to_string().contains("`budget.calls`"));
        assert_eq!(run.spend().calls, 0);
        assert!(run.admit(false).is_ok());
    }
}
