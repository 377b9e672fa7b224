//! Reads OpenAI's responses, compactions and embeddings.

use std::mem;

use forge_harness_core::ToolCall;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use super::{DecodeStage, ProtocolReader, parse};
use crate::{
    ProviderError, ProviderErrorKind,
    wire::{Completion, completion::MODEL_REFUSED, errors, usage::UsageReport},
};

#[derive(Deserialize)]
struct ResponseBody {
    model: Option<String>,
    status: Option<String>,
    output: Option<Vec<Value>>,
    incomplete_details: Option<Incomplete>,
    usage: Option<UsageReport>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Incomplete {
    reason: Option<String>,
}

#[derive(Deserialize)]
struct ResponsesEvent {
    #[serde(rename = "type", default)]
    kind: String,
    delta: Option<Value>,
    item: Option<Value>,
    response: Option<ResponseBody>,
    error: Option<Value>,
}

#[derive(Default)]
pub(super) struct ResponsesReader {
    /// The items that a stream has finished.
    items: Vec<Value>,
}

impl ProtocolReader for ResponsesReader {
    fn body(&mut self, json: &str, into: &mut Completion) -> Result<DecodeStage, ProviderError> {
        read(parse(json)?, into)
    }

    fn event(&mut self, data: &str, into: &mut Completion) -> Result<DecodeStage, ProviderError> {
        let event: ResponsesEvent = parse(data)?;
        errors::check_embedded(event.error.as_ref())?;
        match (event.kind.as_str(), event.response, event.delta) {
            ("error" | "response.failed", None, _) => errors::check_embedded(Some(&parse(data)?))?,
            ("response.failed", Some(response), _) => {
                let error = response.error.unwrap_or_else(|| "the response failed".into());
                errors::check_embedded(Some(&error))?;
            }
            ("response.output_item.done", ..) => self.items.extend(event.item),
            // The last event repeats the items, but not at every server.
            ("response.completed" | "response.incomplete", Some(mut response), _) => {
                let output = response.output.get_or_insert_default();
                if output.len() <= self.items.len() {
                    *output = mem::take(&mut self.items);
                }
                return read(response, into);
            }
            ("response.output_text.delta" | "response.refusal.delta", _, Some(delta)) => {
                into.text += delta.as_str().unwrap_or_default();
            }
            _ => {}
        }
        Ok(DecodeStage::Started)
    }
}

fn read(response: ResponseBody, into: &mut Completion) -> Result<DecodeStage, ProviderError> {
    errors::check_embedded(response.error.as_ref())?;
    let Some(output) = response.output else { return Ok(DecodeStage::Empty) };
    if output.is_empty() && matches!(response.status.as_deref(), Some("queued" | "in_progress")) {
        let message = "the response is not finished; `background` is not supported";
        return Err(ProviderError::new(ProviderErrorKind::Malformed, message));
    }
    into.call.model = response.model.unwrap_or_default();
    into.add_usage(response.usage);
    let reason = response.incomplete_details.and_then(|details| details.reason);
    into.set_stop_reason(&response.status.unwrap_or_default())?;
    into.set_stop_reason(&reason.unwrap_or_default())?;
    let mut messages: Vec<String> = Vec::new();
    let concludes = output.iter().any(|item| item["phase"] == "final_answer");
    for item in &output {
        let parts = |field: &str| item[field].as_array().into_iter().flatten();
        match text(item, "type") {
            "message" if concludes && item["phase"] == "commentary" => {
                parts("content").for_each(|part| into.add_reasoning(text(part, "text")));
            }
            "message" => {
                let said = parts("content").flat_map(|it| [text(it, "text"), text(it, "refusal")]);
                messages.push(said.collect());
                if parts("content").any(|part| part["type"] == "refusal") {
                    into.refuse(MODEL_REFUSED);
                }
            }
            "reasoning" => parts("summary")
                .chain(parts("content"))
                .for_each(|part| into.add_reasoning(text(part, "text"))),
            "function_call" => {
                let [id, name, arguments] =
                    ["call_id", "name", "arguments"].map(|it| text(item, it));
                into.tool_calls.push(ToolCall::new(id, name, arguments));
            }
            _ => {}
        }
    }
    messages.retain(|message| !message.is_empty());
    if concludes || !messages.is_empty() {
        into.text = messages.join("\n\n");
    }
    into.provider_state.items = output;
    Ok(DecodeStage::Closed)
}

fn text<'a>(item: &'a Value, field: &str) -> &'a str {
    item[field].as_str().unwrap_or_default()
}

/// Reads a reply in which the model says nothing: vectors, or a compacted conversation.
pub(super) struct UsageOnlyReader;

#[derive(Deserialize)]
struct UsageOnlyBody {
    model: Option<String>,
    #[serde(alias = "output")]
    data: Option<IgnoredAny>,
    usage: Option<UsageReport>,
    error: Option<Value>,
}

impl ProtocolReader for UsageOnlyReader {
    fn body(&mut self, json: &str, into: &mut Completion) -> Result<DecodeStage, ProviderError> {
        let reply: UsageOnlyBody = parse(json)?;
        errors::check_embedded(reply.error.as_ref())?;
        into.call.model = reply.model.unwrap_or_default();
        into.add_usage(reply.usage);
        Ok(reply.data.map_or(DecodeStage::Empty, |_| DecodeStage::Closed))
    }
}
