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

use super::{Upstream, call::Call};
use crate::{
    Failure, ProviderError, ProviderErrorKind as Kind, calls::Scope, rules::Guard, wire::Response,
};

/// What lies between a client and its model, besides what the run does to every call.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layers {
    pub upstream: Upstream,
    pub guard: Option<Guard>,
    /// Files of certificates that were named to this client alone.
    pub authorities: Vec<PathBuf>,
}

/// What the proxy knows of one client's calls in one trial.
#[derive(Debug)]
pub(crate) struct Session {
    pub(super) scope: Scope,
    pub(super) layers: Layers,
    pub(super) closed: SetOnce<()>,
    /// The model's tool calls whose results have not been seen.
    awaited: Mutex<Vec<ToolCall>>,
    failure: OnceLock<Failure>,
    was_filtered: AtomicBool,
}

impl Session {
    pub(super) fn new(scope: Scope, layers: Layers) -> Self {
        let (closed, awaited, failure, was_filtered) = Default::default();
        Self { scope, layers, closed, awaited, failure, was_filtered }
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

    /// Takes note of how a call ended. A refused prompt leaves the trial unmeasured until a later
    /// call is answered: the client may recover, but a mere apology must pass no check.
    pub(super) fn ended(&self, answered: Result<&Response, &ProviderError>) {
        let was_filtered = match answered {
            Ok(response) => response.completion.call.refusal.is_some(),
            Err(error) => error.kind() == Kind::Filtered,
        };
        self.was_filtered.store(was_filtered, Relaxed);
        let error = answered.err();
        let unmeasured = error.filter(|it| matches!(it.kind(), Kind::TooLong | Kind::BadRequest));
        self.scope.set_refusal(unmeasured.cloned());
        if let Some(malformed) = error.filter(|it| it.kind() == Kind::Generation) {
            self.fail(malformed.message());
        }
    }

    pub(super) fn await_results(&self, calls: Vec<ToolCall>) {
        lock(&self.awaited).extend(calls);
    }

    /// Records the results that a request brings. The client ran the tools, so this is the first
    /// that is heard of them. One that is sent again is no longer awaited.
    pub(super) fn record_results(&self, call: &Call) {
        let mut awaited = lock(&self.awaited);
        if awaited.is_empty() {
            return;
        }
        for result in call.latest_results() {
            // Where the server gave no ids, only the order is left.
            let answered = |call: &ToolCall| call.id == result.id || result.id.is_empty();
            if let Some(place) = awaited.iter().position(answered) {
                let (call_id, text) = (awaited.remove(place).id, result.text);
                self.scope.record(Message::Tool { call_id, text, failed: result.failed });
            }
        }
    }

    /// The id of the model's call that the client carries out by running this tool, if it is one.
    /// A framework may have filled in defaults, so the arguments need not be the same.
    pub fn claim(&self, name: &str, arguments: &Value) -> Option<String> {
        let mut awaited = lock(&self.awaited);
        let same =
            |call: &ToolCall| matches!(&call.arguments, Arguments::Json(it) if it == arguments);
        let exact = awaited.iter().position(|call| call.name == name && same(call));
        let place = exact.or_else(|| awaited.iter().position(|call| call.name == name))?;
        Some(awaited.remove(place).id)
    }
}
