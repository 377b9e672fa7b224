//! Removes Anthropic's signed thinking from a reply that followed a withheld message.
//!
//! A signature covers all the messages before it. The client never saw some of those, so the block
//! would be refused when it came back. A conversation may go on without it.

use std::collections::BTreeMap;

use super::client_request::ClientRequest;
use crate::{
    raw_object::RawObject,
    wire::{Protocol, SseEvent},
};

/// Whether the request sets a budget for thinking. The older models that take one want their
/// thinking back with a tool's result, and do not bind it to the conversation.
pub(super) fn is_required(call: &ClientRequest) -> bool {
    call.get::<RawObject>("thinking").is_some_and(|it| it.get("type") == Some("enabled"))
}

pub(super) fn remove_from_body(protocol: Protocol, body: &mut String) {
    let Ok(mut reply) = serde_json::from_str(body) else { return };
    match protocol {
        Protocol::Messages => retain(&mut reply, "content", |block| !is_thinking(block)),
        Protocol::Chat => remove_from_choices(&mut reply, "message"),
        _ => return,
    }
    *body = reply.to_string();
}

pub(super) fn remove_from_stream(protocol: Protocol, events: &mut Vec<SseEvent>) {
    // Clients keep the blocks in a list, so the indices of those that stay must have no gaps.
    let mut places = BTreeMap::new();
    events.retain_mut(|event| {
        let Ok(mut data) = serde_json::from_str::<RawObject>(&event.data) else { return true };
        match (protocol, data.get::<u64>("index")) {
            (Protocol::Messages, Some(index)) => {
                if data.get::<RawObject>("content_block").is_some_and(|block| !is_thinking(&block))
                {
                    places.insert(index, places.len());
                }
                let Some(place) = places.get(&index) else { return false };
                data.set("index", place);
            }
            (Protocol::Chat, _) => remove_from_choices(&mut data, "delta"),
            _ => return true,
        }
        event.data = data.to_string();
        true
    });
}

fn is_thinking(block: &RawObject) -> bool {
    matches!(block.get("type"), Some("thinking" | "redacted_thinking"))
}

/// Gateways put Anthropic's thinking in a chat message. Other providers' signatures stay, as Gemini
/// requires its own back.
fn remove_from_choices(reply: &mut RawObject, field: &str) {
    let Some(mut choices) = reply.get::<Vec<RawObject>>("choices") else { return };
    for choice in &mut choices {
        let Some(mut message) = choice.get::<RawObject>(field) else { continue };
        retain(&mut message, "thinking_blocks", |_| false);
        retain(&mut message, "reasoning_details", |detail| {
            !detail.get("format").is_some_and(|format: &str| format.starts_with("anthropic"))
        });
        choice.set(field, &message);
    }
    reply.set("choices", &choices);
}

fn retain(object: &mut RawObject, list: &str, keep: impl FnMut(&RawObject) -> bool) {
    if let Some(mut items) = object.get::<Vec<RawObject>>(list) {
        items.retain(keep);
        object.set(list, &items);
    }
}
