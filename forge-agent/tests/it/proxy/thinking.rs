//! A guard in front of a model whose thinking is signed for the conversation before it.

use std::hash::{DefaultHasher, Hash, Hasher};

use forge_harness_agent::{
    mock::{Answer, Mock},
    proxy::Standalone,
    rules::Rules,
};
use serde_json::{Value, json};

use super::post;
use crate::{body, chat};

fn signature(before: &[Value]) -> String {
    let mut hasher = DefaultHasher::new();
    Value::from(before).to_string().hash(&mut hasher);
    hasher.finish().to_string()
}

/// Calls a tool that nobody offers, then `add`, and then answers. As Anthropic does, it refuses
/// thinking that comes back after other messages than those that it was signed for.
pub fn signing_model() -> Mock {
    Mock::with(|request| {
        let messages = request.json()["messages"].as_array().unwrap();
        for (place, message) in messages.iter().enumerate() {
            let signed = &message["content"][0]["signature"];
            if signed.is_string() && *signed != signature(&messages[..place]) {
                return Answer::error(400, "The block is bound to a different conversation.");
            }
        }
        let call = |name| json!({"type": "tool_use", "id": name, "name": name, "input": {"b": 25, "a": 17}});
        let said = match request.tool_results().pop().as_deref() {
            None => call("sum"),
            Some("42") => json!({"type": "text", "text": "It is 42."}),
            Some(_) => call("add"),
        };
        let thought =
            json!({"type": "thinking", "thinking": "Hm.", "signature": signature(messages)});
        let usage = json!({"input_tokens": 1, "output_tokens": 1});
        let message = |content| json!({"role": "assistant", "content": content, "usage": usage});
        if request.json()["stream"] != true {
            return body(message(json!([thought, said])));
        }
        let events = [
            json!({"type": "message_start", "message": message(json!([]))}),
            json!({"type": "content_block_start", "index": 0, "content_block": thought}),
            json!({"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": "."}}),
            json!({"type": "content_block_stop", "index": 0}),
            json!({"type": "content_block_start", "index": 1, "content_block": said}),
            json!({"type": "content_block_stop", "index": 1}),
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}),
            json!({"type": "message_stop"}),
        ];
        let named = |it: Value| format!("event: {}\ndata: {it}\n\n", it["type"].as_str().unwrap());
        Answer::raw(events.map(named).concat())
    })
}

async fn guarded(mock: &Mock, path: &str, request: &Value) -> String {
    let proxy = Standalone::new(mock.model()).guard(Rules::new().without_schemas());
    let serving = proxy.start().unwrap();
    let (status, reply) = post(&(serving.url() + path), serving.token().unwrap(), request).await;
    assert_eq!(status, 200, "{reply}");
    reply
}

fn question() -> Value {
    json!({"tools": [{"name": "add"}], "messages": [{"role": "user", "content": "17 + 25?"}]})
}

#[tokio::test]
async fn a_guarded_conversation_with_signed_thinking_goes_on() {
    let (mock, mut request) = (signing_model(), question());
    let said: Value = guarded(&mock, "/messages", &request).await.parse().unwrap();
    let result = json!({"type": "tool_result", "tool_use_id": "add", "content": "42"});
    request["messages"].as_array_mut().unwrap().extend([
        json!({"role": "assistant", "content": said["content"]}),
        json!({"role": "user", "content": [result]}),
    ]);
    let answer = guarded(&mock, "/messages", &request).await;
    assert!(answer.contains("It is 42.") && answer.contains("signature"), "{answer}");
}

#[tokio::test]
async fn a_stream_loses_the_thinking_after_a_hidden_exchange_and_has_no_gap() {
    let mut request = question();
    request["stream"] = true.into();
    let stream = guarded(&signing_model(), "/messages", &request).await;
    assert!(!stream.contains("thinking") && stream.contains(r#""name":"add""#), "{stream}");
    assert_eq!((stream.matches(r#""index":0"#).count(), stream.matches("index").count()), (2, 2));
}

#[tokio::test]
async fn thinking_on_a_budget_stays_since_its_models_want_it_back() {
    let mut request = question();
    request["thinking"] = json!({"type": "enabled", "budget_tokens": 1024});
    assert!(guarded(&signing_model(), "/messages", &request).await.contains("signature"));
}

#[tokio::test]
async fn a_gateways_chat_loses_only_anthropics_signatures() {
    let details = json!([{"format": "anthropic-claude-v1", "signature": "bound"}, {"format": "google-gemini-v1", "data": "free"}]);
    let said = json!({"content": "42", "reasoning_details": details, "thinking_blocks": [{"signature": "bound"}]});
    let mock = Mock::new([Answer::tool_call("sum", json!({})), chat(said)]);
    let reply = guarded(&mock, "/chat/completions", &question()).await;
    assert!(reply.contains("42") && reply.contains("free") && !reply.contains("bound"), "{reply}");
}
