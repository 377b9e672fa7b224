use std::{io, time::Duration};

use bytes::Bytes;
use forge_harness_core::Usage;
use futures_util::{StreamExt, stream};
use http_body_util::StreamBody;
use hyper::{
    Response, StatusCode,
    body::Frame,
    header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};
use serde_json::{Value, json};

use super::{
    Received,
    render::{self, ScriptedReply},
};
use crate::server::Body;

/// What the mock does with one request. Text and tool calls are written in the request's protocol,
/// and streamed if it asks for that.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Answer {
    reply: ScriptedReply,
    /// A body that is sent in place of `reply`.
    raw: Option<Bytes>,
    status: StatusCode,
    headers: HeaderMap,
    delay: Duration,
    chunk_size: Option<usize>,
    cut: bool,
}

impl Answer {
    /// The model says this.
    pub fn text(text: impl Into<String>) -> Self {
        let reply = ScriptedReply { text: text.into(), ..ScriptedReply::default() };
        Self { reply, ..Self::default() }
    }

    /// The model calls a tool. Arguments that are a JSON string are sent as they are, well-formed
    /// or not.
    pub fn tool_call(name: impl Into<String>, arguments: Value) -> Self {
        Self::default().and_tool_call(name, arguments)
    }

    /// The server answers with that status and an error that holds `message`.
    pub fn error(status: u16, message: &str) -> Self {
        let error = json!({"type": "error", "error": {"type": "mock_error", "message": message}});
        Self::raw(error.to_string()).status(status)
    }

    /// The provider's content filter refuses the prompt, with a 400 as Azure's does.
    pub fn filtered() -> Self {
        let message = "The prompt triggered the content management policy.";
        let error = json!({"code": "content_filter", "param": "prompt", "message": message});
        Self::raw(json!({"error": error}).to_string()).status(400)
    }

    /// The server answers with exactly this body.
    pub fn raw(body: impl Into<Vec<u8>>) -> Self {
        Self { raw: Some(body.into().into()), ..Self::default() }
    }

    /// The server streams one event for each of these data.
    pub fn events(data: impl IntoIterator<Item = impl ToString>) -> Self {
        let events = data.into_iter().map(|data| format!("data: {}\n\n", data.to_string()));
        Self::raw(events.collect::<String>()).header("content-type", "text/event-stream")
    }

    /// The model also calls this tool.
    pub fn and_tool_call(mut self, name: impl Into<String>, arguments: Value) -> Self {
        self.reply.tool_calls.push((name.into(), arguments));
        self
    }

    /// The model thinks this first: in a signed block, a reasoning item or `reasoning_content`.
    pub fn thinking(mut self, thought: impl Into<String>) -> Self {
        self.reply.thought = Some(thought.into());
        self
    }

    /// Reports these tokens, in place of one for every four bytes.
    pub fn usage(mut self, input: u64, output: u64) -> Self {
        self.reply.usage = Some(Usage { input, output });
        self
    }

    /// The model stops at its token limit.
    pub fn truncated(mut self) -> Self {
        self.reply.truncated = true;
        self
    }

    /// Sets the HTTP status. Panics if it is none.
    pub fn status(self, status: u16) -> Self {
        Self { status: status.try_into().expect("not an HTTP status"), ..self }
    }

    /// Sets a header. Panics if HTTP does not allow it.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        let name = HeaderName::try_from(name).expect("not a header's name");
        self.headers.insert(name, value.try_into().expect("not a header's value"));
        self
    }

    /// Waits before it answers. Other requests go on.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Sends the body in pieces of that many bytes.
    pub fn in_chunks(self, bytes: usize) -> Self {
        Self { chunk_size: Some(bytes.max(1)), ..self }
    }

    /// Breaks the connection halfway through the body.
    pub fn cut(self) -> Self {
        Self { cut: true, ..self }
    }

    /// Applies a token limit. A reply that needs more is cut during its thinking, before any text.
    pub(super) fn limited_to(mut self, limit: u64) -> Self {
        if let Some(usage) = self.reply.usage.filter(|usage| usage.output > limit) {
            let (thought, usage) = (self.reply.thought, Some(Usage { output: limit, ..usage }));
            self.reply =
                ScriptedReply { thought, usage, truncated: true, ..ScriptedReply::default() };
        }
        self
    }

    pub(super) async fn deliver(mut self, request: &Received) -> Response<Body> {
        if !self.delay.is_zero() {
            tokio::time::sleep(self.delay).await;
        }
        let (mut body, content_type) = match (self.raw, request.protocol()) {
            (Some(raw), _) => (raw, render::JSON),
            (None, Some(protocol)) => render::body(&self.reply, protocol, request),
            (None, None) => {
                self.status = StatusCode::NOT_FOUND;
                (r#"{"error":{"message":"the mock has no such path"}}"#.into(), render::JSON)
            }
        };
        if self.cut {
            body.truncate(body.len() / 2);
        }
        let size = self.chunk_size.unwrap_or(body.len()).max(1);
        let chunks: Vec<_> =
            body.chunks(size).map(|chunk| Ok(Frame::data(body.slice_ref(chunk)))).collect();
        let broken = stream::iter(self.cut.then_some(())).then(|()| async {
            // hyper flushes its buffer only when the body is pending.
            tokio::task::yield_now().await;
            tokio::time::sleep(Duration::from_millis(1)).await;
            Err(io::ErrorKind::ConnectionAborted.into())
        });
        let mut response =
            Response::new(StreamBody::new(stream::iter(chunks).chain(broken).boxed()));
        self.headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(content_type));
        *response.status_mut() = self.status;
        *response.headers_mut() = self.headers;
        response
    }
}

impl<T: Into<String>> From<T> for Answer {
    fn from(text: T) -> Self {
        Self::text(text)
    }
}
