use std::{
    collections::BTreeMap,
    fmt, fs, mem,
    path::PathBuf,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use forge_harness_core::{Message, ModelCall, Transcript, lock};

use super::{
    CacheMode, CacheOwner, RetrySettings, RunContext, Stopwatch, clock::Clock, kept::Kept,
};
use crate::{ProviderError, ProviderErrorKind, Spec};

tokio::task_local! {
    static CURRENT: Scope;
}

/// The scope of calls that are made outside any trial while a harness runs.
static FALLBACK: OnceLock<Scope> = OnceLock::new();
/// Its trial number.
const NO_TRIAL: u32 = u32::MAX;

/// What calls are for, which decides whether the cache serves them by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallPurpose {
    /// A screening trial of the baseline. The cache serves it.
    Screening,
    /// The candidate, or any trial that decides. It runs live, as a model can change behind its name.
    Live,
    /// A judge that decides nothing by itself. The cache serves it.
    Judge,
}

/// The model calls of one trial. Clones are handles to the same scope, for any thread.
///
/// A task or thread that the trial spawns does not inherit it: take [`Scope::current`] along and
/// [`enter`](Self::enter) it there. Otherwise its calls still keep to the run's budget and cache
/// mode, but are in no transcript.
#[derive(Clone)]
pub struct Scope(Arc<Inner>);

#[derive(Clone)]
struct Inner {
    run: RunContext,
    trial: u32,
    purpose: CallPurpose,
    spec: Option<Spec>,
    payer: Option<Arc<CacheOwner>>,
    /// How many times over a call gets its retries.
    patience: u32,
    clock: Arc<Clock>,
    record: Arc<Mutex<Record>>,
    #[cfg_attr(not(feature = "proxy"), allow(dead_code, reason = "only the proxy keeps anything"))]
    kept: OnceLock<Arc<Kept>>,
}

#[derive(Default)]
struct Record {
    transcript: Transcript,
    error: Option<ProviderError>,
    /// The refusal of a prompt that a client of the proxy has not recovered from.
    refusal: Option<ProviderError>,
    /// How often each request was answered, so that asking twice is not served one reply twice.
    repeats: BTreeMap<u128, u32>,
    cache_files: Vec<PathBuf>,
}

impl Scope {
    /// The scope of a case's trial with that number, which is part of the cache's key.
    pub fn new(run: &RunContext, trial: u32, purpose: CallPurpose) -> Self {
        let (clock, record, kept) = Default::default();
        let (run, spec, payer, patience) = (run.clone(), None, None, 1);
        Self(Arc::new(Inner { run, trial, purpose, spec, payer, patience, clock, record, kept }))
    }

    /// Makes calls outside any scope belong to this one's run, for the rest of the process.
    pub fn catch_unscoped_calls(mut self) {
        Arc::make_mut(&mut self.0).trial = NO_TRIAL;
        let _ = FALLBACK.set(self);
    }

    /// The proxy budgets and caches what it is sent, so a call to it needs no catching.
    #[cfg(feature = "proxy")]
    pub(crate) fn leave_to_proxy(mut self) -> Self {
        if self.0.trial == NO_TRIAL {
            let inner = Arc::make_mut(&mut self.0);
            (inner.run, inner.trial) = (RunContext::of_process().clone(), 0);
        }
        self
    }

    /// Names the run in the cache.
    #[must_use]
    pub fn paid_by(mut self, payer: Arc<CacheOwner>) -> Self {
        Arc::make_mut(&mut self.0).payer = Some(payer);
        self
    }

    /// Gives each call the retries that it would have had in this many attempts at the trial.
    #[must_use]
    pub fn with_attempts(mut self, attempts: u32) -> Self {
        Arc::make_mut(&mut self.0).patience = attempts.max(1);
        self
    }

    /// Hands over a spec made with [`Spec::replacing`] to all that [`Spec::open`] the original.
    #[must_use]
    pub fn with_spec(mut self, spec: Option<Spec>) -> Self {
        Arc::make_mut(&mut self.0).spec = spec;
        self
    }

    /// A scope for calls of the same trial that are not the agent's, such as a judge's or a
    /// simulated user's. It has its own transcript and error, and its waits count here too.
    #[must_use]
    pub fn aside(&self, purpose: CallPurpose) -> Self {
        let (record, kept) = Default::default();
        Self(Arc::new(Inner { purpose, record, kept, ..(*self.0).clone() }))
    }

