use std::{collections::HashSet, fmt, sync::atomic::Ordering::Relaxed, time::Instant};

use bytes::Bytes;
use forge_harness_core::ModelCall;
use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Completion, Endpoint, Listener, Protocol, Response, StreamUpdate, Token, adjust, cache::Slot,
    list_price, transport, wait,
};
use crate::{
    ProviderError, ProviderErrorKind as Kind,
    calls::{Price, RetrySettings, Scope},
    runtime::within,
};

/// A call to a model, ready to go.
#[derive(Clone)]
#[non_exhaustive]
pub struct Request {
    /// The format of the body.
    pub protocol: Protocol,
    /// Where it goes.
    pub endpoint: Endpoint,
    /// The JSON, which is sent as it is.
    pub body: Bytes,
    /// The model that the body names.
    pub model: String,
    /// Its price, in place of the run's.
    pub price: Option<Price>,
    /// How it is retried, in place of the run's way.
    pub retry: Option<RetrySettings>,
    /// The adjustments that may be made, a bit each: only to fields that we wrote ourselves.
    pub(crate) adjustable: u8,
    /// Whether a refusal of the prompt is left to the caller, and is no outage of the scope.
    pub(crate) caller_may_recover: bool,
    /// Why it can't be sent, such as a missing key. The cache may still answer it.
    pub(crate) unusable: Option<ProviderError>,
}

impl Request {
    /// A request with that JSON body.
    pub fn new(protocol: Protocol, endpoint: Endpoint, body: impl Into<Bytes>) -> Self {
        #[derive(Default, Deserialize)]
        struct Named {
            model: String,
        }

        let body = body.into();
        let Named { model } = serde_json::from_slice(&body).unwrap_or_default();
        Self {
            protocol,
            endpoint,
            body,
            model,
            price: None,
            retry: None,
            adjustable: 0,
            caller_may_recover: false,
            unusable: None,
        }
    }

    /// Gets the reply from the cache or the server, and records the call or its error in `scope`.
    pub async fn send(
        &self,
        scope: &Scope,
        listener: &mut Listener<'_>,
    ) -> Result<Response, ProviderError> {
        let mut response = self.conclude(self.attempt(scope, listener).await, scope)?;
        response.filter.take().map_or(Ok(response), Err)
    }

    /// Gets the reply, and records nothing yet.
    pub(crate) async fn attempt(
        &self,
        scope: &Scope,
        listener: &mut Listener<'_>,
    ) -> Result<Response, ProviderError> {
        let slot = Slot::new(self, scope);
        let answered = self.answer(scope, slot.as_ref(), listener).await;
        let mut response = answered.inspect_err(|_| slot.iter().for_each(Slot::release))?;
        response.completion.slot = slot;
        Ok(response)
    }

    /// Records what came of an [attempt](Self::attempt).
    pub(crate) fn conclude(
        &self,
        mut answered: Result<Response, ProviderError>,
        scope: &Scope,
    ) -> Result<Response, ProviderError> {
        match &mut answered {
            Ok(response) => self.record(response, scope),
            Err(error) => {
                if error.kind() == Kind::Generation {
                    // It was paid for, though the server does not say how much.
                    let mut call = ModelCall::default();
                    call.model.clone_from(&self.model);
                    scope.answered(call, None);
                }
                tracing::warn!(%error, "model call failed");
                if !(self.caller_may_recover && error.kind().is_of_prompt()) {
                    scope.struck(error);
                }
            }
        }
        answered
    }

    async fn answer(
        &self,
        scope: &Scope,
        slot: Option<&Slot>,
        listener: &mut Listener<'_>,
    ) -> Result<Response, ProviderError> {
        check_running(scope)?;
        if let Some((call, body)) = slot.map(Slot::load).transpose()?.flatten() {
            let mut response = Response::cached(self.protocol, call, &body, listener)?;
            self.set_cost(&mut response.completion, scope);
            return Ok(response);
        }
        if slot.is_some_and(Slot::is_replay) {
            let message = "the call is not in the cache, and `FORGE_CACHE=replay` sends none; record it with `FORGE_CACHE=all`";
            return Err(ProviderError::new(Kind::Cache, message).at(self));
        }
        self.unusable.clone().map_or(Ok(()), Err)?;
        scope.run().admit(!self.endpoint.is_loopback())?;
        list_price::prepare(&self.endpoint, &self.model);
        let mut response = self.fetch(scope, listener).await?;
        self.set_cost(&mut response.completion, scope);
        self.check_input(&mut response.completion.call);
        slot.inspect(|slot| slot.store(&response));
        Ok(response)
    }

