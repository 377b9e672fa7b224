use std::{collections::HashSet, fmt, time::Instant};

use bytes::Bytes;
use forge_harness_core::{ModelCall, exchange::Exchange, lock};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Completion, Endpoint, Listener, ModelResponse, Protocol, Route, StreamUpdate, Token,
    adjust::{self, Adjustment},
    cache::CacheEntry,
    errors, retry_wait, transport,
    usage::{list_price, load_list_prices},
};
use crate::{
    ProviderError, ProviderErrorKind as Kind,
    calls::{Price, Scope, recorder::Lookup, settings::RetrySettings},
    runtime::within,
};

/// A call to a model, ready to be sent.
pub struct ModelRequest {
    pub(crate) protocol: Protocol,
    pub(crate) endpoint: Endpoint,
    /// The model that `body` names.
    pub(crate) model: String,
    pub(crate) body: Bytes,
    /// Its price, in place of the run's.
    pub(crate) price: Option<Price>,
    /// Its retry settings, in place of the run's.
    pub(crate) retry: Option<RetrySettings>,
    /// The adjustments that may be made. They touch only fields that this crate wrote.
    pub(crate) adjustable: &'static [Adjustment],
    /// Whether the caller may recover from a refused prompt, which then is not recorded as the
    /// scope's error.
    pub(crate) caller_may_recover: bool,
    /// Why it can't be sent, such as a missing key. The cache may still answer it.
    pub(crate) unusable: Option<ProviderError>,
}

impl ModelRequest {
    /// A request with that JSON body.
    pub fn new(
        protocol: Protocol,
        endpoint: Endpoint,
        model: &str,
        body: impl Into<Bytes>,
    ) -> Self {
        Self {
            protocol,
            endpoint,
            model: model.into(),
            body: body.into(),
            price: None,
            retry: None,
            adjustable: &[],
            caller_may_recover: false,
            unusable: None,
        }
    }

    /// Gets the reply from a recording, the cache or the server, and records the call or its error in `scope`.
    pub async fn send(
        &self,
        scope: &Scope,
        listener: &mut Listener<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        let mut response = self.conclude(self.attempt(scope, listener).await, scope)?;
        response.filter.take().map_or(Ok(response), Err)
    }

    /// Gets the reply, and records nothing yet.
    pub(crate) async fn attempt(
        &self,
        scope: &Scope,
        listener: &mut Listener<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        let entry = CacheEntry::new(self.protocol, &self.endpoint, &self.body, scope);
        let answered = self.answer(scope, entry.as_ref(), listener).await;
        let mut response = answered.inspect_err(|_| entry.iter().for_each(CacheEntry::release))?;
        response.completion.cache_entry = entry;
        Ok(response)
    }

    /// Records the result of an [attempt](Self::attempt) in the scope.
    pub(crate) fn conclude(
        &self,
        mut answered: Result<ModelResponse, ProviderError>,
        scope: &Scope,
    ) -> Result<ModelResponse, ProviderError> {
        match &mut answered {
            Ok(response) => self.record(response, scope),
            Err(error) => {
                if error.kind() == Kind::Generation {
                    // It was paid for, though the server does not say how much.
                    let mut call = ModelCall::default();
                    call.model.clone_from(&self.model);
                    scope.record_call(call, None);
                }
                tracing::warn!(%error, "model call failed");
                if !(self.caller_may_recover && error.kind().is_of_prompt()) {
                    scope.record_error(error);
                }
            }
        }
        answered
    }

