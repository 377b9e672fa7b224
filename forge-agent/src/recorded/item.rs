//! Reads the items of OpenAI's responses that are no messages.

use forge_harness_core::{Message, ToolCall};

use super::{
    block::{self, text_in},
    message::ConversationBuilder,
};
use crate::raw_object::RawObject;

/// Items that hold nothing that was said or done.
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

pub(super) fn read(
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
            let call = call(id.unwrap_or_else(|| kind.into()), kind, item)?;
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
fn call(id: String, kind: &str, item: &RawObject) -> Result<ToolCall, String> {
    if matches!(kind, "function_call" | "mcp_call") {
        return block::call(id, item);
    }
    let name = item.get("name").unwrap_or(kind.trim_end_matches("_call"));
    let mut asked = item.clone();
    asked.0.retain(|field, _| !ENVELOPE.contains(&&**field) && !RESULT.contains(&&**field));
    Ok(ToolCall::new(id, name, &asked.to_string()))
}
