use std::{fmt, sync::Arc};

use bytes::Bytes;
use hyper::http::request::Parts;
use serde_json::Value;

use crate::wire::Protocol;

/// A request that the mock got.
#[derive(Clone)]
pub struct Received(Arc<ReceivedParts>);

struct ReceivedParts {
    number: usize,
    head: Parts,
    body: Bytes,
    json: Value,
}

impl Received {
    pub(super) fn new(number: usize, head: Parts, body: Bytes) -> Self {
        let json = serde_json::from_slice(&body).unwrap_or_default();
        Self(Arc::new(ReceivedParts { number, head, body, json }))
    }

    /// How many requests came before it.
    pub fn number(&self) -> usize {
        self.0.number
    }

    /// Its path and query.
    pub fn path(&self) -> &str {
        self.0.head.uri.path_and_query().map_or("", |path| path.as_str())
    }

    /// The protocol that its path belongs to.
    pub fn protocol(&self) -> Option<Protocol> {
        Protocol::at(self.0.head.uri.path())
    }

    /// The header of that name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.0.head.headers.get(name)?.to_str().ok()
    }

    /// Its body as it came, or nothing if that is not text.
    pub fn body(&self) -> &str {
        str::from_utf8(&self.0.body).unwrap_or_default()
    }

    /// Its body, or null if that is no JSON.
    pub fn json(&self) -> &Value {
        &self.0.json
    }

    /// The instructions, in any protocol.
    pub fn system(&self) -> String {
        let messages =
            self.messages().filter(|it| it["role"] == "system" || it["role"] == "developer");
        let fields = [&self.json()["system"], &self.json()["instructions"]];
        fields.into_iter().chain(messages.map(|it| &it["content"])).map(text).collect()
    }

    /// The last thing that the user said, in any protocol.
    pub fn question(&self) -> String {
        let said = self.messages().filter(|it| it["role"] == "user").map(|it| text(&it["content"]));
        said.filter(|text| !text.is_empty()).last().unwrap_or_else(|| text(&self.json()["input"]))
    }

    /// What tools have answered so far, in any protocol.
    pub fn tool_results(&self) -> Vec<String> {
        let items = self.messages().flat_map(|it| [it].into_iter().chain(list(&it["content"])));
        let results = items.filter_map(|it| match it["type"].as_str().or(it["role"].as_str())? {
            "tool" | "tool_result" => Some(text(&it["content"])),
            "function_call_output" => Some(text(&it["output"])),
            _ => None,
        });
        results.collect()
    }

    fn messages(&self) -> impl Iterator<Item = &Value> {
        list(&self.json()["messages"]).chain(list(&self.json()["input"]))
    }
}

pub(super) fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The text of a string, or of a list of parts.
fn text(content: &Value) -> String {
    let parts = list(content).filter_map(|part| part["text"].as_str());
    content.as_str().into_iter().chain(parts).collect()
}

/// Leaves out the headers and the query, which may hold keys.
impl fmt::Debug for Received {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.0.head.uri.path(), forge_harness_core::redact(self.body()))
    }
}
