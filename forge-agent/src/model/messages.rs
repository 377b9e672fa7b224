//! Writes a request for Anthropic's messages.

use forge_harness_core::{Arguments, Attachment, Message, ToolCall};
use serde_json::{Value, json};

use super::{Prompt, prompt::AttachmentPart, schema_format::SchemaFormat};
use crate::{Result, Tool};

/// Anthropic requires a limit, and a model's thinking counts towards it.
pub(super) const MAX_TOKENS: u32 = 64_000;
/// The limit in the calls that release 0.1 cached. A replay that misses tries it too.
pub(super) const OLD_MAX_TOKENS: u32 = 4096;

pub(crate) fn body(prompt: &Prompt) -> Result<Value> {
    let mut system = Vec::new();
    let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
    for (index, message) in prompt.messages.iter().enumerate() {
        let state = prompt.provider_states.get(&index).filter(|state| !state.blocks.is_empty());
        let (role, blocks) = match (message, state) {
            (_, Some(state)) => ("assistant", state.blocks.clone()),
            (Message::System { text }, _) => {
                system.push(text.clone());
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

    let mut body = json!({});
    match prompt.schema.as_deref().map(SchemaFormat::messages) {
        Some(SchemaFormat::Field(format)) => body["output_config"] = json!({"format": format}),
        Some(SchemaFormat::Instruction(text)) => system.push(text),
        None => {}
    }
    body["messages"] =
        turns.iter().map(|(role, content)| json!({"role": role, "content": content})).collect();
    if !system.is_empty() {
        body["system"] = system.join("\n\n").into();
    }
    if !prompt.tools.is_empty() {
        body["tools"] = prompt.tools.iter().map(tool).collect();
    }
    Ok(body)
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
    Ok(match AttachmentPart::new(attachment)? {
        AttachmentPart::Image(base64) => json!({"type": "image", "source": source(base64)}),
        AttachmentPart::Pdf(base64) => json!({"type": "document", "source": source(base64)}),
        AttachmentPart::Text(text) => json!({"type": "text", "text": text}),
    })
}
