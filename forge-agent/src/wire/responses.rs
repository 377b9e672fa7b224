//! Reads OpenAI's responses, compactions and embeddings.

use std::mem;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use super::{
    Completion,
    completion::MODEL_REFUSED,
    decoder::{Reader, Stage, parse},
    refusal,
    usage::UsageReport,
};
use crate::{ProviderError, ProviderErrorKind};

#[derive(Deserialize)]
struct Response {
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
struct StreamEvent {
    #[serde(rename = "type", default)]
    kind: String,
    delta: Option<Value>,
    item: Option<Value>,
    response: Option<Response>,
    error: Option<Value>,
}

#[derive(Default)]
pub(super) struct Responses {
    /// The items that a stream has finished.
    items: Vec<Value>,
}

impl Reader for Responses {
    fn body(&mut self, json: &str, into: &mut Completion) -> Result<Stage, ProviderError> {
        read(parse(json)?, into)
    }

    fn event(&mut self, data: &str, into: &mut Completion) -> Result<Stage, ProviderError> {
        let event: StreamEvent = parse(data)?;
        refusal::inside(event.error.as_ref())?;
        match (event.kind.as_str(), event.response, event.delta) {
            ("error" | "response.failed", None, _) => refusal::inside(Some(&parse(data)?))?,
            ("response.failed", Some(response), _) => {
                refusal::inside(Some(
                    &response.error.unwrap_or_else(|| "the response failed".into()),
                ))?;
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
            (
                "response.output_text.delta" | "response.refusal.delta",
                _,
                Some(Value::String(text)),
            ) => into.text += &text,
            _ => {}
        }
        Ok(Stage::Started)
    }
}

fn read(response: Response, into: &mut Completion) -> Result<Stage, ProviderError> {
    refusal::inside(response.error.as_ref())?;
    let Some(output) = response.output else { return Ok(Stage::Empty) };
    if output.is_empty() && matches!(response.status.as_deref(), Some("queued" | "in_progress")) {
        let message = "the response is not finished; `background` is not supported";
        return Err(ProviderError::new(ProviderErrorKind::Malformed, message));
    }
    into.call.model = response.model.unwrap_or_default();
    into.count(response.usage);
    let reason = response.incomplete_details.and_then(|details| details.reason);
    into.stop(&response.status.unwrap_or_default())?;
    into.stop(&reason.unwrap_or_default())?;
    let mut messages: Vec<String> = Vec::new();
    let concludes = output.iter().any(|item| item["phase"] == "final_answer");
    for item in &output {
        let parts = |field: &str| item[field].as_array().into_iter().flatten();
        match text(item, "type") {
            "message" if concludes && item["phase"] == "commentary" => {
                parts("content").for_each(|part| into.think(text(part, "text")));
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
                .for_each(|part| into.think(text(part, "text"))),
            "function_call" => {
                into.call_tool(
                    text(item, "call_id").into(),
                    text(item, "name").into(),
                    text(item, "arguments"),
                );
            }
            _ => {}
        }
    }
    messages.retain(|message| !message.is_empty());
    if concludes || !messages.is_empty() {
        into.text = messages.join("\n\n");
    }
    into.echo.items = output;
    Ok(Stage::Closed)
}

fn text<'a>(item: &'a Value, field: &str) -> &'a str {
    item[field].as_str().unwrap_or_default()
}

/// Reads a reply in which the model says nothing: vectors, or a compacted conversation.
pub(super) struct UsageOnly;

#[derive(Deserialize)]
struct Data {
    model: Option<String>,
    #[serde(alias = "output")]
    data: Option<IgnoredAny>,
    usage: Option<UsageReport>,
    error: Option<Value>,
}

impl Reader for UsageOnly {
    fn body(&mut self, json: &str, into: &mut Completion) -> Result<Stage, ProviderError> {
        let reply: Data = parse(json)?;
        refusal::inside(reply.error.as_ref())?;
        into.call.model = reply.model.unwrap_or_default();
        into.count(reply.usage);
        Ok(reply.data.map_or(Stage::Empty, |_| Stage::Closed))
    }

    fn event(&mut self, data: &str, into: &mut Completion) -> Result<Stage, ProviderError> {
        self.body(data, into)
    }
}