    async fn answer(
        &self,
        scope: &Scope,
        entry: Option<&CacheEntry>,
        listener: &mut Listener<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        check_running(scope)?;
        let Some((recorder, auxiliary)) = scope.recorder() else {
            return self.load_or_fetch(scope, entry, listener).await;
        };
        let address = self.endpoint.address(self.protocol);
        let request = String::from_utf8_lossy(&self.body).into_owned();
        let answered = match recorder.look_up(&address, &request, auxiliary) {
            Lookup::Recorded(call, body) => self.repeat(call, &body, scope, listener),
            Lookup::Send => self.load_or_fetch(scope, entry, listener).await,
            Lookup::Refuse => {
                let message = "the request differs from the recording, so the replay ends here";
                let error = ProviderError::new(Kind::BadRequest, message);
                scope.record_error(&error);
                return Err(error);
            }
        };
        let (reply, mut call) = match &answered {
            Ok(response) if response.holds_key() => {
                (String::new(), response.completion.call.clone())
            }
            Ok(response) => (response.body.clone(), response.completion.call.clone()),
            // What the agent does about a refusal, such as shortening its prompt, is replayed too.
            Err(error)
                if self.caller_may_recover
                    && error.kind().is_of_prompt()
                    && error.body().is_some() =>
            {
                (errors::stored(error), ModelCall::default())
            }
            Err(_) => return answered,
        };
        call.cached = false;
        recorder.add(Exchange { address, auxiliary, request, reply, call });
        answered
    }

    /// The response that a stored call and the body of its reply make.
    fn repeat(
        &self,
        call: ModelCall,
        body: &str,
        scope: &Scope,
        listener: &mut Listener<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        let mut response = ModelResponse::cached(self.protocol, call, body, listener)?;
        self.set_cost(&mut response.completion, scope);
        Ok(response)
    }

    async fn load_or_fetch(
        &self,
        scope: &Scope,
        entry: Option<&CacheEntry>,
        listener: &mut Listener<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        if let Some((call, body)) = entry.map(CacheEntry::load).transpose()?.flatten() {
            return self.repeat(call, &body, scope, listener);
        }
        if entry.is_some_and(CacheEntry::is_replay) {
            let message = "the call is not in the cache, and `FORGE_CACHE=replay` sends none; record it with `FORGE_CACHE=all`";
            return Err(ProviderError::new(Kind::Cache, message).at(self));
        }
        self.unusable.clone().map_or(Ok(()), Err)?;
        scope.run().admit(!self.endpoint.is_loopback())?;
        load_list_prices(&self.endpoint, &self.model);
        let mut response = self.fetch(scope, listener).await?;
        self.set_cost(&mut response.completion, scope);
        self.warn_of_dropped_input(&mut response.completion.call);
        match entry {
            Some(_) if response.holds_key() => {
                scope.run().warn("a reply that holds a key was not cached");
            }
            Some(entry) => entry.store(&response.body, &response.completion.call),
            None => {}
        }
        Ok(response)
    }

