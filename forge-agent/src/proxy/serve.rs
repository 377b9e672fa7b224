//! Authenticates and serves one request of a client.

use std::io;

use bytes::Bytes;
use forge_harness_core::{Secret, redact};
use http_body_util::{BodyExt, Limited};
use hyper::{
    HeaderMap, Method, Request, Response, StatusCode, body::Incoming, header::HeaderName,
    http::request::Parts,
};
use serde_json::Value;

use super::{
    client_request::ClientRequest,
    guarded::{GuardedRequest, remove_thinking},
    respond::{self, EVENTS, ErrorResponse, JSON, relay},
    session::ProxySession,
    upstream::follow_azure_client,
};
use crate::{
    Provider, ProviderError, Token,
    server::Body,
    wire::{
        ModelRequest, ModelResponse, Protocol, SseEvent, StreamUpdate, adjust::Adjustment,
        transport,
    },
};

/// The largest request that is read.
const MOST_BYTES: usize = 64 << 20;

/// The client's headers that change what a server does. Its key is never passed on.
const PASSED_ON: [&str; 5] =
    ["anthropic-version", "anthropic-beta", "openai-beta", "openai-organization", "openai-project"];

/// When the client gets a stream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Delivery {
    /// Once it is complete, so that a broken stream can be retried without the client seeing it.
    Whole,
    /// As it comes, unless a guard has to see it first. One that breaks ends in an error.
    Live,
}

pub(super) async fn serve(
    request: Request<Incoming>,
    session: &ProxySession,
    delivery: Delivery,
) -> Response<Body> {
    answer(request, session, delivery).await.unwrap_or_else(Into::into)
}

async fn answer(
    request: Request<Incoming>,
    session: &ProxySession,
    delivery: Delivery,
) -> Result<Response<Body>, ErrorResponse> {
    let (head, body) = request.into_parts();
    let body = Limited::new(body, MOST_BYTES).collect().await.map_err(|error| {
        let message = format!("can't read a request of at most {} MiB: {error}", MOST_BYTES >> 20);
        ErrorResponse::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    })?;
    let (path, body) = (path_of(&head), body.to_bytes());
    let Some(protocol) = Protocol::at(path).filter(|_| head.method == Method::POST) else {
        return pass_through(&head, body, session).await;
    };

    let mut call = ClientRequest::read(protocol, &body).map_err(|error| {
        let message = format!("the request is no JSON object: {error}");
        ErrorResponse::new(StatusCode::BAD_REQUEST, message)
    })?;
    session.record_results(&call);
    let guarded = match protocol {
        Protocol::Compaction => None,
        _ => GuardedRequest::start(session, &call)?,
    };
    let model: String = call.get("model").unwrap_or_default();
    let mut request = outgoing(session, protocol, protocol.path(), &model, &head)?;
    (request.body, request.caller_may_recover) = (body, true);
    if delivery == Delivery::Live && guarded.is_none() && call.is_stream() {
        return relay(request, session.scope.clone()).await;
    }
    let unasked_usage = delivery == Delivery::Whole && call.ask_for_usage();
    if unasked_usage {
        (request.body, request.adjustable) = (call.body().into(), &[Adjustment::DropStreamOptions]);
    }

    let (response, mut events) = first_accepted(request, call, guarded, session).await?;
    session.await_results(response.completion.tool_calls);
    if !response.streamed {
        return Ok(respond::whole(JSON, response.body));
    }
    // Remove the usage chunk: a client that did not ask for it reads `choices[0]` of every chunk.
    if unasked_usage && let Some(last) = events.iter().rposition(|event| event.data != "[DONE]") {
        let chunk: Value = serde_json::from_str(&events[last].data).unwrap_or_default();
        if chunk["choices"][0].is_null() {
            events.remove(last);
        }
    }
    Ok(respond::whole(EVENTS, events.iter().map(SseEvent::to_string).collect()))
}

/// The path of a request, without the client's number.
fn path_of(head: &Parts) -> &str {
    let path = head.uri.path();
    let below = path.trim_start_matches('/').trim_start_matches(|c: char| c.is_ascii_digit());
    if below.starts_with('/') { below } else { path }
}

