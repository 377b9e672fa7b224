use std::{
    fmt, fs, io, mem,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, OnceLock},
    time::Duration,
};

use forge_harness_core::{Digest, Message, ModelCall, Transcript, lock, package};
use serde::{Deserialize, Serialize};

use super::{
    CacheMode, CacheOwner, RunContext, Stopwatch, clock::LatencyClock, log::CallLog,
    recorder::CallRecorder, run::Resources,
};
use crate::{ProviderError, ProviderErrorKind, Spec};

tokio::task_local! {
    static CURRENT: Scope;
}

/// The scope of calls that are made outside any trial while a harness runs.
static FALLBACK: OnceLock<Scope> = OnceLock::new();
/// The trial number of `FALLBACK`.
const NO_TRIAL: u32 = u32::MAX;

/// What calls are for, which decides whether the cache serves them by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CallPurpose {
    /// A screening trial of the baseline. The cache serves it.
    Screening,
    /// The candidate, or any trial that decides. It runs live, as a model can change behind its name.
    Live,
    /// A judge's call in a trial that does not decide the verdict. The cache serves it.
    Judge,
}

/// The model calls of one trial. Clones are handles to the same scope, for any thread.
///
/// A task or thread that the trial spawns does not inherit the scope: take [`Scope::current`] along
/// and [`enter`](Self::enter) it there. Otherwise its calls still keep to the run's budget and
/// cache mode, but are in no transcript.
#[derive(Clone)]
pub struct Scope(Arc<ScopeState>);

#[derive(Clone)]
struct ScopeState {
    run: RunContext,
    trial: u32,
    purpose: CallPurpose,
    spec: Option<Spec>,
    owner: Option<Arc<CacheOwner>>,
    recorder: Option<Arc<dyn CallRecorder>>,
    /// Whether its calls are not the agent's.
    is_auxiliary: bool,
    /// Multiplies the number of requests that a call may make.
    attempts: u32,
    clock: Arc<LatencyClock>,
    log: Arc<Mutex<CallLog>>,
    resources: OnceLock<Arc<Resources>>,
}

impl Scope {
    /// The scope that was entered. Outside any, it is a new one, which belongs to the harness's run
    /// if there is one, and otherwise has no cache or budget.
    pub fn current() -> Self {
        CURRENT.try_with(Self::clone).unwrap_or_else(|_| match FALLBACK.get() {
            Some(fallback) => {
                let (clock, log, resources) = Default::default();
                Self(Arc::new(ScopeState { clock, log, resources, ..(*fallback.0).clone() }))
            }
            None => Self::new(RunContext::process_wide(), 0, CallPurpose::Live),
        })
    }

    /// Makes this the current scope while `future` runs, also for blocking calls inside it.
    pub fn enter<F: Future>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        CURRENT.scope(self.clone(), future)
    }

    /// Makes this the current scope while `work` runs.
    pub fn enter_blocking<T>(&self, work: impl FnOnce() -> T) -> T {
        CURRENT.sync_scope(self.clone(), work)
    }
}

/// For the harness.
#[doc(hidden)]
impl Scope {
    /// The scope of a case's trial with that number, which is part of the cache's key.
    pub fn new(run: &RunContext, trial: u32, purpose: CallPurpose) -> Self {
        Self(Arc::new(ScopeState {
            run: run.clone(),
            trial,
            purpose,
            spec: None,
            owner: None,
            recorder: None,
            is_auxiliary: false,
            attempts: 1,
            clock: Arc::default(),
            log: Arc::default(),
            resources: OnceLock::new(),
        }))
    }

    /// Makes calls outside any scope belong to this one's run, for the rest of the process.
    pub fn catch_unscoped_calls(mut self) {
        Arc::make_mut(&mut self.0).trial = NO_TRIAL;
        let _ = FALLBACK.set(self);
    }

    /// Sets the run that the cache records as having paid for these calls.
    #[must_use]
    pub fn with_cache_owner(mut self, owner: Arc<CacheOwner>) -> Self {
        Arc::make_mut(&mut self.0).owner = Some(owner);
        self
    }

