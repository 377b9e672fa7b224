//! Writes a request for Anthropic's messages.

use serde_json::{Map, Value, json};

use super::{Prompt, part::Part};
use crate::{Arguments, Attachment, Message, Result, Tool, ToolCall, schema};

/// Anthropic requires a limit, and every one of its models takes this one.
const MAX_TOKENS: u32 = 4096;

pub(crate) fn body(prompt: &Prompt) -> Result<Value> {
    let mut system = Vec::new();
    let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
    for (place, message) in prompt.messages.iter().enumerate() {
        let echo = prompt.echoes.get(&place).filter(|echo| !echo.blocks.is_empty());
        let (role, blocks) = match (message, echo) {
            (_, Some(echo)) => ("assistant", echo.blocks.clone()),
            (Message::System { text }, _) => {
                system.push(text.as_str());
                continue;
            }
            (Message::User { text, attachments }, _) => {
                let parts = attachments.iter().map(part).chain(words(text).map(Ok));
                ("user", parts.collect::<Result<_>>()?)
            }
            (Message::Assistant { text, tool_calls, .. }, _) => (
                "assistant",
                words(text).into_iter().chain(tool_calls.iter().map(tool_use)).collect(),
            ),
            (Message::Tool { call_id, text, failed }, _) => {
                let result = json!({"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": failed});
                ("user", vec![result])
            }
        };
        // The results of parallel calls have to be in one message.
        match turns.last_mut() {
            Some((last, content)) if *last == role => content.extend(blocks),
            _ if blocks.is_empty() => {}
            _ => turns.push((role, blocks)),
        }
    }

    let mut body = json!({"max_tokens": MAX_TOKENS});
    body["messages"] =
        turns.iter().map(|(role, content)| json!({"role": role, "content": content})).collect();
    if !system.is_empty() {
        body["system"] = system.join("\n\n").into();
    }
    if !prompt.tools.is_empty() {
        body["tools"] = prompt.tools.iter().map(tool).collect();
    }
    if let Some(schema) = &prompt.schema {
        let mut schema = Value::clone(schema);
        schema::each(&mut schema, &mut restrict);
        body["output_config"] = json!({"format": {"type": "json_schema", "schema": schema}});
    }
    Ok(body)
}

/// Anthropic refuses open objects and bounds. The model still reads of a bound in the description.
fn restrict(schema: &mut Map<String, Value>) {
    const BOUNDS: [&str; 10] = [
        "minimum",
        "maximum",
        "exclusiveMinimum",
        "exclusiveMaximum",
        "multipleOf",
        "minLength",
        "maxLength",
        "minItems",
        "maxItems",
        "uniqueItems",
    ];
    for bound in BOUNDS {
        if let Some(value) = schema.remove(bound) {
            let description = schema.get("description").and_then(Value::as_str).unwrap_or_default();
            schema.insert(
                "description".into(),
                format!("{description} ({bound}: {value})").trim().into(),
            );
        }
    }
    if schema.contains_key("properties") {
        schema.entry("additionalProperties").or_insert(false.into());
    }
}

/// A block of text, unless it is blank, which Anthropic refuses.
fn words(text: &str) -> Option<Value> {
    (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text}))
}

fn tool(tool: &Tool) -> Value {
    json!({"name": tool.name(), "description": tool.description(), "input_schema": tool.parameters()})
}

fn tool_use(ToolCall { id, name, arguments, .. }: &ToolCall) -> Value {
    let input = match arguments {
        Arguments::Json(json) => json,
        Arguments::Malformed(text) => &json!({"malformed": text}),
    };
    json!({"type": "tool_use", "id": id, "name": name, "input": input})
}

fn part(attachment: &Attachment) -> Result<Value> {
    let source =
        |data| json!({"type": "base64", "media_type": attachment.media_type(), "data": data});
    Ok(match Part::new(attachment)? {
        Part::Image { base64 } => json!({"type": "image", "source": source(base64)}),
        Part::Pdf { base64 } => json!({"type": "document", "source": source(base64)}),
        Part::Text(text) => json!({"type": "text", "text": text}),
    })
}
