use std::{fmt, sync::Arc};

use forge_harness_core::{json, redact};
use reqwest::Method;
use serde::Serialize;
use serde_json::Value;

use super::{
    process::stop_run,
    protocol::{self, TurnRequest, TurnResponse},
    run_turn,
};
use crate::{
    Agent, Error, ProviderError, ProviderErrorKind as Kind, Reply, Result, Turn,
    calls::Scope,
    proxy::{ProxySettings, ProxyUrl, Upstream},
    wire::{Endpoint, transport},
};

type WriteBody = dyn Fn(&Turn) -> serde_json::Result<String> + Send + Sync;

/// An agent behind an HTTP endpoint. Each turn is one POST of JSON.
///
/// By default it sends the turn, and takes plain text or `{"answer": ..}` back. For an endpoint
/// with a format of its own, say what to send and where the answer is:
///
/// ```
/// use forge_harness_agent::{Agent, HttpAgent};
/// use serde_json::json;
///
/// fn bot() -> impl Agent {
///     HttpAgent::new("http://localhost:8000/chat")
///         .body(|turn| json!({"message": turn.text()}))
///         .answer_at("/reply/text")
/// }
/// ```
#[derive(Clone)]
#[must_use]
pub struct HttpAgent {
    endpoint: Result<Endpoint, ProviderError>,
    body: Option<Arc<WriteBody>>,
    pointer: Option<String>,
    proxy: ProxySettings,
}

impl HttpAgent {
    /// The agent at that URL.
    pub fn new(url: impl AsRef<str>) -> Self {
        let (body, pointer, proxy) = Default::default();
        Self { endpoint: Endpoint::new(url.as_ref()), body, pointer, proxy }
    }

    /// Sets a header. One that is named like a key, such as `authorization`, is redacted like one.
    pub fn header(self, name: &str, value: impl AsRef<str>) -> Self {
        Self { endpoint: self.endpoint.and_then(|it| it.header(name, value.as_ref())), ..self }
    }

    /// Sends this as JSON, in place of the turn.
    pub fn body<T: Serialize>(self, body: impl Fn(&Turn) -> T + Send + Sync + 'static) -> Self {
        Self { body: Some(Arc::new(move |turn| serde_json::to_string(&body(turn)))), ..self }
    }

    /// Takes the answer from that JSON pointer in the reply. The empty one is the whole reply.
    pub fn answer_at(self, pointer: impl Into<String>) -> Self {
        Self { pointer: Some(pointer.into()), ..self }
    }

    /// Sets where the proxy sends the model calls of an endpoint that uses the turn's `proxy`.
    pub fn upstream(mut self, upstream: impl Into<Upstream>) -> Self {
        self.proxy.upstream = upstream.into();
        self
    }

    fn read(&self, body: &str) -> Result<Reply> {
        let text = body.trim_start_matches('\u{feff}');
        let body = &*json::mended(text);
        if let Some(pointer) = &self.pointer {
            let json: Value = serde_json::from_str(body).map_err(|why| unusable(why, body))?;
            let answer = json.pointer(pointer).map(protocol::text).map(Reply::new);
            return answer.ok_or_else(|| unusable(format!("nothing is at `{pointer}`"), body));
        }
        match body.trim_start().as_bytes().first() {
            Some(b'{') => {
                let answer: TurnResponse =
                    serde_json::from_str(body).map_err(|why| unusable(why, body))?;
                let lacking = || Err(unusable("it has no `answer`; set `answer_at`", body));
                answer.into_reply().unwrap_or_else(lacking)
            }
            // Frameworks send a handler's string as JSON.
            _ => Ok(Reply::new(serde_json::from_str(body).unwrap_or_else(|_| text.to_owned()))),
        }
    }
}

impl Agent for HttpAgent {
    async fn respond(&mut self, turn: &Turn) -> Result<Reply> {
        let scope = Scope::current();
        let endpoint = self.endpoint.as_ref().map_err(|why| stop_run(&scope, why.message()))?;
        scope.run().note_address(endpoint).map_err(|why| stop_run(&scope, why.message()))?;
        // Another machine can't use the trial's folder or the proxy, and must not get the proxy's
        // token.
        let proxy_url =
            (self.body.is_none() && endpoint.is_loopback()).then(ProxyUrl::new).transpose()?;
        let ask = async |_: Option<&_>| {
            let body = match (&self.body, proxy_url) {
                (Some(body), _) => body(turn)?,
                (None, Some(proxy_url)) => {
                    TurnRequest::new(turn).local(turn).through(proxy_url).line()?
                }
                (None, None) => TurnRequest::new(turn).line()?,
            };
            match transport::plain(Method::POST, endpoint, "", body.into()).await {
                Ok(reply) => self.read(&reply),
                Err(error) => Err(classify_error(&error, endpoint, &scope)),
            }
        };
        run_turn(&scope, proxy_url, &self.proxy, ask).await
    }
}

/// Tells a wrong address, an outage and the agent's own error apart.
fn classify_error(error: &ProviderError, endpoint: &Endpoint, scope: &Scope) -> Error {
    let why = format!("the agent at {endpoint}: {}", error.message());
    let outage = match (error.status(), error.kind()) {
        (Some(300..=399 | 401 | 404 | 405 | 407), _) | (None, Kind::Setup) => {
            return stop_run(scope, &why);
        }
        (Some(429), _) => Kind::RateLimit,
        // 520 to 530 are Cloudflare's statuses for an origin that is down.
        (Some(408 | 502..=504 | 520..=530), _) => Kind::Server,
        (None, kind @ (Kind::Unreachable | Kind::Network)) => kind,
        _ => return why.into(),
    };
    ProviderError::new(outage, why)
        .with_status(error.status())
        .with_retry_after(error.retry_after())
        .into()
}

fn unusable(why: impl fmt::Display, body: &str) -> Error {
    redact(&format!("can't use the endpoint's reply: {why}: {:.300}", redact(body))).into()
}

impl fmt::Debug for HttpAgent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HttpAgent").field(&self.endpoint).finish()
    }
}
