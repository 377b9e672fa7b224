//! Finds the conversation in a log. The formats never give one field two meanings, so each entry
//! is read for whatever it has.

use std::borrow::Cow;

use forge_harness_core::{
    Message,
    json::{self, Verbatim},
};
use serde::{Deserialize, Deserializer, de};
use serde_json::{Value, value::RawValue};

use super::{
    Recorded,
    block::text_of,
    is_question, item,
    message::{self, ConversationBuilder},
    sharegpt,
};
use crate::{raw_object::RawObject, rules::ToolDefinition};

const EXPECTED: &str =
    "expected a list of messages, or an object with `messages`, `input` or `conversations`";

impl<'de> Deserialize<'de> for Recorded {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(&Verbatim::deserialize(deserializer)?.0).map_err(de::Error::custom)
    }
}

impl Recorded {
    pub(crate) fn read(json: &str) -> Result<Self, String> {
        let log = unquoted(json);
        let (mut conversation, mut tools) = (ConversationBuilder::default(), Vec::new());
        match log.trim_start().chars().next() {
            Some('[') => read_entries(&log, &mut conversation)?,
            Some('{') => {
                let request = json::from_str(&log).map_err(|why| why.to_string())?;
                read_request(&request, &mut conversation)?;
                tools = request.raw("tools").map_or(Ok(tools), read_tools)?;
            }
            _ => return Err(EXPECTED.into()),
        }
        let ConversationBuilder { system, messages, .. } = conversation;
        if !messages.iter().any(is_question) {
            return Err("the conversation has no message from the user".into());
        }
        Ok(Self { system: system.join("\n\n"), messages, tools })
    }
}

fn read_request(request: &RawObject, conversation: &mut ConversationBuilder) -> Result<(), String> {
    conversation.system.extend(request.raw("system").map(text_of));
    // A dataset's row may have an `input` of its own beside these.
    if let Some(entries) = request.first_of(&["messages", "conversations"]) {
        return read_entries(&unquoted(entries.get()), conversation);
    }
    conversation.system.extend(request.raw("instructions").map(text_of));
    let input = request.raw("input").ok_or(EXPECTED)?;
    let entries = unquoted(input.get());
    let output = request.raw("output").map(|output| unquoted(output.get()));
    match json::from_str::<String>(input.get()) {
        Ok(question) if serde_json::from_str::<Vec<RawObject>>(&entries).is_err() => {
            // Without `output` it is more likely a row of another kind, with its answer in some
            // other field.
            output.as_ref().ok_or("`input` is text, and there is no `output`")?;
            conversation.messages.push(Message::user(question));
        }
        _ => read_entries(&entries, conversation)?,
    }
    let read = |output: Cow<str>| read_entries(&output, conversation);
    output.map_or(Ok(()), read).map_err(|why| format!("`output`: {why}"))
}

fn read_entries(list: &str, conversation: &mut ConversationBuilder) -> Result<(), String> {
    let entries: Vec<RawObject> =
        json::from_str(list).map_err(|why| format!("no list of messages: {why}"))?;
    for (index, entry) in entries.iter().enumerate() {
        let read = match (entry.has("role"), entry.get("type")) {
            (false, _) if entry.has("from") => sharegpt::read(entry, conversation),
            (false, Some(kind)) | (_, Some(kind @ "additional_tools")) => {
                item::read(kind, entry, conversation)
            }
            _ => message::read(entry, conversation),
        };
        read.map_err(|why| format!("message [{index}]: {why}"))?;
    }
    Ok(())
}

fn read_tools(list: &RawValue) -> Result<Vec<ToolDefinition>, String> {
    let list = unquoted(list.get());
    if list.trim().is_empty() {
        return Ok(Vec::new());
    }
    let tools: Vec<Value> = json::from_str(&list).map_err(|why| format!("`tools`: {why}"))?;
    let is_servers_own = |tool: &Value| {
        tool["name"].is_null() && tool["type"].as_str().is_some_and(|kind| kind != "function")
    };
    let named = tools.iter().filter(|tool| !is_servers_own(tool)).map(ToolDefinition::deserialize);
    named.collect::<Result<_, _>>().map_err(|why| format!("`tools`: {why}"))
}

/// The JSON inside a JSON string, as a CSV cell or a log's column holds it, or else `json` itself.
fn unquoted(json: &str) -> Cow<'_, str> {
    json::from_str(json).map_or(Cow::Borrowed(json), Cow::Owned)
}
