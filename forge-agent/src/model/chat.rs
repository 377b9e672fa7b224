//! Writes a request for OpenAI's chat completions.

use forge_harness_core::{Arguments, Attachment, Message, ToolCall};
use serde_json::{Value, json};

use super::{Prompt, prompt::AttachmentPart, schema_format::SchemaFormat};
use crate::{
    Result, Tool,
    wire::{ProviderState, adjust::add_instruction},
};

pub(crate) fn body(prompt: &Prompt, stream: bool) -> Result<Value> {
    let messages = prompt.messages.iter().enumerate();
    let messages = messages.map(|(index, it)| message(it, prompt.provider_states.get(&index)));
    let mut messages = messages.collect::<Result<_>>()?;
    let mut body = json!({});
    match prompt.schema.as_deref().map(SchemaFormat::chat) {
        Some(SchemaFormat::Field(format)) => {
            body["response_format"] = json!({"type": "json_schema", "json_schema": format});
        }
        Some(SchemaFormat::Instruction(text)) => add_instruction(&mut messages, text),
        None => {}
    }
    body["messages"] = messages.into();
    if !prompt.tools.is_empty() {
        body["tools"] = prompt.tools.iter().map(tool).collect();
    }
    if stream {
        body["stream_options"] = json!({"include_usage": true});
    }
    Ok(body)
}

pub(crate) fn tool(tool: &Tool) -> Value {
    let (name, description, parameters) = (tool.name(), tool.description(), tool.parameters());
    json!({"type": "function", "function": {"name": name, "description": description, "parameters": parameters}})
}

pub(crate) fn message(message: &Message, provider_state: Option<&ProviderState>) -> Result<Value> {
    Ok(match message {
        Message::System { text } => json!({"role": "system", "content": text}),
        Message::User { text, attachments } if attachments.is_empty() => {
            json!({"role": "user", "content": text})
        }
        Message::User { text, attachments } => {
            let mut parts = attachments.iter().map(part).collect::<Result<Vec<_>>>()?;
            parts.push(json!({"type": "text", "text": text}));
            json!({"role": "user", "content": parts})
        }
        Message::Assistant { text, tool_calls, .. } if tool_calls.is_empty() => {
            json!({"role": "assistant", "content": text})
        }
        Message::Assistant { text, tool_calls, reasoning } => {
            let extra = |index: usize| provider_state?.tool_calls.get(index)?.as_ref();
            let calls =
                tool_calls.iter().enumerate().map(|(index, call)| tool_call(call, extra(index)));
            let mut message = json!({"role": "assistant", "content": text});
            message["tool_calls"] = calls.collect();
            match (provider_state, reasoning) {
                (Some(state), _) => {
                    state.fields.iter().for_each(|(key, it)| message[key] = it.clone())
                }
                (None, Some(reasoning)) => message["reasoning_content"] = reasoning.as_str().into(),
                (None, None) => {}
            }
            message
        }
        Message::Tool { call_id, text, failed } => {
            json!({"role": "tool", "tool_call_id": call_id, "content": tool_output(text, *failed)})
        }
    })
}

/// A tool's output as text. OpenAI's protocols have no field that marks an error.
pub(super) fn tool_output(text: &str, failed: bool) -> String {
    if failed { format!("Error: {text}") } else { text.into() }
}

/// A call's arguments as valid JSON. Servers would refuse the whole request for malformed ones.
pub(super) fn arguments(call: &ToolCall) -> String {
    match &call.arguments {
        Arguments::Json(_) => call.arguments_text().into(),
        Arguments::Malformed(text) => json!({"malformed": text}).to_string(),
    }
}

fn tool_call(call: &ToolCall, extra_content: Option<&Value>) -> Value {
    let (id, name, arguments) = (&call.id, &call.name, arguments(call));
    let mut call =
        json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}});
    if let Some(extra_content) = extra_content {
        call["extra_content"] = extra_content.clone();
    }
    call
}

fn part(attachment: &Attachment) -> Result<Value> {
    let url = |base64| format!("data:{};base64,{base64}", attachment.media_type());
    Ok(match AttachmentPart::new(attachment)? {
        AttachmentPart::Image(base64) => {
            json!({"type": "image_url", "image_url": {"url": url(base64)}})
        }
        AttachmentPart::Pdf(base64) => {
            json!({"type": "file", "file": {"filename": attachment.name(), "file_data": url(base64)}})
        }
        AttachmentPart::Text(text) => json!({"type": "text", "text": text}),
    })
}