    /// Sets what sees its requests and replies.
    #[must_use]
    pub fn with_recorder(mut self, recorder: Option<Arc<dyn CallRecorder>>) -> Self {
        Arc::make_mut(&mut self.0).recorder = recorder;
        self
    }

    /// Gives each call the retries that it would have had in this many attempts at the trial.
    #[must_use]
    pub fn with_attempts(mut self, attempts: u32) -> Self {
        Arc::make_mut(&mut self.0).attempts = attempts.max(1);
        self
    }

    /// Makes [`Spec::open`] return this spec for the file that it is [replacing](Spec::replacing).
    #[must_use]
    pub fn with_spec(mut self, spec: Option<Spec>) -> Self {
        Arc::make_mut(&mut self.0).spec = spec;
        self
    }

    /// A scope for calls of the same trial that are not the agent's, such as a judge's or a
    /// simulated user's. It has its own transcript and error, and its waits count here too.
    #[must_use]
    pub fn auxiliary(&self, purpose: CallPurpose) -> Self {
        let ((log, resources), is_auxiliary) = (Default::default(), true);
        Self(Arc::new(ScopeState { purpose, is_auxiliary, log, resources, ..(*self.0).clone() }))
    }

    /// The number of its trial.
    pub fn trial(&self) -> u32 {
        self.0.trial
    }

    /// What its calls are for.
    pub fn purpose(&self) -> CallPurpose {
        self.0.purpose
    }

    /// The run that pays for its calls, unless they are a retry's.
    pub fn cache_owner(&self) -> Option<&CacheOwner> {
        self.0.owner.as_deref()
    }

    /// Its recorder, and whether its calls are not the agent's.
    pub fn recorder(&self) -> Option<(&dyn CallRecorder, bool)> {
        Some((self.0.recorder.as_deref()?, self.0.is_auxiliary))
    }

    /// The run that it belongs to.
    pub fn run(&self) -> &RunContext {
        &self.0.run
    }

    /// The time lost to retries and the rate limiter so far, a wait that is going on included.
    pub fn waited(&self) -> Duration {
        self.0.clock.waited()
    }

    /// Starts to measure latency.
    pub fn stopwatch(&self) -> Stopwatch {
        Stopwatch::start(self.0.clock.clone())
    }

    /// The first provider error that ended a call, even if the caller ignored it. The model's own
    /// faults are not among them.
    pub fn error(&self) -> Option<ProviderError> {
        let log = self.log();
        log.error.clone().or_else(|| log.prompt_error.clone())
    }

    /// Takes the calls recorded so far, with the model's messages (its final answer too) and the
    /// tools' outputs. The latency is left at zero.
    pub fn take_transcript(&self) -> Transcript {
        mem::take(&mut self.log().transcript)
    }

    /// Notes that the agent read a spec with this digest at a git ref.
    pub fn add_spec_at(&self, text: Digest) {
        self.log().specs_at.insert(text);
    }

    /// The digests of the specs that the agent read at a git ref, in order.
    pub fn specs_at(&self) -> Vec<Digest> {
        self.log().specs_at.iter().copied().collect()
    }

    /// Adds calls that another process made for this trial. They are in the budget already.
    pub fn add_transcript(&self, transcript: Transcript) {
        self.log().transcript.append(transcript);
    }

    /// Notes the [`error`](Self::error) that another process met in this trial.
    pub fn add_error(&self, why: &str) {
        self.record_error(&ProviderError::new(ProviderErrorKind::Server, why));
    }

    /// Deletes a judge's replies from the cache. It does so only in the cache mode `auto`.
    pub fn discard_cached(&self) {
        for file in mem::take(&mut self.log().cache_files) {
            // Another run may have been quicker.
            let _ = fs::remove_file(file);
        }
    }
}

