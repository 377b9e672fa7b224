use forge_harness_core::{Message, json};
use serde::Deserialize;
use serde_json::{
    Value,
    value::{RawValue, to_raw_value},
};

use crate::{raw_object::RawObject, wire::Protocol};

/// A client's request.
pub(super) struct ClientRequest {
    pub protocol: Protocol,
    fields: RawObject,
}

impl ClientRequest {
    pub fn read(protocol: Protocol, body: &[u8]) -> serde_json::Result<Self> {
        Ok(Self { protocol, fields: serde_json::from_slice(body)? })
    }

    pub fn body(&self) -> String {
        self.fields.to_string()
    }

    /// The field, unless it is missing, null or of another type. Refusing a wrong type is left to
    /// the server.
    pub fn get<'a, T: Deserialize<'a>>(&'a self, field: &str) -> Option<T> {
        self.fields.get(field)
    }

    pub fn is_stream(&self) -> bool {
        self.get("stream") == Some(true)
    }

    /// Asks for the usage of a streamed chat, which by default has none. Returns whether that
    /// changed the request.
    pub fn ask_for_usage(&mut self) -> bool {
        let mut options: serde_json::Map<_, _> = self.get("stream_options").unwrap_or_default();
        let silent = self.protocol == Protocol::Chat
            && self.is_stream()
            && options.insert("include_usage".into(), true.into()) != Some(true.into());
        if silent {
            self.fields.set("stream_options", &options);
        }
        silent
    }

    /// The conversation, in the protocol's own form.
    pub fn items(&self) -> Vec<Box<RawValue>> {
        let field = self.conversation_field();
        let question = |text: String| raw(&serde_json::json!({"role": "user", "content": text}));
        self.get(field).unwrap_or_else(|| self.get(field).map(question).into_iter().collect())
    }

    pub fn extend(&mut self, more: &[Value]) {
        let mut items = self.items();
        items.extend(more.iter().map(raw));
        self.fields.set(self.conversation_field(), &items);
    }

    /// What tools have answered since the model last spoke, in order.
    pub fn latest_results(&self) -> Vec<Message> {
        let items = self.items();
        let items = items.iter().rev().flat_map(|item| json::from_str::<Value>(item.get()));
        let is_models =
            |item: &Value| item["role"] == "assistant" || item["type"] == "function_call";
        let latest: Vec<_> = items.take_while(|item| !is_models(item)).collect();
        let with_blocks =
            latest.iter().rev().flat_map(|item| [item].into_iter().chain(list(&item["content"])));
        with_blocks.filter_map(tool_result).collect()
    }

    fn conversation_field(&self) -> &'static str {
        if self.protocol == Protocol::Responses { "input" } else { "messages" }
    }
}

fn tool_result(item: &Value) -> Option<Message> {
    let (id, content) = match item["role"].as_str().or(item["type"].as_str())? {
        "tool" => ("tool_call_id", "content"),
        "tool_result" => ("tool_use_id", "content"),
        "function_call_output" => ("call_id", "output"),
        _ => return None,
    };
    let call_id = item[id].as_str().unwrap_or_default().into();
    Some(Message::Tool { call_id, text: text(&item[content]), failed: item["is_error"] == true })
}

/// The text of a string or of a list of parts. An image or a file is its kind in square brackets.
fn text(content: &Value) -> String {
    let part = |part: &Value| match (part["text"].as_str(), part["type"].as_str()) {
        (Some(text), _) => text.to_owned(),
        (None, Some(kind)) => format!("[{kind}]"),
        (None, None) => part.to_string(),
    };
    match content {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(part).collect::<Vec<_>>().join("\n"),
        other => other.to_string(),
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn raw(value: &impl serde::Serialize) -> Box<RawValue> {
    to_raw_value(value).expect("JSON values can be written")
}
