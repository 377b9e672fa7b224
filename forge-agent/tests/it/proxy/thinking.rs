//! A guard in front of a model whose thinking is signed for the conversation before it.

use forge_harness_agent::{
    mock::{Answer, Mock},
    proxy::Standalone,
    rules::Rules,
};
use serde_json::{Value, json};

use super::post;
use crate::chat;

/// Calls a tool that nobody offers, then `add`, and then answers. As Anthropic does, it refuses
/// thinking that comes back after other messages than those that it was signed for.
pub fn signing_model() -> Mock {
    Mock::strict(|request| {
        let said = match request.tool_results().pop().as_deref() {
            None => Answer::tool_call("sum", json!({})),
            Some("42") => Answer::text("It is 42."),
            Some(_) => Answer::tool_call("add", json!({"a": 17, "b": 25})),
        };
        said.thinking("Hm.")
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
    let tool = json!({"name": "add", "input_schema": {"type": "object"}});
    json!({"max_tokens": 2048, "tools": [tool], "messages": [{"role": "user", "content": "17 + 25?"}]})
}

#[tokio::test]
async fn a_guarded_conversation_with_signed_thinking_goes_on() {
    let (mock, mut request) = (signing_model(), question());
    let said: Value = guarded(&mock, "/messages", &request).await.parse().unwrap();
    let id = &said["content"].as_array().unwrap().last().unwrap()["id"];
    let result = json!({"type": "tool_result", "tool_use_id": id, "content": "42"});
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
    assert_eq!(stream.matches(r#""index":0"#).count(), stream.matches("index").count());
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
