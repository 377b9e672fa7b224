//! The guard as a layer of the proxy. The client sees only the message that is let through.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    call::{self, Call},
    respond::Refusal,
    session::Session,
};
use crate::{
    Arguments, Completion, Message, Prompt, ProviderError, ProviderErrorKind, Recorded, Result,
    model,
    rules::{Decision, ToolDefinition, Watch},
    wire::Protocol,
};

/// A guard at work on one request.
pub(super) struct Guarded<'a> {
    session: &'a Session,
    watch: Watch,
    conversation: Vec<Message>,
}

impl<'a> Guarded<'a> {
    /// `None` without a guard, or if the request offers no tools and so has no rules to keep.
    pub fn start(session: &'a Session, call: &Call) -> Result<Option<Self>, Refusal> {
        let Some(guard) = &session.layers.guard else { return Ok(None) };
        let offered: Vec<Value> = call.get("tools").unwrap_or_default();
        // A tool without a name is the server's own, such as its web search.
        let tools: Vec<_> = offered.iter().flat_map(ToolDefinition::deserialize).collect();
        if tools.is_empty() {
            return Ok(None);
        }
        let start = || -> Result<Self> {
            let watch = guard.clone().narrowed_to(&tools).watch(&tools)?;
            Ok(Self { session, watch, conversation: conversation(call)? })
        };
        start().map(Some).map_err(|why| {
            let message = format!("the guard can't judge this request: {why}");
            let error = ProviderError::new(ProviderErrorKind::BadRequest, message);
            session.scope.struck(&error);
            error.into()
        })
    }

    /// Whether the completion is withheld. If so, it and the nudge are in the call, to be sent again.
    pub async fn withholds(&mut self, said: &Completion, call: &mut Call) -> Result<bool, Refusal> {
        let Self { session, watch, conversation } = self;
        let broke = |why: crate::Error| {
            let error = ProviderError::new(ProviderErrorKind::Server, why);
            session.scope.struck(&error);
            Refusal::from(error)
        };
        let reviewed = watch.reviews().len();
        let decision = watch.review(conversation, &said.message()).await.map_err(broke)?;
        if let Some(review) = watch.reviews().get(reviewed) {
            session.scope.record_review(review.clone());
        }
        match decision {
            Decision::LetThrough => Ok(false),
            Decision::Withhold(nudge) => {
                tracing::info!(nudge = nudge.first().map(Message::text), "withheld a message");
                call.extend(&written(call.protocol, said, &nudge).map_err(broke)?);
                conversation.push(said.message());
                conversation.extend(nudge);
                Ok(true)
            }
            Decision::OutOfRetries(failure) => {
                let why = crate::Failure::find(&failure).unwrap_or_default();
                session.fail(why);
                Err(Refusal::withheld(why))
            }
        }
    }
}

fn conversation(call: &Call) -> Result<Vec<Message>> {
    if call.get::<u64>("n").is_some_and(|choices| choices > 1) {
        return Err("it asks for several choices".into());
    }
    if ["previous_response_id", "conversation"].iter().any(|it| call.get::<Value>(it).is_some()) {
        return Err("its earlier messages are stored at the server; send them in `input`".into());
    }
    let items = call.items();
    let items = items.iter().map(|item| serde_json::from_str(item.get()));
    let mut messages = items.collect::<Result<Vec<Value>, _>>()?;
    if call.protocol == Protocol::Responses {
        messages = messages.iter().filter_map(as_chat).collect();
    }
    Ok(Recorded::deserialize(Value::from(messages))?.messages().to_vec())
}

/// An item of OpenAI's responses as a chat message. Reasoning and the server's own tools are none.
fn as_chat(item: &Value) -> Option<Value> {
    Some(match item["type"].as_str().unwrap_or("message") {
        "message" => json!({"role": item["role"], "content": call::text(&item["content"])}),
        "function_call" => {
            json!({"role": "assistant", "tool_calls": [{"id": item["call_id"], "function": item}]})
        }
        "function_call_output" => {
            let content = call::text(&item["output"]);
            json!({"role": "tool", "tool_call_id": item["call_id"], "content": content})
        }
        _ => return None,
    })
}

/// A withheld message and its nudge, as items of the protocol's conversation.
fn written(protocol: Protocol, said: &Completion, nudge: &[Message]) -> Result<Vec<Value>> {
    let mut prompt = Prompt::new([]);
    prompt.push_completion(said);
    nudge.iter().for_each(|message| prompt.push(message.clone()));
    let mut body = match protocol {
        Protocol::Responses => return Ok(prompt.messages().iter().flat_map(as_items).collect()),
        Protocol::Messages => model::messages::body(&prompt)?,
        _ => model::chat::body(&prompt, false)?,
    };
    Ok(serde_json::from_value(body["messages"].take())?)
}

fn as_items(message: &Message) -> Vec<Value> {
    match message {
        Message::Assistant { text, tool_calls, .. } => {
            let words = (!text.is_empty()).then(|| json!({"role": "assistant", "content": text}));
            let calls = tool_calls.iter().map(|call| {
                let arguments = match &call.arguments {
                    Arguments::Json(json) => json.to_string(),
                    Arguments::Malformed(text) => json!({"malformed": text}).to_string(),
                };
                json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments})
            });
            words.into_iter().chain(calls).collect()
        }
        Message::Tool { call_id, text, .. } => {
            vec![json!({"type": "function_call_output", "call_id": call_id, "output": text})]
        }
        other => vec![json!({"role": "user", "content": other.text()})],
    }
}
