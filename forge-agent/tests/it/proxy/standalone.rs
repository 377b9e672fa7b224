use forge_harness_agent::{
    mock::{Answer, Mock},
    proxy::{RunningProxy, Standalone},
    rules::{Guard, Rules},
};
use serde_json::{Value, json};

use super::{post, question};
use crate::chat;

fn chat_url(serving: &RunningProxy) -> String {
    serving.url() + "/chat/completions"
}

fn with_tools(stream: bool) -> Value {
    let mut request = question(stream);
    request["tools"] = ["find", "refund"]
        .map(|name| json!({"type": "function", "function": {"name": name}}))
        .into();
    request
}

#[tokio::test]
async fn a_proxy_that_holds_a_key_wants_a_token_and_passes_requests_on_unchanged() {
    let mock = Mock::new([Answer::text("Hi"), Answer::error(401, "sk-real-0002 is revoked")]);
    let serving = Standalone::new(mock.model().api_key("sk-real-0002")).start().unwrap();
    let (url, token) = (chat_url(&serving), serving.token().unwrap());
    assert_eq!(post(&url, "guess", question(false)).await.0, 401);
    assert_eq!(post(&url, token, "{\"model\":").await.0, 400);
    assert!(mock.requests().is_empty());

    let body = r#"{"z": 1.10, "model": "mock", "a": {"z": 1, "a": 2}}"#;
    assert_eq!(post(&url, token, body).await.0, 200);
    assert_eq!(mock.requests()[0].body(), body);
    let (status, error) = post(&url, token, body).await;
    assert!(status == 401 && error.contains("[redacted] is revoked"), "{error}");
}

#[tokio::test]
async fn a_live_stream_that_breaks_ends_in_an_error_and_is_not_repeated() {
    let mock = Mock::new([Answer::text("lost ".repeat(20)).cut(), "again".into()]);
    let serving = Standalone::new(mock.model()).start().unwrap();
    let (_, stream) = post(&chat_url(&serving), serving.token().unwrap(), question(true)).await;
    let (before, after) = stream.split_once("event: error\n").unwrap();
    assert!(before.contains("lost") && !stream.contains("again") && !stream.contains("[DONE]"));
    assert!(after.contains("broke off"));
}

#[tokio::test]
async fn the_client_sees_only_what_the_guard_lets_through() {
    let rules = Rules::new().without_schemas().prerequisite("refund", "find");
    let call = |name| Answer::tool_call(name, json!({}));
    for stream in [false, true] {
        let mock = Mock::new(["refund", "find", "refund", "refund"].map(call));
        let guard = Guard::new(rules.clone()).retries(1);
        let serving = Standalone::new(mock.model()).guard(guard).start().unwrap();
        let (url, token) = (chat_url(&serving), serving.token().unwrap());

        let (_, reply) = post(&url, token, with_tools(stream)).await;
        assert!(reply.contains("find") && !reply.contains("refund"), "{reply}");
        assert_eq!(reply.starts_with("data: "), stream);
        assert!(mock.requests()[1].tool_results()[0].starts_with("Error: This call was not run"));

        let (status, error) = post(&url, token, with_tools(stream)).await;
        assert!(status == 422 && error.contains("out of retries (1)"), "{error}");

        let mut several = with_tools(stream);
        several["n"] = 2.into();
        assert_eq!(post(&url, token, several).await.0, 400);
        assert_eq!(mock.requests().len(), 4);
    }
}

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

fn sum_question() -> Value {
    let tool = json!({"name": "add", "input_schema": {"type": "object"}});
    json!({"max_tokens": 2048, "tools": [tool], "messages": [{"role": "user", "content": "17 + 25?"}]})
}

#[tokio::test]
async fn a_guarded_conversation_with_signed_thinking_goes_on() {
    let (mock, mut request) = (signing_model(), sum_question());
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
    let mut request = sum_question();
    request["stream"] = true.into();
    let stream = guarded(&signing_model(), "/messages", &request).await;
    assert!(!stream.contains("thinking") && stream.contains(r#""name":"add""#), "{stream}");
    assert_eq!(stream.matches(r#""index":0"#).count(), stream.matches("index").count());
}

#[tokio::test]
async fn thinking_on_a_budget_stays_since_its_models_want_it_back() {
    let mut request = sum_question();
    request["thinking"] = json!({"type": "enabled", "budget_tokens": 1024});
    assert!(guarded(&signing_model(), "/messages", &request).await.contains("signature"));
}

#[tokio::test]
async fn a_gateways_chat_loses_only_anthropics_signatures() {
    let details = json!([{"format": "anthropic-claude-v1", "signature": "bound"}, {"format": "google-gemini-v1", "data": "free"}]);
    let said = json!({"content": "42", "reasoning_details": details, "thinking_blocks": [{"signature": "bound"}]});
    let mock = Mock::new([Answer::tool_call("sum", json!({})), chat(said)]);
    let reply = guarded(&mock, "/chat/completions", &sum_question()).await;
    assert!(reply.contains("42") && reply.contains("free") && !reply.contains("bound"), "{reply}");
}