    /// The scope that was entered. Outside any, a new one: of the harness's run if there is one,
    /// and otherwise without a cache or a budget.
    pub fn current() -> Self {
        CURRENT.try_with(Self::clone).unwrap_or_else(|_| match FALLBACK.get() {
            Some(fallback) => {
                let (clock, record, kept) = Default::default();
                Self(Arc::new(Inner { clock, record, kept, ..(*fallback.0).clone() }))
            }
            None => Self::new(RunContext::of_process(), 0, CallPurpose::Live),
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

    /// The run that it belongs to.
    pub fn run(&self) -> &RunContext {
        &self.0.run
    }

    /// The trial's number.
    pub fn trial(&self) -> u32 {
        self.0.trial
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
        let record = lock(&self.0.record);
        record.error.clone().or_else(|| record.refusal.clone())
    }

    /// The calls since the last time, with what the model said in each (its final answer too) and
    /// what tools answered. The latency is left at zero.
    pub fn take_transcript(&self) -> Transcript {
        mem::take(&mut lock(&self.0.record).transcript)
    }

    /// Takes a judge's replies out of the cache, unless it was told to hold all.
    pub fn discard_cached(&self) {
        for file in mem::take(&mut lock(&self.0.record).cache_files) {
            // Another run may have been quicker.
            let _ = fs::remove_file(file);
        }
    }

    /// Adds a message that no model wrote, such as a tool's output.
    pub fn record(&self, message: Message) {
        lock(&self.0.record).transcript.messages.push(message);
    }

    /// Adds a guard's review of what a model just said, which leaves the messages if it was withheld.
    pub fn record_review(&self, mut review: crate::rules::Review) {
        let Transcript { messages, reviews, .. } = &mut lock(&self.0.record).transcript;
        let at = messages.iter().rposition(|message| *message == review.message);
        let before = messages[..at.unwrap_or(messages.len())].iter();
        review.after = before.filter(|said| matches!(said, Message::Assistant { .. })).count();
        if let Some(at) = at.filter(|_| review.withheld()) {
            messages.remove(at);
        }
        reviews.push(review);
    }

    /// The same scope, for something that it keeps. Holding the scope itself would be a cycle.
    #[cfg(feature = "proxy")]
    pub(crate) fn detached(&self) -> Self {
        Self(Arc::new(Inner { kept: OnceLock::new(), ..(*self.0).clone() }))
    }

    #[cfg(feature = "proxy")]
    pub(crate) fn kept(&self) -> &Kept {
        self.0.kept.get_or_init(Arc::default)
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.0.clock
    }

    pub(crate) fn spec(&self) -> Option<&Spec> {
        self.0.spec.as_ref()
    }

    pub(crate) fn payer(&self) -> Option<&CacheOwner> {
        self.0.payer.as_deref()
    }

    /// Notes the place of a call in the cache.
    pub(crate) fn cached_at(&self, file: impl FnOnce() -> PathBuf) {
        if (self.0.purpose, self.0.run.settings().cache.mode)
            == (CallPurpose::Judge, CacheMode::Auto)
        {
            lock(&self.0.record).cache_files.push(file());
        }
    }

    /// How a call is retried, given its client's own setting.
    pub(crate) fn retry(&self, own: Option<RetrySettings>) -> RetrySettings {
        let retry = own.unwrap_or(self.0.run.settings().retry);
        RetrySettings {
            times: retry.times.saturating_add(1).saturating_mul(self.0.patience) - 1,
            ..retry
        }
    }

    pub(crate) fn may_reuse(&self) -> bool {
        match self.0.run.settings().cache.mode {
            CacheMode::Auto => self.0.purpose != CallPurpose::Live,
            CacheMode::All | CacheMode::Replay => true,
            CacheMode::Off => false,
        }
    }

    pub(crate) fn answered(&self, call: ModelCall, message: Option<Message>) {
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
        let transcript = &mut lock(&self.0.record).transcript;
        transcript.calls.push(call);
        transcript.messages.extend(message);
    }

    #[cfg(feature = "proxy")]
    pub(crate) fn set_refusal(&self, refusal: Option<ProviderError>) {
        lock(&self.0.record).refusal = refusal;
    }

    pub(crate) fn struck(&self, error: &ProviderError) {
        if error.kind() != ProviderErrorKind::Generation {
            lock(&self.0.record).error.get_or_insert_with(|| error.clone());
        }
        if error.kind().is_fatal() {
            self.0.run.stop(error.clone());
        }
    }

    /// Counts a request, and says how many like it came before.
    pub(crate) fn repeat(&self, request: u128) -> u32 {
        let mut record = lock(&self.counting().0.record);
        let count = record.repeats.entry(request).or_default();
        mem::replace(count, *count + 1)
    }

    /// Lets the next such request take the place of one that came to nothing.
    pub(crate) fn unrepeat(&self, request: u128, repeat: u32) {
        if let Some(count) = lock(&self.counting().0.record).repeats.get_mut(&request)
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

/// How long a scope's transcript was at some time.
#[cfg(any(feature = "proxy", all(feature = "http", feature = "json-schema")))]
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    messages: usize,
    calls: usize,
    reviews: usize,
}

#[cfg(any(feature = "proxy", all(feature = "http", feature = "json-schema")))]
impl Scope {
    pub(crate) fn mark(&self) -> Mark {
        let Transcript { messages, calls, reviews, .. } = &lock(&self.0.record).transcript;
        Mark { messages: messages.len(), calls: calls.len(), reviews: reviews.len() }
    }

    /// A copy of what was recorded after `mark`.
    pub(crate) fn transcript_since(&self, mark: Mark) -> Transcript {
        let all = &lock(&self.0.record).transcript;
        let earlier = all.messages.iter().take(mark.messages);
        let said = earlier.filter(|said| matches!(said, Message::Assistant { .. })).count();
        let mut since = Transcript::default();
        since.messages.extend(all.messages.iter().skip(mark.messages).cloned());
        since.calls.extend(all.calls.iter().skip(mark.calls).cloned());
        since.reviews.extend(all.reviews.iter().skip(mark.reviews).cloned());
        since
            .reviews
            .iter_mut()
            .for_each(|review| review.after = review.after.saturating_sub(said));
        since
    }
}

/// Leaves out the transcript, in which a model may have repeated a key.
impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Scope(trial {}, {:?})", self.0.trial, self.0.purpose)
    }
}
