use forge_harness_agent::{
    mock::{Answer, Mock},
    proxy::{RunningProxy, Standalone},
    rules::{Guard, Rules},
};
use serde_json::{Value, json};

use super::{post, question};

fn chat(serving: &RunningProxy) -> String {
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
    let (url, token) = (chat(&serving), serving.token().unwrap());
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
    let (_, stream) = post(&chat(&serving), serving.token().unwrap(), question(true)).await;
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
        let (url, token) = (chat(&serving), serving.token().unwrap());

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
