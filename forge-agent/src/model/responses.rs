//! Writes a request for OpenAI's responses. Nothing is stored at the server, so each request holds
//! the whole conversation, with the model's reasoning encrypted.

use forge_harness_core::{Arguments, Attachment, Message, ToolCall};
use serde_json::{Map, Value, json};

use super::{Prompt, chat, prompt::AttachmentPart, schema_format::SchemaFormat};
use crate::{Result, Tool};

/// The parameters of a chat that responses have no counterpart of.
const CHAT_ONLY: [&str; 13] = [
    "audio",
    "frequency_penalty",
    "function_call",
    "functions",
    "logit_bias",
    "logprobs",
    "modalities",
    "n",
    "prediction",
    "presence_penalty",
    "seed",
    "stop",
    "web_search_options",
];

pub(crate) fn body(prompt: &Prompt) -> Result<Value> {
    let mut body = json!({"store": false, "include": ["reasoning.encrypted_content"]});
    let mut input = Vec::new();
    for (index, message) in prompt.messages.iter().enumerate() {
        let state = prompt.provider_states.get(&index);
        match state.filter(|state| can_go_back(&state.items, message)) {
            Some(state) => input.extend(state.items.iter().cloned()),
            None => input.extend(items(message)?),
        }
    }
    match prompt.schema.as_deref().map(SchemaFormat::responses) {
        Some(SchemaFormat::Field(format)) => body["text"] = json!({"format": format}),
        Some(SchemaFormat::Instruction(text)) => {
            input.insert(0, json!({"role": "system", "content": text}))
        }
        None => {}
    }
    body["input"] = input.into();
    if !prompt.tools.is_empty() {
        body["tools"] = prompt.tools.iter().map(tool).collect();
    }
    Ok(body)
}

/// Whether responses have a counterpart of each of these parameters.
pub(super) fn takes(parameters: &Map<String, Value>) -> bool {
    !CHAT_ONLY.iter().any(|name| parameters.contains_key(*name))
}

/// A parameter of a chat, as responses name it. Any other stays as it is.
pub(super) fn parameter(name: &str, value: Value) -> (&str, Value) {
    match name {
        "max_tokens" | "max_completion_tokens" => ("max_output_tokens", value),
        "reasoning_effort" => ("reasoning", json!({"effort": value})),
        "verbosity" => ("text", json!({"verbosity": value})),
        "response_format" => ("text", json!({"format": lifted(value, "json_schema")})),
        "tool_choice" => (name, lifted(value, "function")),
        _ => (name, value),
    }
}

/// Moves the fields of an inner object up, as in `{"function": {"name": …}}`.
fn lifted(mut value: Value, inner: &str) -> Value {
    if let Value::Object(outer) = &mut value
        && let Some(Value::Object(fields)) = outer.remove(inner)
    {
        outer.extend(fields);
    }
    value
}

/// Whether a reply's output items can be sent back as they came. The server refuses reasoning that
/// it would have to look up, reasoning that nothing follows, and an item with an id but without its
/// reasoning. So all items go back, or none.
fn can_go_back(items: &[Value], message: &Message) -> bool {
    let Message::Assistant { tool_calls, .. } = message else { return false };
    let of_type = |kind: &'static str| items.iter().filter(move |item| item["type"] == kind);
    let is_whole =
        |item: &Value| item["encrypted_content"].is_string() || item["content"][0].is_object();
    let is_same = |(item, call): (&Value, &ToolCall)| {
        item["call_id"] == call.id && matches!(call.arguments, Arguments::Json(_))
    };
    items.last().is_some_and(|item| item["type"] != "reasoning")
        && of_type("reasoning").all(is_whole)
        && of_type("function_call").zip(tool_calls).all(is_same)
}

fn items(message: &Message) -> Result<Vec<Value>> {
    let said = |role: &str, content: Value| json!({"role": role, "content": content});
    Ok(match message {
        Message::System { text } => vec![said("system", json!(text))],
        Message::User { text, attachments } if attachments.is_empty() => {
            vec![said("user", json!(text))]
        }
        Message::User { text, attachments } => {
            let parts = attachments.iter().map(part).chain([Ok(words(text))]);
            vec![said("user", parts.collect::<Result<_>>()?)]
        }
        Message::Assistant { text, tool_calls, .. } => {
            let calls = tool_calls.iter().map(|call| {
                json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": chat::arguments(call)})
            });
            let words = (!text.is_empty()).then(|| said("assistant", json!(text)));
            words.into_iter().chain(calls).collect()
        }
        Message::Tool { call_id, text, failed } => {
            let output = chat::tool_output(text, *failed);
            vec![json!({"type": "function_call_output", "call_id": call_id, "output": output})]
        }
    })
}

/// In Responses a tool is strict by default, and a strict tool can have no optional argument.
fn tool(tool: &Tool) -> Value {
    let (name, description, parameters) = (tool.name(), tool.description(), tool.parameters());
    json!({"type": "function", "name": name, "description": description, "parameters": parameters, "strict": false})
}

fn words(text: &str) -> Value {
    json!({"type": "input_text", "text": text})
}

fn part(attachment: &Attachment) -> Result<Value> {
    let url = |base64| format!("data:{};base64,{base64}", attachment.media_type());
    Ok(match AttachmentPart::new(attachment)? {
        AttachmentPart::Image(base64) => {
            json!({"type": "input_image", "image_url": url(base64), "detail": "auto"})
        }
        AttachmentPart::Pdf(base64) => {
            json!({"type": "input_file", "filename": attachment.name(), "file_data": url(base64)})
        }
        AttachmentPart::Text(text) => words(&text),
    })
}
