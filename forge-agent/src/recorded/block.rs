//! The pieces that a message's content is made of, in any format.

use forge_harness_core::{
    Message, ToolCall,
    json::{self, Verbatim},
};
use serde_json::value::RawValue;

use crate::raw_object::RawObject;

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
        kind if kind.ends_with("tool_use") => LogBlock::Call(call(block.require("id")?, block)?),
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
pub(super) fn call(id: String, function: &RawObject) -> Result<ToolCall, String> {
    let written = function.first_of(&["arguments", "input"]).map_or("", RawValue::get);
    let arguments = json::from_str(written).unwrap_or_else(|_| written.to_owned());
    Ok(ToolCall::new(id, function.require::<String>("name")?, &arguments))
}
