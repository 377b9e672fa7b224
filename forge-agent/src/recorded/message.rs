//! Reads what has a role: the messages of OpenAI's chat and responses, and Anthropic's.

use std::mem;

use forge_harness_core::{
    Message, ToolCall,
    json::{self, Verbatim},
    reasoning,
};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::raw_object::RawObject;

/// A conversation as far as it has been read.
#[derive(Default)]
pub(super) struct ConversationBuilder {
    pub system: Vec<String>,
    pub messages: Vec<Message>,
    /// Reasoning that was logged as an entry of its own, and belongs to the next assistant message.
    pub thoughts: Vec<String>,
    /// How many calls have been given an id, for lack of one in the log.
    pub numbered: usize,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum LogRole {
    #[serde(alias = "developer")]
    System,
    User,
    Assistant,
    #[serde(alias = "function")]
    Tool,
}

pub(super) fn read(
    message: &RawObject,
    conversation: &mut ConversationBuilder,
) -> Result<(), String> {
    match message.require("role")? {
        LogRole::System => conversation.system.push(text_in(message, &["content"])),
        LogRole::Tool => {
            // In OpenAI's older form, a result names its call by `name`.
            let call_id = message.get("tool_call_id").or_else(|| message.get("name"));
            conversation
                .answer(call_id.ok_or("missing `tool_call_id`")?, text_in(message, &["content"]));
        }
        role => conversation.say(role, said(message)?)?,
    }
    Ok(())
}

fn said(message: &RawObject) -> Result<Vec<LogBlock>, String> {
    let mut said = Vec::from_iter(message.get("reasoning_content").map(LogBlock::Thinking));
    said.extend(message.raw("content").map_or(Ok(Vec::new()), blocks)?);
    said.extend(message.get("refusal").map(LogBlock::Text));
    let call = |id: Option<String>, function: RawObject| {
        tool_call(id.map_or_else(|| function.require("name"), Ok)?, &function).map(LogBlock::Call)
    };
    if message.has("tool_calls") {
        for written in message.require::<Vec<RawObject>>("tool_calls")? {
            said.push(call(written.get("id"), written.require("function")?)?);
        }
    }
    if message.has("function_call") {
        said.push(call(None, message.require("function_call")?)?);
    }
    Ok(said)
}

/// The blocks of one speaker, up to a tool's result.
#[derive(Default)]
struct PendingMessage {
    texts: Vec<String>,
    thoughts: Vec<String>,
    calls: Vec<ToolCall>,
}

impl ConversationBuilder {
    /// Adds what the user or the assistant said.
    pub fn say(&mut self, role: LogRole, blocks: Vec<LogBlock>) -> Result<(), String> {
        let earlier = mem::take(&mut self.thoughts);
        let mut pending = PendingMessage::default();
        pending.thoughts.extend(earlier.into_iter().filter(|_| role == LogRole::Assistant));
        for block in blocks {
            match block {
                LogBlock::Text(text) => pending.texts.push(text),
                LogBlock::Thinking(thought) => pending.thoughts.push(thought),
                LogBlock::Call(call) => pending.calls.push(call),
                LogBlock::Result(result) => {
                    // A user's text is added after the results, which must directly follow their
                    // calls.
                    if role == LogRole::Assistant {
                        self.messages.extend(mem::take(&mut pending).into_message(role)?);
                    }
                    self.messages.push(result);
                }
            }
        }
        self.messages.extend(pending.into_message(role)?);
        Ok(())
    }

    /// Adds a call that was logged as an entry of its own to the assistant's last message.
    pub fn call(&mut self, call: ToolCall) -> Result<(), String> {
        match self.messages.last_mut() {
            Some(Message::Assistant { tool_calls, reasoning, .. }) => {
                let thoughts = reasoning.take().into_iter().chain(self.thoughts.drain(..));
                *reasoning = joined(thoughts.collect());
                tool_calls.push(call);
                Ok(())
            }
            _ => self.say(LogRole::Assistant, vec![LogBlock::Call(call)]),
        }
    }

    pub fn answer(&mut self, call_id: String, text: String) {
        self.messages.push(Message::Tool { call_id, text, failed: false });
    }

