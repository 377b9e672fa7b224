//! A scripted model: a real HTTP server on a loopback port, which speaks OpenAI's and Anthropic's
//! protocols. It needs no runtime of yours.
//!
//! ```
//! use forge_harness_agent::mock::{Answer, Mock};
//!
//! let mock = Mock::new([Answer::error(503, "busy"), Answer::text("Hello.")]);
//! let reply = mock.agent().ask_blocking("Hi!")?;
//! assert_eq!(reply.text, "Hello.");
//! assert_eq!(mock.requests()[1].question(), "Hi!");
//! # Ok::<_, forge_harness_agent::Error>(())
//! ```

mod answer;
mod received;
mod render;
mod strict;

use std::{
    panic::{self, AssertUnwindSafe},
    sync::{Arc, Mutex},
    time::Duration,
};

pub use answer::Answer;
use http_body_util::BodyExt;
use hyper::{Request, Response, body::Incoming};
pub use received::Received;
use serde_json::json;

use crate::{
    LlmAgent, Model,
    server::{Body, HttpServer, LOOPBACK},
};
use forge_harness_core::lock;

/// A scripted model. It stops when it is dropped.
pub struct Mock {
    server: HttpServer,
    state: Arc<Mutex<MockState>>,
}

struct MockState {
    script: Box<dyn FnMut(&Received) -> Answer + Send>,
    requests: Vec<Received>,
}

impl Mock {
    /// A model that gives these answers in turn, and refuses any further request.
    ///
    /// # Panics
    ///
    /// If no loopback port is free.
    pub fn new<A: Into<Answer>>(answers: impl IntoIterator<Item = A>) -> Self {
        let mut answers = answers.into_iter().map(Into::into).collect::<Vec<_>>().into_iter();
        Self::with(move |_| {
            answers.next().unwrap_or_else(|| Answer::error(400, "the mock's script has run out"))
        })
    }

    /// A model that answers each request as `script` says. Requests go through it one at a time, so
    /// it must not block: use [`Answer::delay`].
    ///
    /// # Panics
    ///
    /// If no loopback port is free.
    pub fn with<A: Into<Answer>>(mut script: impl FnMut(&Received) -> A + Send + 'static) -> Self {
        let script = Box::new(move |request: &Received| script(request).into());
        let state = Arc::new(Mutex::new(MockState { script, requests: Vec::new() }));
        let shared = state.clone();
        let server = HttpServer::start(LOOPBACK, move |request| respond(request, shared.clone()));
        Self { server: server.expect("can't listen on a loopback port"), state }
    }

    /// Like [`with`](Self::with), and first refuses what OpenAI's and Anthropic's current models
    /// refuse: function tools in a chat, a schema that they can't enforce, reasoning that does not
    /// come back as it was given. An answer whose [`usage`](Answer::usage) is over the request's
    /// token limit is cut before its text.
    ///
    /// # Panics
    ///
    /// If no loopback port is free.
    pub fn strict<A: Into<Answer>>(
        mut script: impl FnMut(&Received) -> A + Send + 'static,
    ) -> Self {
        Self::with(move |request| {
            if let Some(message) = strict::refusal(request) {
                let error = json!({"type": "invalid_request_error", "message": message});
                return Answer::raw(json!({"type": "error", "error": error}).to_string())
                    .status(400);
            }
            let limits = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
            let limits = limits.iter().filter_map(|it| request.json()[it].as_u64());
            limits.fold(script(request).into(), Answer::limited_to)
        })
    }

    /// Its base URL, as `OPENAI_BASE_URL` takes it.
    pub fn url(&self) -> String {
        format!("{}/v1", self.origin())
    }

    /// Its URL without a path, as `ANTHROPIC_BASE_URL` takes it.
    pub fn origin(&self) -> String {
        format!("http://{}", self.server.address)
    }

    /// A model named `mock` that asks it, with a dummy key and hardly a wait between retries.
    pub fn model(&self) -> Model {
        Model::new("mock").base_url(self.url()).api_key("mock").backoff(Duration::from_millis(1))
    }

    /// An agent on that [`model`](Self::model).
    pub fn agent(&self) -> LlmAgent {
        LlmAgent::new(self.model())
    }

    /// The requests that it got, in order.
    pub fn requests(&self) -> Vec<Received> {
        lock(&self.state).requests.clone()
    }
}

async fn respond(request: Request<Incoming>, state: Arc<Mutex<MockState>>) -> Response<Body> {
    let (head, body) = request.into_parts();
    let body = body.collect().await.map(|body| body.to_bytes()).unwrap_or_default();
    let (received, answer) = {
        let mut state = lock(&state);
        let received = Received::new(state.requests.len(), head, body);
        state.requests.push(received.clone());
        // A panic would break the connection, and the client's retry would hide the failed
        // assertion.
        let answer = panic::catch_unwind(AssertUnwindSafe(|| (state.script)(&received)));
        (received, answer.unwrap_or_else(|_| Answer::error(400, "the mock's script panicked")))
    };
    answer.deliver(&received).await
}