/// Forwards requests that are no model calls, such as listing models. They are not recorded or
/// counted.
async fn pass_through(
    head: &Parts,
    body: Bytes,
    session: &ProxySession,
) -> Result<Response<Body>, ErrorResponse> {
    let is_anthropic = head.headers.contains_key("anthropic-version");
    let served = [
        (Method::GET, "models", if is_anthropic { Protocol::Messages } else { Protocol::Chat }),
        (Method::POST, "messages/count_tokens", Protocol::Messages),
        (Method::POST, "responses/input_tokens", Protocol::Responses),
    ];
    let asked = path_of(head);
    let found = served.into_iter().find(|it| head.method == it.0 && asked.ends_with(it.1));
    let Some((method, path, protocol)) = found else {
        let served = "chat/completions, responses, embeddings and messages";
        let message = format!("the proxy serves {served}, not {} {asked:.200}", head.method);
        session.scope.run().warn(&redact(&message));
        return Err(ErrorResponse::new(StatusCode::NOT_FOUND, message));
    };
    let request = outgoing(session, protocol, path, "", head)?;
    request.unusable.map_or(Ok(()), Err)?;
    Ok(respond::whole(JSON, transport::plain(method, &request.endpoint, path, body).await?))
}

/// A request to the upstream, as yet without a body. The client's path ends in `path`.
fn outgoing(
    session: &ProxySession,
    protocol: Protocol,
    path: &str,
    model: &str,
    head: &Parts,
) -> Result<ModelRequest, ProviderError> {
    let base = path_of(head).strip_suffix(path).unwrap_or_default();
    let upstream = session.settings.upstream.serving(protocol, base);
    let mut request = upstream.blank_request(protocol, model, &session.scope)?;
    if upstream.named_provider() == Some(Provider::Azure) {
        follow_azure_client(&mut request.endpoint, base, head.uri.query().unwrap_or_default());
    }
    for name in PASSED_ON {
        let value = head.headers.get(name).cloned();
        request.endpoint.headers.extend(value.map(|it| (HeaderName::from_static(name), it)));
    }
    Ok(request)
}

/// The first reply that arrives whole and that the guard lets through, with its events.
async fn first_accepted(
    mut request: ModelRequest,
    mut call: ClientRequest,
    mut guarded: Option<GuardedRequest<'_>>,
    session: &ProxySession,
) -> Result<(ModelResponse, Vec<SseEvent>), ErrorResponse> {
    let mut has_hidden = false;
    loop {
        let mut events = Vec::new();
        let mut listener = |update: StreamUpdate<'_>| match update {
            StreamUpdate::Event(event) => events.push(event.clone()),
            StreamUpdate::Token(Token::Restart) => events.clear(),
            StreamUpdate::Token(Token::Text(_)) => {}
        };
        let answered = request.send(&session.scope, &mut listener).await;
        session.note_outcome(answered.as_ref());
        let mut response = answered?;
        let withheld = match &mut guarded {
            Some(guarded) => guarded.withholds(&response.completion, &mut call).await?,
            None => false,
        };
        if withheld {
            (request.body, has_hidden) = (call.body().into(), true);
            continue;
        }
        if has_hidden {
            remove_thinking(&call, &mut response.body, &mut events);
        }
        return Ok((response, events));
    }
}

/// A key that nobody can guess. As a [`Secret`], it is redacted like a provider's.
pub(super) fn random_token() -> io::Result<Secret> {
    let mut bytes = [0; 16];
    #[allow(deprecated, reason = "that is about key exchange, not random numbers")]
    let source = rustls::crypto::ring::default_provider().secure_random;
    source.fill(&mut bytes).map_err(|_| io::Error::other("the system has no random numbers"))?;
    Ok(Secret::new(&format!("forge-{:032x}", u128::from_le_bytes(bytes))))
}

/// Whether a request carries the token where a client puts its key.
pub(super) fn has_token(token: &Secret, headers: &HeaderMap) -> bool {
    let token = token.expose().as_bytes();
    let keys = ["authorization", "x-api-key", "api-key"].map(|name| headers.get(name));
    keys.into_iter().flatten().any(|key| {
        let key = key.as_bytes().strip_prefix(b"Bearer ").unwrap_or(key.as_bytes());
        // Every byte is compared, so that the time taken says nothing about the token.
        key.len() == token.len() && key.iter().zip(token).fold(0, |sum, (a, b)| sum | a ^ b) == 0
    })
}
