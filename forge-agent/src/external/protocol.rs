//! The JSON that agents outside the process are sent, and that they send back.

use std::{borrow::Cow, path::PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};
use forge_harness_core::{Attachment, Format, Message, ToolCall, json::Verbatim, redact};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json, value::RawValue};

use super::program::absolute;
use crate::{Error, Input, Reply, Result, Turn, model::chat, proxy::ProxyUrl};

/// A turn. Its history and tools are in the form of OpenAI's chat, which every framework takes.
#[derive(Serialize)]
pub(super) struct TurnRequest<'a> {
    format: Format<1>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    input: TurnInput<'a>,
    history: Vec<Value>,
    attachments: Vec<Value>,
    spec: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dir: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    proxy: Option<Value>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum TurnInput<'a> {
    Text(&'a str),
    Json(&'a RawValue),
}

impl<'a> TurnRequest<'a> {
    pub fn new(turn: &'a Turn) -> Self {
        let input = match &turn.input {
            Input::Text(text) => TurnInput::Text(text),
            Input::Json(json) => {
                serde_json::from_str(json).map_or(TurnInput::Text(json), TurnInput::Json)
            }
        };
        Self {
            format: Format,
            id: None,
            input,
            history: turn.history.iter().filter(|it| !it.is_thought()).map(chat_message).collect(),
            attachments: turn.attachments.iter().map(attachment).collect(),
            spec: turn.spec.as_ref().map(|spec| spec.text()),
            dir: None,
            tools: None,
            proxy: None,
        }
    }

    /// Adds the trial's folder, for an agent on this machine.
    pub fn local(self, turn: &Turn) -> Self {
        Self { dir: Some(absolute(turn.dir())), ..self }
    }

    /// Adds what a worker needs to answer, and to call the trial's tools.
    pub fn for_worker(self, id: &'a str, turn: &Turn) -> Self {
        Self { id: Some(id), tools: Some(turn.tools.iter().map(chat::tool).collect()), ..self }
    }

    /// Adds the proxy's address, for an agent whose environment this process can't set.
    pub fn through(self, proxy_url: ProxyUrl) -> Self {
        let (openai, anthropic, key) =
            (proxy_url.openai_url(), proxy_url.anthropic_url(), proxy_url.token());
        let proxy = json!({"openai_url": openai, "anthropic_url": anthropic, "api_key": key});
        Self { proxy: Some(proxy), ..self }
    }

    pub fn line(&self) -> Result<String> {
        line(self)
    }
}

/// Serializes `value` as one line. Unicode's other line ends are escaped, as some readers split at
/// them.
pub(super) fn line(value: &impl Serialize) -> Result<String> {
    let mut line = serde_json::to_string(value)?;
    if line.contains('\n') {
        // Only hand-written JSON input has a raw line feed, and there it is white space.
        line = line.replace(['\n', '\r'], " ");
    }
    if !line.is_ascii() {
        for end in ['\u{85}', '\u{2028}', '\u{2029}'] {
            line = line.replace(end, &format!("\\u{:04x}", u32::from(end)));
        }
    }
    Ok(line + "\n")
}

fn chat_message(message: &Message) -> Value {
    // A message with an attachment that no model reads is sent without its attachments.
    let words = || json!({"role": "user", "content": message.text()});
    chat::message(message, None).unwrap_or_else(|_| words())
}

fn attachment(file: &Attachment) -> Value {
    let data = BASE64_STANDARD.encode(file.bytes());
    json!({"name": file.name(), "media_type": file.media_type(), "base64": data})
}

/// How a turn ended.
#[derive(Deserialize)]
pub(super) struct TurnResponse<'a> {
    #[serde(borrow, default, deserialize_with = "even_null")]
    answer: Option<&'a RawValue>,
    failure: Option<String>,
    error: Option<Value>,
    #[serde(default)]
    tool_calls: Vec<ReportedCall>,
    usage: Option<ReportedUsage>,
    cost: Option<f64>,
}

#[derive(Deserialize)]
struct ReportedCall {
    name: String,
    #[serde(default = "no_arguments")]
    arguments: Verbatim,
    #[serde(default)]
    output: Value,
}

#[derive(Deserialize)]
struct ReportedUsage {
    #[serde(alias = "input_tokens", alias = "prompt_tokens")]
    input: u64,
    #[serde(alias = "output_tokens", alias = "completion_tokens")]
    output: u64,
}

impl TurnResponse<'_> {
    /// `None` if it has none of the fields that end a turn.
    pub fn into_reply(self) -> Option<Result<Reply>> {
        if let Some(why) = self.failure {
            return Some(Err(Error::failure(redact(&why))));
        }
        if let Some(why) = self.error {
            return Some(Err(format!("the agent reported: {}", redact(&text(&why))).into()));
        }
        let answer = self.answer?.get();
        let answer = match answer {
            "null" => Ok(String::new()),
            string if string.starts_with('"') => serde_json::from_str(string),
            json => Ok(json.into()),
        };
        let mut reply = match answer {
            Ok(answer) => Reply::new(answer),
            Err(error) => return Some(Err(format!("the answer is no text: {error}").into())),
        };
        for (number, ReportedCall { name, arguments, output }) in (1..).zip(self.tool_calls) {
            let call_id = format!("call_{number}");
            let tool_calls = vec![ToolCall::new(&call_id, name, &arguments.0)];
            reply.transcript.messages.extend([
                Message::Assistant { text: String::new(), tool_calls, reasoning: None },
                Message::Tool { call_id, text: text(&output).into(), failed: false },
            ]);
        }
        if let Some(ReportedUsage { input, output }) = self.usage {
            reply = reply.with_usage(input, output);
        }
        Some(Ok(self.cost.into_iter().fold(reply, Reply::with_cost)))
    }
}

/// Text as it is, nothing for null, and any other value as JSON.
pub(super) fn text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        json => json.to_string().into(),
    }
}

pub(super) fn no_arguments() -> Verbatim {
    Verbatim("{}".into())
}

/// Reads `null` as `Some`. Python's clients give `None` for an empty reply, and that is an answer
/// too.
fn even_null<'de, D: Deserializer<'de>>(from: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(from).map(Some)
}
