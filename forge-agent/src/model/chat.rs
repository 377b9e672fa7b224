//! Writes a request for OpenAI's chat completions.

use forge_harness_core::{Arguments, Attachment, Message, ToolCall};
use serde_json::{Value, json};

use super::{Prompt, format::Format, part::Part};
use crate::{Result, Tool, wire::Echo};

pub(crate) fn body(prompt: &Prompt, stream: bool) -> Result<Value> {
    let messages = prompt.messages.iter().enumerate();
    let messages = messages.map(|(place, it)| message(it, prompt.echoes.get(&place)));
    let mut messages = messages.collect::<Result<_>>()?;
    let mut body = json!({});
    match prompt.schema.as_deref().map(Format::chat) {
        Some(Format::Field(format)) => {
            body["response_format"] = json!({"type": "json_schema", "json_schema": format});
        }
        Some(Format::Instruction(text)) => instruct(&mut messages, text),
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

/// Adds to the first instructions, since many chat templates take only one system message.
pub(crate) fn instruct(messages: &mut Vec<Value>, text: String) {
    let first = messages.first_mut().filter(|first| first["role"] == "system");
    match first.map(|first| &mut first["content"]) {
        Some(Value::String(system)) => system.extend(["\n\n", &text]),
        _ => messages.insert(0, json!({"role": "system", "content": text})),
    }
}

pub(crate) fn tool(tool: &Tool) -> Value {
    let (name, description, parameters) = (tool.name(), tool.description(), tool.parameters());
    json!({"type": "function", "function": {"name": name, "description": description, "parameters": parameters}})
}

pub(crate) fn message(message: &Message, echo: Option<&Echo>) -> Result<Value> {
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
            let extra = |place: usize| echo?.tool_calls.get(place)?.as_ref();
            let calls =
                tool_calls.iter().enumerate().map(|(place, call)| tool_call(call, extra(place)));
            let mut message = json!({"role": "assistant", "content": text});
            message["tool_calls"] = calls.collect();
            match (echo, reasoning) {
                (Some(echo), _) => {
                    echo.fields.iter().for_each(|(field, value)| message[field] = value.clone())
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

/// OpenAI's protocols have no mark for a tool that failed.
pub(super) fn tool_output(text: &str, failed: bool) -> String {
    if failed { format!("Error: {text}") } else { text.into() }
}

/// Servers parse the calls that they are sent, and would refuse the whole request for a malformed one.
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
    Ok(match Part::new(attachment)? {
        Part::Image { base64 } => json!({"type": "image_url", "image_url": {"url": url(base64)}}),
        Part::Pdf { base64 } => {
            json!({"type": "file", "file": {"filename": attachment.name(), "file_data": url(base64)}})
        }
        Part::Text(text) => json!({"type": "text", "text": text}),
    })
}