    /// Sends the request, with adjustments and retries, until it succeeds or may not be retried.
    async fn fetch(
        &self,
        scope: &Scope,
        listener: &mut Listener<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        let run = scope.run();
        let route = Route::of(run, self.to_string());
        let retry = self.retry.unwrap_or(run.settings().retry);
        let mut adjustments = lock(&route.adjustments).clone();
        let (mut retries, most_retries) = (0, scope.retries(retry.times));
        loop {
            let permit = match route.limiter.unlimited() {
                Some(permit) => permit,
                None => {
                    let _waiting = scope.clock().wait(Instant::now());
                    route.limiter.queue().await
                }
            };
            check_running(scope)?;
            let chosen = self.adjustable.iter().copied().filter(|it| adjustments.contains(it));
            let (body, notes) = match adjust::apply(&self.body, chosen) {
                Some((body, notes)) => (Bytes::from(body), notes),
                None => (self.body.clone(), Vec::new()),
            };
            let (started, mut has_streamed) = (Instant::now(), false);
            let mut listen = |update: StreamUpdate<'_>| {
                has_streamed = true;
                listener(update);
            };
            let sent =
                transport::exchange(self.protocol, &self.endpoint, body.clone(), &mut listen);
            let error = match sent.await {
                Ok(mut response) => {
                    permit.succeeded();
                    lock(&route.adjustments).extend(adjustments);
                    let call = &mut response.completion.call;
                    call.latency = started.elapsed();
                    call.warnings.extend(notes.into_iter().map(String::from));
                    return Ok(response);
                }
                Err(error) if error.kind() == Kind::Filtered => {
                    return Ok(ModelResponse::filtered(error));
                }
                Err(error) => error,
            };
            if error.kind() == Kind::RateLimit {
                permit.throttled()
            } else {
                drop(permit)
            }

            let mut untried = self.adjustable.iter().filter(|it| !adjustments.contains(it));
            let further = untried.find(|it| it.answers(&error, &body));
            if further.is_none() && (!error.kind().is_retryable() || retries == most_retries) {
                return Err(match retries {
                    0 => error.at(self),
                    _ => error.at(format_args!("{self}, after {} requests", retries + 1)),
                });
            }
            // Neither the failed request nor the wait counts as the agent's latency.
            let _waiting = scope.clock().wait(started);
            if has_streamed {
                listener(StreamUpdate::Token(Token::Restart));
            }
            if let Some(further) = further {
                adjustments.insert(*further);
                continue;
            }
            let wait = retry_wait::before(retries, error.retry_after(), retry);
            tracing::info!(%error, ?wait, "retrying model call");
            within(wait, run.stopped()).await;
            retries += 1;
        }
    }

    /// Sets the cost to the provider's own figure, else by the user's price, else by the list
    /// price. Without any of them it stays unknown.
    fn set_cost(&self, Completion { call, tokens, .. }: &mut Completion, scope: &Scope) {
        if let (None, Some(tokens)) = (call.cost, *tokens) {
            let prices = &scope.run().settings().prices;
            let [asked, answered] = [&self.model, &call.model];
            let set = self.price.or_else(|| prices.get(asked).or(prices.get(answered)).copied());
            // The request's name may be an alias or a deployment, so the reply's comes first.
            let listed = |name| list_price(&self.endpoint, name, tokens, scope);
            let cost = set.map(|price| tokens.cost(price));
            call.cost = cost.or_else(|| listed(answered)).or_else(|| listed(asked));
        }
        if call.model.is_empty() {
            call.model.clone_from(&self.model);
        }
    }

    /// Ollama silently cuts a long prompt. Text has about four bytes a token, so over eight is
    /// suspect, unless attachments make up the bulk.
    fn warn_of_dropped_input(&self, call: &mut ModelCall) {
        let bytes = self.body.len() as u64;
        if let Some(usage) = call.usage
            && self.protocol == Protocol::Chat
            && bytes > 8000
            && (1..bytes / 8).contains(&usage.input)
            && !String::from_utf8_lossy(&self.body).contains("base64")
        {
            call.warnings.push(format!(
                "the server probably dropped input: it read only {} tokens of a long prompt; raise its context size",
                usage.input
            ));
        }
    }

    fn record(&self, ModelResponse { completion, filter, .. }: &mut ModelResponse, scope: &Scope) {
        // A missing or duplicate id is derived from the request, so that a replay gets the same.
        let mut ids = HashSet::new();
        for (number, call) in completion.tool_calls.iter_mut().enumerate() {
            if call.id.is_empty() || !ids.insert(call.id.clone()) {
                call.id = format!("call_{:08x}_{number}", xxh3_64(&self.body) >> 32);
            }
        }
        let ModelCall { model, usage, cost, latency, cached, warnings, .. } = &completion.call;
        for warning in warnings {
            tracing::warn!(model, warning);
            scope.run().warn(&format!("{self}: {warning}"));
        }
        tracing::debug!(model, ?usage, ?cost, ?latency, cached, "model call");
        if completion.call.refusal.is_some() {
            scope.run().warn(&format!(
                "{self}: the provider refused some calls; `refused()` checks for that"
            ));
        }
        let speaks = !matches!(self.protocol, Protocol::Compaction | Protocol::Embeddings);
        let message = (speaks && filter.is_none()).then(|| completion.message());
        scope.record_call(completion.call.clone(), message);
        scope.run().require_countable(&completion.call);
    }
}

fn check_running(scope: &Scope) -> Result<(), ProviderError> {
    scope.run().fatal().cloned().map_or(Ok(()), Err)
}

/// The model and its address.
impl fmt::Display for ModelRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.model, self.endpoint)
    }
}
