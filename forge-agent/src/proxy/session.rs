use std::{
    path::PathBuf,
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use forge_harness_core::{Arguments, Message, ToolCall, lock};
use serde_json::Value;
use tokio::sync::SetOnce;

use super::{Upstream, client_request::ClientRequest};
use crate::{
    Failure, ProviderError, ProviderErrorKind as Kind, calls::Scope, rules::Guard,
    wire::ModelResponse,
};

/// How the proxy treats one agent's calls.
#[derive(Clone, Debug, Default)]
pub(crate) struct ProxySettings {
    pub upstream: Upstream,
    pub guard: Option<Guard>,
    /// Files of CA certificates that this agent's own variables name.
    pub authorities: Vec<PathBuf>,
}

/// What the proxy knows of one client's calls in one trial.
#[derive(Debug)]
pub(crate) struct ProxySession {
    pub(super) scope: Scope,
    pub(super) settings: ProxySettings,
    pub(super) closed: SetOnce<()>,
    /// The model's tool calls whose results have not been seen.
    awaited: Mutex<Vec<ToolCall>>,
    failure: OnceLock<Failure>,
    was_filtered: AtomicBool,
}

impl ProxySession {
    pub(super) fn new(scope: Scope, settings: ProxySettings) -> Self {
        let (closed, awaited, failure, was_filtered) = Default::default();
        Self { scope, settings, closed, awaited, failure, was_filtered }
    }

    /// A fault of the model, which the client could only be told of as an HTTP error.
    pub fn failure(&self) -> Option<&Failure> {
        self.failure.get()
    }

    pub(super) fn fail(&self, why: &str) {
        let _ = self.failure.set(Failure::new(why));
    }

    /// Whether the latest call was refused by a content filter or by the model. The official
    /// clients raise an error for some such replies too.
    pub fn was_filtered(&self) -> bool {
        self.was_filtered.load(Relaxed)
    }

    /// Records how a call ended. A refused prompt leaves the trial unmeasured unless a later call
    /// is answered: the client may recover, but a mere apology must pass no check.
    pub(super) fn note_outcome(&self, answered: Result<&ModelResponse, &ProviderError>) {
        let was_filtered = match answered {
            Ok(response) => response.completion.call.refusal.is_some(),
            Err(error) => error.kind() == Kind::Filtered,
        };
        self.was_filtered.store(was_filtered, Relaxed);
        let error = answered.err();
        let unmeasured = error.filter(|it| matches!(it.kind(), Kind::TooLong | Kind::BadRequest));
        self.scope.log().prompt_error = unmeasured.cloned();
        if let Some(malformed) = error.filter(|it| it.kind() == Kind::Generation) {
            self.fail(malformed.message());
        }
    }

    pub(super) fn await_results(&self, calls: Vec<ToolCall>) {
        lock(&self.awaited).extend(calls);
    }

    /// Records the tool results in a request. The client runs the tools, so the proxy first sees
    /// them here. Each is recorded once, though later requests repeat it.
    pub(super) fn record_results(&self, call: &ClientRequest) {
        let mut awaited = lock(&self.awaited);
        if awaited.is_empty() {
            return;
        }
        for mut result in call.latest_results() {
            // Where the server gave no ids, only the order is left.
            if let Message::Tool { call_id, .. } = &mut result
                && let Some(at) =
                    awaited.iter().position(|it| it.id == *call_id || call_id.is_empty())
            {
                *call_id = awaited.remove(at).id;
                self.scope.record(result);
            }
        }
    }

    /// If the model asked for this tool call, takes it off the awaited list and returns its id. A
    /// framework may have filled in defaults, so the arguments need not be the same.
    pub fn claim(&self, name: &str, arguments: &Value) -> Option<String> {
        let mut awaited = lock(&self.awaited);
        let same =
            |call: &ToolCall| matches!(&call.arguments, Arguments::Json(it) if it == arguments);
        let exact = awaited.iter().position(|call| call.name == name && same(call));
        let place = exact.or_else(|| awaited.iter().position(|call| call.name == name))?;
        Some(awaited.remove(place).id)
    }
}
