//! What the proxy sends back: a whole body, a stream as it arrives, or an error.

use std::fmt;

use bytes::Bytes;
use forge_harness_core::redact;
use futures_util::{Stream, StreamExt, stream};
use http_body_util::StreamBody;
use hyper::{
    Response, StatusCode,
    body::Frame,
    header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderValue},
};
use serde_json::json;
use tokio::{sync::mpsc, task::JoinSet};

use crate::{
    ProviderError, ProviderErrorKind, ProviderErrorKind as Kind, Token,
    calls::Scope,
    raw_object::RawObject,
    server::Body,
    wire::{ModelRequest, SseEvent, StreamUpdate},
};

pub(super) const JSON: &str = "application/json";
pub(super) const EVENTS: &str = "text/event-stream";

pub(super) fn whole(content_type: &'static str, body: String) -> Response<Body> {
    let length = body.len();
    let mut response = streamed(content_type, stream::iter([body]));
    response.headers_mut().insert(CONTENT_LENGTH, length.into());
    response
}

pub(super) fn streamed(
    content_type: &'static str,
    pieces: impl Stream<Item = String> + Send + 'static,
) -> Response<Body> {
    let frames = pieces.map(|piece| Ok(Frame::data(Bytes::from(piece))));
    let mut response = Response::new(StreamBody::new(frames.boxed()));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// An error, in a form that the clients of both OpenAI and Anthropic read.
#[derive(Debug)]
pub(super) struct ErrorResponse {
    status: StatusCode,
    code: &'static str,
    message: String,
    /// The upstream's own error body, which the client gets in place of ours.
    body: Option<String>,
}

impl ErrorResponse {
    pub fn new(status: StatusCode, message: impl fmt::Display) -> Self {
        Self { status, code: "proxy_error", message: message.to_string(), body: None }
    }

    pub fn no_token() -> Self {
        let message = "the proxy serves only callers that send its token as their key; \
                       a child agent finds it in OPENAI_API_KEY and ANTHROPIC_API_KEY";
        Self { code: "invalid_api_key", ..Self::new(StatusCode::UNAUTHORIZED, message) }
    }

    pub fn withheld(why: &str) -> Self {
        let message = format!("the guard withheld the model's message: {why}");
        Self { code: "tool_use_failed", ..Self::new(StatusCode::UNPROCESSABLE_ENTITY, message) }
    }

    /// The error as an event, for a stream whose status has been sent already.
    pub fn event(&self) -> SseEvent {
        SseEvent { name: Some("error".into()), data: self.json() }
    }

    fn json(&self) -> String {
        let error = json!({"type": self.code, "code": self.code, "message": redact(&self.message)});
        json!({"type": "error", "error": error}).to_string()
    }
}

impl From<ProviderError> for ErrorResponse {
    fn from(error: ProviderError) -> Self {
        let (usual, code) = match error.kind() {
            Kind::RateLimit => (StatusCode::TOO_MANY_REQUESTS, "rate_limit_exceeded"),
            Kind::Quota | Kind::Budget => (StatusCode::PAYMENT_REQUIRED, "insufficient_quota"),
            Kind::Auth => (StatusCode::UNAUTHORIZED, "authentication_error"),
            Kind::TooLong => (StatusCode::BAD_REQUEST, "context_length_exceeded"),
            Kind::Generation => (StatusCode::BAD_REQUEST, "tool_use_failed"),
            Kind::Filtered => (StatusCode::BAD_REQUEST, "content_filter"),
            Kind::NotFound => (StatusCode::NOT_FOUND, "not_found_error"),
            Kind::BadRequest | Kind::Setup | Kind::Cache => {
                (StatusCode::BAD_REQUEST, "invalid_request_error")
            }
            _ => (StatusCode::BAD_GATEWAY, "api_error"),
        };
        let given = error.status().filter(|status| *status >= 400);
        let status = given.and_then(|status| status.try_into().ok()).unwrap_or(usual);
        let is_object = |body: &&str| serde_json::from_str::<RawObject>(body).is_ok();
        let body = error.body().filter(is_object).map(Into::into);
        Self { status, code, message: error.message().into(), body }
    }
}

impl From<ErrorResponse> for Response<Body> {
    fn from(error: ErrorResponse) -> Self {
        let mut response = whole(JSON, error.body.clone().unwrap_or_else(|| error.json()));
        *response.status_mut() = error.status;
        // The proxy has made its own retries, and this header keeps the official clients from
        // adding theirs.
        response.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
        response
    }
}

enum StreamPiece {
    Event(String),
    /// The server answered without a stream.
    Json(String),
    Failed(ProviderError),
}

pub(super) async fn relay(
    request: ModelRequest,
    scope: Scope,
) -> Result<Response<Body>, ErrorResponse> {
    let (sender, mut pieces) = mpsc::unbounded_channel();
    let cut = || ProviderError::new(ProviderErrorKind::Network, "the model's stream broke off");
    // Dropping the set cancels the call: when the client leaves, and after a broken stream, which a
    // retry would repeat.
    let mut sending = JoinSet::new();
    sending.spawn(async move {
        let send = |piece| drop(sender.send(piece));
        let mut listener = |update: StreamUpdate<'_>| match update {
            StreamUpdate::Event(event) => send(StreamPiece::Event(event.to_string())),
            StreamUpdate::Token(Token::Restart) => send(StreamPiece::Failed(cut())),
            StreamUpdate::Token(Token::Text(_)) => {}
        };
        match request.send(&scope, &mut listener).await {
            Ok(response) if response.streamed => {}
            Ok(response) => send(StreamPiece::Json(response.body)),
            Err(error) => send(StreamPiece::Failed(error)),
        }
    });
    let first = match pieces.recv().await.ok_or_else(cut)? {
        StreamPiece::Event(first) => first,
        StreamPiece::Json(body) => return Ok(whole(JSON, body)),
        StreamPiece::Failed(error) => return Err(error.into()),
    };
    let rest = stream::unfold(Some((pieces, sending)), |state| async {
        let (mut pieces, sending) = state?;
        // Events that have arrived together leave together.
        let (mut text, mut next) = (String::new(), Some(pieces.recv().await?));
        while let Some(piece) = next {
            match piece {
                StreamPiece::Event(more) | StreamPiece::Json(more) => text += &more,
                StreamPiece::Failed(error) => {
                    return Some((text + &ErrorResponse::from(error).event().to_string(), None));
                }
            }
            next = pieces.try_recv().ok();
        }
        Some((text, Some((pieces, sending))))
    });
    Ok(streamed(EVENTS, stream::iter([first]).chain(rest)))
}