    /// Asks the server, as often as it takes and is allowed.
    async fn fetch(
        &self,
        scope: &Scope,
        listener: &mut Listener<'_>,
    ) -> Result<Response, ProviderError> {
        let run = scope.run();
        let route = run.route(&self.to_string());
        let retry = scope.retry(self.retry);
        let mut adjustments = route.adjustments.load(Relaxed) & self.adjustable;
        let mut retries = 0;
        loop {
            let permit = match route.limiter.unlimited() {
                Some(permit) => permit,
                None => {
                    let _waiting = scope.clock().wait(Instant::now());
                    route.limiter.queue().await
                }
            };
            check_running(scope)?;
            let (body, notes) = match adjust::apply(&self.body, adjustments) {
                Some((body, notes)) => (Bytes::from(body), notes),
                None => (self.body.clone(), Vec::new()),
            };
            let (started, mut heard) = (Instant::now(), false);
            let mut listen = |progress: StreamUpdate<'_>| {
                heard = true;
                listener(progress);
            };
            let error =
                match transport::exchange(self.protocol, &self.endpoint, body.clone(), &mut listen)
                    .await
                {
                    Ok(mut response) => {
                        permit.succeeded();
                        route.adjustments.fetch_or(adjustments, Relaxed);
                        response.completion.call.latency = started.elapsed();
                        response
                            .completion
                            .call
                            .warnings
                            .extend(notes.into_iter().map(String::from));
                        return Ok(response);
                    }
                    Err(error) if error.kind() == Kind::Filtered => {
                        return Ok(Response::filtered(error));
                    }
                    Err(error) => error,
                };
            if error.kind() == Kind::RateLimit {
                permit.throttled()
            } else {
                drop(permit)
            }

            let further = adjust::asked_by(&error, &body, self.adjustable & !adjustments);
            if further.is_none() && (!error.kind().is_retryable() || retries == retry.times) {
                return Err(match retries {
                    0 => error.at(self),
                    _ => error.at(format_args!("{self}, after {} requests", retries + 1)),
                });
            }
            // The failed request is lost time too, and no more the agent's than the wait.
            let _waiting = scope.clock().wait(started);
            if heard {
                listener(StreamUpdate::Token(Token::Restart));
            }
            if let Some(further) = further {
                adjustments |= further;
                continue;
            }
            let wait = wait::before(retries, error.retry_after(), retry);
            tracing::info!(%error, ?wait, "retrying model call");
            within(wait, run.stopped()).await;
            retries += 1;
        }
    }

    /// The provider's own figure stands, then the user's price, then the list price. Without any,
    /// the cost stays unknown.
    fn set_cost(&self, Completion { call, tokens, .. }: &mut Completion, scope: &Scope) {
        if let (None, Some(tokens)) = (call.cost, *tokens) {
            let prices = &scope.run().settings().prices;
            let set = || [&self.model, &call.model].into_iter().find_map(|name| prices.get(name));
            call.cost =
                self.price.as_ref().or_else(set).map(|price| tokens.cost(*price)).or_else(|| {
                    // The reply names the model behind an alias or a deployment.
                    let mut names = [&call.model, &self.model].into_iter();
                    names.find_map(|name| list_price::cost(&self.endpoint, name, tokens, scope))
                });
        }
        if call.model.is_empty() {
            call.model.clone_from(&self.model);
        }
    }

    /// Ollama cuts a long prompt and answers as if it had not. Text has about four bytes a token,
    /// so twice that is suspect, unless files make up the bulk.
    fn check_input(&self, call: &mut ModelCall) {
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

    fn record(&self, Response { completion, filter, .. }: &mut Response, scope: &Scope) {
        // Made-up ids come from the request, so that they are unique and a replay makes the same.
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
        scope.answered(completion.call.clone(), message);
        scope.run().require_countable(&completion.call);
    }
}

fn check_running(scope: &Scope) -> Result<(), ProviderError> {
    scope.run().fatal().cloned().map_or(Ok(()), Err)
}

/// The model and its address.
impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.model, self.endpoint)
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Request({self})")
    }
}