    /// The id of the first of the assistant's latest calls that has no result yet.
    pub fn unanswered(&self) -> Result<String, String> {
        let is_result = |message: &&Message| matches!(message, Message::Tool { .. });
        let answered = self.messages.iter().rev().take_while(is_result).count();
        match self.messages.iter().nth_back(answered) {
            Some(Message::Assistant { tool_calls, .. }) if answered < tool_calls.len() => {
                Ok(tool_calls[answered].id.clone())
            }
            _ => Err("this result follows no call".into()),
        }
    }
}

impl PendingMessage {
    fn into_message(self, role: LogRole) -> Result<Option<Message>, String> {
        let Self { texts, mut thoughts, calls } = self;
        Ok(Some(match role {
            _ if texts.is_empty() && thoughts.is_empty() && calls.is_empty() => return Ok(None),
            LogRole::Assistant => {
                // Anthropic cuts one sentence into several blocks where it cites a source.
                let mut text = texts.concat();
                thoughts.extend(reasoning::take(&mut text));
                Message::Assistant { text, tool_calls: calls, reasoning: joined(thoughts) }
            }
            _ if calls.is_empty() => Message::user(texts.join("\n")),
            _ => return Err("only the assistant calls tools".into()),
        }))
    }
}

fn joined(thoughts: Vec<String>) -> Option<String> {
    Some(thoughts.join("\n")).filter(|text| !text.trim().is_empty())
}

pub(super) enum LogBlock {
    Text(String),
    Thinking(String),
    Call(ToolCall),
    Result(Message),
}

/// The blocks of a `content`, which is text or a list.
pub(super) fn blocks(content: &RawValue) -> Result<Vec<LogBlock>, String> {
    if let Ok(text) = json::from_str(content.get()) {
        return Ok(vec![LogBlock::Text(text)]);
    }
    let list: Vec<RawObject> = json::from_str(content.get())
        .map_err(|_| "`content` is neither text nor a list of blocks")?;
    list.iter().map(block).collect()
}

fn block(block: &RawObject) -> Result<LogBlock, String> {
    if let Some(text) = words(block) {
        return Ok(LogBlock::Text(text));
    }
    Ok(match block.require::<String>("type")?.as_str() {
        // Mistral cuts it into chunks.
        "thinking" => LogBlock::Thinking(match block.get::<Vec<RawObject>>("thinking") {
            Some(chunks) => chunks.iter().filter_map(words).collect(),
            None => block.require("thinking")?,
        }),
        "redacted_thinking" | "compaction" | "reference" => LogBlock::Thinking(String::new()),
        // Also `server_tool_use`, `web_search_tool_result` and their kin.
        kind if kind.ends_with("tool_use") => {
            LogBlock::Call(tool_call(block.require("id")?, block)?)
        }
        kind if kind.ends_with("tool_result") => LogBlock::Result(Message::Tool {
            call_id: block.require("tool_use_id")?,
            text: text_in(block, &["content"]),
            failed: block.get("is_error") == Some(true),
        }),
        "text" | "input_text" | "output_text" => LogBlock::Text(block.require("text")?),
        // It might be a tool call, and dropping one would pass a check that it should fail.
        kind => return Err(format!("a block has the unknown type {kind:?}")),
    })
}

/// The text of a block that holds only content. An image or a file is its kind in brackets.
fn words(block: &RawObject) -> Option<String> {
    match block.get::<String>("type")?.as_str() {
        "text" | "input_text" | "output_text" | "summary_text" | "reasoning_text" => {
            block.get("text")
        }
        "refusal" => block.get("refusal"),
        kind @ ("image" | "image_url" | "input_audio" | "file" | "document"
        | "container_upload") => Some(format!("[{kind}]")),
        kind => kind.strip_prefix("input_").map(|kind| format!("[{kind}]")),
    }
}

/// A tool's output or the instructions: the text of its blocks, or else its JSON.
pub(super) fn text_of(content: &RawValue) -> String {
    let json = content.get();
    let of_blocks = || {
        let blocks: Vec<RawObject> = json::from_str(json).ok()?;
        Some(blocks.iter().map(words).collect::<Option<Vec<_>>>()?.join("\n"))
    };
    let compact = || serde_json::to_string(&Verbatim(json.into())).unwrap_or_else(|_| json.into());
    json::from_str(json).ok().or_else(of_blocks).unwrap_or_else(compact)
}

/// The [text](text_of) of the first of these fields that an object has, or nothing.
pub(super) fn text_in(object: &RawObject, fields: &[&str]) -> String {
    object.first_of(fields).map(text_of).unwrap_or_default()
}

/// A call to the tool in the object's `name`. The arguments are JSON text, or the value itself.
pub(super) fn tool_call(id: String, function: &RawObject) -> Result<ToolCall, String> {
    let written = function.first_of(&["arguments", "input"]).map_or("", RawValue::get);
    let arguments = json::from_str(written).unwrap_or_else(|_| written.to_owned());
    Ok(ToolCall::new(id, function.require::<String>("name")?, &arguments))
}
