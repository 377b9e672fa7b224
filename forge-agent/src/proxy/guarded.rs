//! Applies a guard to a client's request. The client sees only the message that is let through.

use std::collections::BTreeMap;

use forge_harness_core::Message;
use serde::Deserialize;
use serde_json::Value;

use super::{client_request::ClientRequest, respond::ErrorResponse, session::ProxySession};
use crate::{
    Completion, Prompt, ProviderError, ProviderErrorKind, Recorded, Result, model,
    raw_object::RawObject,
    rules::{Decision, GuardedTurn, ToolDefinition},
    wire::{Protocol, SseEvent},
};

/// A guard's state for one request.
pub(super) struct GuardedRequest<'a> {
    session: &'a ProxySession,
    turn: GuardedTurn,
    conversation: Vec<Message>,
}

impl<'a> GuardedRequest<'a> {
    /// `None` without a guard, or if the request offers no tools and so has no rules to keep.
    pub fn start(
        session: &'a ProxySession,
        call: &ClientRequest,
    ) -> Result<Option<Self>, ErrorResponse> {
        let Some(guard) = &session.settings.guard else { return Ok(None) };
        let offered: Vec<Value> = call.get("tools").unwrap_or_default();
        // A tool without a name is the server's own, such as its web search.
        let tools: Vec<_> = offered.iter().flat_map(ToolDefinition::deserialize).collect();
        for name in guard.rules.subjects() {
            let is_offered = tools.iter().any(|tool| tool.name == *name);
            session.scope.run().warn_unless_ever_seen(name, is_offered, || {
                format!("the guard has a rule about `{name}`, but no request offered that tool")
            });
        }
        if tools.is_empty() {
            return Ok(None);
        }
        let start = || -> Result<Self> {
            let mut guard = guard.clone();
            guard.rules = guard.rules.narrowed_to(&tools);
            let turn = guard.watch(&tools)?;
            Ok(Self { session, turn, conversation: conversation(call)? })
        };
        start().map(Some).map_err(|why| {
            let message = format!("the guard can't judge this request: {why}");
            let error = ProviderError::setup(message);
            session.scope.record_error(&error);
            error.into()
        })
    }

    /// Whether the completion is withheld. If so, it and the nudge are added to `call`, to be sent
    /// again.
    pub async fn withholds(
        &mut self,
        completion: &Completion,
        call: &mut ClientRequest,
    ) -> Result<bool, ErrorResponse> {
        let Self { session, turn, conversation } = self;
        let guard_error = |why: crate::Error| {
            let error = ProviderError::new(ProviderErrorKind::Server, why);
            session.scope.record_error(&error);
            ErrorResponse::from(error)
        };
        let message = completion.message();
        match turn.review_in(&session.scope, conversation, &message).await.map_err(guard_error)? {
            Decision::LetThrough => Ok(false),
            Decision::Withhold(nudge) => {
                tracing::info!(nudge = nudge.first().map(Message::text), "withheld a message");
                let items =
                    protocol_items(call.protocol, completion, &nudge).map_err(guard_error)?;
                call.extend(&items);
                conversation.push(message);
                conversation.extend(nudge);
                Ok(true)
            }
            Decision::OutOfRetries(failure) => {
                let why = crate::Failure::find(&failure).unwrap_or_default();
                session.fail(why);
                Err(ErrorResponse::withheld(why))
            }
        }
    }
}

fn conversation(call: &ClientRequest) -> Result<Vec<Message>> {
    if call.get::<u64>("n").is_some_and(|choices| choices > 1) {
        return Err("it asks for several choices".into());
    }
    if ["previous_response_id", "conversation"].iter().any(|it| call.get::<Value>(it).is_some()) {
        return Err("its earlier messages are stored at the server; send them in `input`".into());
    }
    let mut items = call.items();
    if call.protocol == Protocol::Responses {
        // The rules are about the client's tools, so reasoning and the server's own tools are left
        // out.
        items.retain(|item| {
            let kind =
                serde_json::from_str::<RawObject>(item.get()).ok().and_then(|it| it.get("type"));
            let is_clients = |kind: String| kind == "message" || kind.starts_with("function_call");
            kind.is_none_or(is_clients)
        });
    }
    Ok(Recorded::read(&serde_json::to_string(&items)?)?.messages().to_vec())
}

/// A withheld message and its nudge, as items of the protocol's conversation.
fn protocol_items(
    protocol: Protocol,
    completion: &Completion,
    nudge: &[Message],
) -> Result<Vec<Value>> {
    let mut prompt = Prompt::new([]);
    prompt.push_completion(completion);
    nudge.iter().for_each(|message| prompt.push(message.clone()));
    let items = match protocol {
        Protocol::Responses => model::responses::body(&prompt)?["input"].take(),
        Protocol::Messages => model::messages::body(&prompt)?["messages"].take(),
        _ => model::chat::body(&prompt, false)?["messages"].take(),
    };
    Ok(serde_json::from_value(items)?)
}

/// Removes Anthropic's signed thinking from a reply that followed a withheld message.
///
/// A signature covers all the messages before it. The client never saw some of those, so the block
/// would be refused when it came back. A conversation may go on without it.
pub(super) fn remove_thinking(call: &ClientRequest, body: &mut String, events: &mut Vec<SseEvent>) {
    // The older models that take a budget for thinking want it back with a tool's result, and do
    // not bind it to the conversation.
    if call.get::<RawObject>("thinking").is_none_or(|it| it.get("type") != Some("enabled")) {
        remove_from_body(call.protocol, body);
        remove_from_stream(call.protocol, events);
    }
}

fn remove_from_body(protocol: Protocol, body: &mut String) {
    let Ok(mut reply) = serde_json::from_str(body) else { return };
    match protocol {
        Protocol::Messages => retain(&mut reply, "content", |block| !is_thinking(block)),
        Protocol::Chat => remove_from_choices(&mut reply, "message"),
        _ => return,
    }
    *body = reply.to_string();
}

fn remove_from_stream(protocol: Protocol, events: &mut Vec<SseEvent>) {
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