/// For the code that makes calls.
impl Scope {
    /// The scope for a call to this process's own proxy. The proxy budgets and caches the call, so
    /// the fallback scope must not do that again.
    pub(crate) fn for_call_to_proxy(mut self) -> Self {
        if self.0.trial == NO_TRIAL {
            let inner = Arc::make_mut(&mut self.0);
            (inner.run, inner.trial) = (RunContext::process_wide().clone(), 0);
        }
        self
    }

    /// Adds a message that no model wrote, such as a tool's output.
    pub(crate) fn record(&self, message: Message) {
        self.log().transcript.messages.push(message);
    }

    pub(crate) fn log(&self) -> MutexGuard<'_, CallLog> {
        lock(&self.0.log)
    }

    /// A handle that one of the scope's own resources can hold, without making a reference cycle.
    pub(crate) fn without_resources(&self) -> Self {
        Self(Arc::new(ScopeState { resources: OnceLock::new(), ..(*self.0).clone() }))
    }

    pub(crate) fn resources(&self) -> &Resources {
        self.0.resources.get_or_init(Arc::default)
    }

    pub(crate) fn clock(&self) -> &LatencyClock {
        &self.0.clock
    }

    /// Notes a call's cache file for [`discard_cached`](Self::discard_cached).
    pub(crate) fn note_cache_file(&self, file: impl FnOnce() -> PathBuf) {
        let mode = self.0.run.settings().cache.mode;
        if self.0.purpose == CallPurpose::Judge && mode == CacheMode::Auto {
            self.log().cache_files.push(file());
        }
    }

    /// How often a call is retried, if its settings allow `times` in one attempt at the trial.
    pub(crate) fn retries(&self, times: u32) -> u32 {
        times.saturating_add(1).saturating_mul(self.0.attempts) - 1
    }

    pub(crate) fn may_serve_cached(&self) -> bool {
        match self.0.run.settings().cache.mode {
            CacheMode::Auto => self.0.purpose != CallPurpose::Live,
            CacheMode::All | CacheMode::Replay => true,
            CacheMode::Off => false,
        }
    }

    pub(crate) fn record_call(&self, call: ModelCall, message: Option<Message>) {
        self.0.run.charge(&call);
        if self.0.trial == NO_TRIAL {
            self.0.run.warn(
                "some model calls were made outside any trial, so no transcript or cost has them; \
                 in a spawned task, enter the trial's `Scope::current()`",
            );
        }
        if call.cached {
            self.0.clock.replay(call.latency);
        }
        let transcript = &mut self.log().transcript;
        transcript.calls.push(call);
        transcript.messages.extend(message);
    }

    pub(crate) fn record_error(&self, error: &ProviderError) {
        if error.kind() != ProviderErrorKind::Generation {
            self.log().error.get_or_insert_with(|| error.clone());
        }
        if error.kind().is_fatal() {
            self.0.run.stop(error.clone());
        }
    }

    /// Counts a request, and returns how many equal ones came before it.
    pub(crate) fn repeat(&self, request: u128) -> u32 {
        let mut log = self.counting().log();
        let count = log.repeats.entry(request).or_default();
        mem::replace(count, *count + 1)
    }

    /// Gives the number of a failed request to the next equal one.
    pub(crate) fn release_repeat(&self, request: u128, repeat: u32) {
        if let Some(count) = self.counting().log().repeats.get_mut(&request)
            && *count == repeat + 1
        {
            *count = repeat;
        }
    }

    /// The scope that counts this one's requests. Those outside any trial are counted together.
    fn counting(&self) -> &Self {
        FALLBACK.get().filter(|_| self.0.trial == NO_TRIAL).unwrap_or(self)
    }
}

impl Spec {
    /// The spec at `path` in the package folder, or the one that replaces it in this trial.
    ///
    /// The file is read once a process, so that an edit does not change a run halfway.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = package::path(path.as_ref());
        match Scope::current().0.spec.as_ref().filter(|spec| spec.replaces(&path)) {
            Some(replacement) => Ok(replacement.clone()),
            None => Self::read_once(path),
        }
    }
}

/// Leaves out the transcript, in which a model may have repeated a key.
impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Scope(trial {}, {:?})", self.0.trial, self.0.purpose)
    }
}
