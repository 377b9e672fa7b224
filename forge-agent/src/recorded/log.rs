//! Finds the conversation in a log. The formats never give one field two meanings, so each entry
//! is read for whatever it has.

use std::borrow::Cow;

use forge_harness_core::{
    Message, ToolCall,
    json::{self, Verbatim},
    reasoning,
};
use serde::{Deserialize, Deserializer, de};
use serde_json::{Value, value::RawValue};

use super::{
    Recorded, is_question,
    message::{self, ConversationBuilder, LogBlock, LogRole, text_in, text_of, tool_call},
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
            (false, _) if entry.has("from") => read_sharegpt(entry, conversation),
            (false, Some(kind)) | (_, Some(kind @ "additional_tools")) => {
                read_item(kind, entry, conversation)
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

/// The items of OpenAI's responses that hold nothing that was said or done.
const BOOKKEEPING: [&str; 9] = [
    "additional_tools",
    "compaction",
    "compaction_trigger",
    "configuration_update",
    "current_time_reminder",
    "mcp_approval_request",
    "mcp_approval_response",
    "mcp_list_tools",
    "reasoning_deadline",
];

/// Where an item has what its tool answered.
const RESULT: [&str; 6] = ["error", "output", "outputs", "result", "results", "tools"];

/// The fields of a call that are not what the model asked for.
const ENVELOPE: [&str; 8] =
    ["type", "id", "call_id", "status", "name", "namespace", "caller", "execution"];

/// Reads an item of OpenAI's responses that is no message.
fn read_item(
    kind: &str,
    item: &RawObject,
    conversation: &mut ConversationBuilder,
) -> Result<(), String> {
    let id = item.get::<String>("call_id").or_else(|| item.get("id"));
    let result = |call_id| {
        let failed = item.has("error") || item.get("status") == Some("failed");
        Message::Tool { call_id, text: text_in(item, &RESULT), failed }
    };
    match kind {
        "reasoning" => {
            let thoughts = ["summary", "content"].map(|field| text_in(item, &[field]));
            conversation.thoughts.extend(thoughts.into_iter().filter(|text| !text.is_empty()));
        }
        _ if BOOKKEEPING.contains(&kind) => {}
        _ if kind.ends_with("_output") => {
            let call_id = id.map_or_else(|| conversation.unanswered(), Ok)?;
            conversation.messages.push(result(call_id));
        }
        _ if kind.ends_with("_call") || kind == "program" => {
            let call = call_of_item(id.unwrap_or_else(|| kind.into()), kind, item)?;
            // The server runs some tools itself, and then one item has both the call and its result.
            let is_served = !item.has("call_id") && kind != "function_call";
            let served = is_served.then(|| result(call.id.clone()));
            conversation.call(call)?;
            conversation.messages.extend(served);
        }
        "item_reference" => return Err("it refers to an item that only the server has".into()),
        "message" => return Err("missing field `role`".into()),
        // It might be a tool call, and dropping one would pass a check that it should fail.
        _ => return Err(format!("an item has the unknown type {kind:?}")),
    }
    Ok(())
}

/// A tool without a name is called by its kind, such as `web_search`, with the item's own fields.
fn call_of_item(id: String, kind: &str, item: &RawObject) -> Result<ToolCall, String> {
    if matches!(kind, "function_call" | "mcp_call") {
        return tool_call(id, item);
    }
    let name = item.get("name").unwrap_or(kind.trim_end_matches("_call"));
    let mut asked = item.clone();
    asked.0.retain(|field, _| !ENVELOPE.contains(&&**field) && !RESULT.contains(&&**field));
    Ok(ToolCall::new(id, name, &asked.to_string()))
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Speaker {
    System,
    #[serde(alias = "user")]
    Human,
    #[serde(alias = "assistant", alias = "chatgpt", alias = "bard", alias = "bing")]
    Gpt,
    FunctionCall,
    #[serde(alias = "tool", alias = "function_response")]
    Observation,
}

/// Reads one of ShareGPT's turns, which has a `from` and a `value`. Its calls have no ids, and are
/// either turns of their own, as LLaMA-Factory writes them, or tags in the text, as Hermes does.
fn read_sharegpt(turn: &RawObject, conversation: &mut ConversationBuilder) -> Result<(), String> {
    turn.raw("value").ok_or("missing field `value`")?;
    let mut value = text_in(turn, &["value"]);
    let calls = match turn.require("from")? {
        Speaker::System => {
            conversation.system.push(value);
            return Ok(());
        }
        Speaker::Human => return conversation.say(LogRole::User, vec![LogBlock::Text(value)]),
        Speaker::Observation => {
            let (_, tagged) = split_tags(&value, "tool_response");
            for result in if tagged.is_empty() { vec![&*value] } else { tagged } {
                conversation.answer(conversation.unanswered()?, result.into());
            }
            return Ok(());
        }
        Speaker::FunctionCall => vec![&*value],
        Speaker::Gpt => {
            // Reasoning goes first, since a call inside it was never made.
            conversation.thoughts.extend(reasoning::take(&mut value));
            let (words, calls) = split_tags(&value, "tool_call");
            let words = if calls.is_empty() { words } else { words.trim().into() };
            conversation.say(LogRole::Assistant, vec![LogBlock::Text(words)])?;
            calls
        }
    };
    for written in calls {
        let several = json::from_str::<Vec<RawObject>>(written);
        let read = several.or_else(|_| json::from_str(written).map(|one| vec![one]));
        for function in read.map_err(|why| format!("can't read a call: {why}"))? {
            conversation.numbered += 1;
            conversation.call(tool_call(format!("call_{}", conversation.numbered), &function)?)?;
        }
    }
    Ok(())
}

/// The text outside the tags of that name, and what is inside each.
fn split_tags<'a>(text: &'a str, name: &str) -> (String, Vec<&'a str>) {
    let (open, close) = (format!("<{name}>"), format!("</{name}>"));
    let mut pieces = text.split(&open);
    let (mut outside, mut inside) = (pieces.next().unwrap_or_default().to_owned(), Vec::new());
    for piece in pieces {
        let (within, after) = piece.split_once(&close).unwrap_or((piece, ""));
        inside.push(within.trim());
        outside += after;
    }
    (outside, inside)
}
