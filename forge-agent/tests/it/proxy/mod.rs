//! The proxy, asked over HTTP as a client in any language would.

mod standalone;

use forge_harness_agent::{
    __private::install_tls_provider,
    Model, ProviderErrorKind, Turn,
    mock::{Answer, Mock},
    proxy::ProxyAddress,
};
use serde_json::{Value, json};

pub use self::standalone::signing_model;
use crate::{body, cached_trial, kind, trial, trial_with};

async fn post(url: &str, key: &str, body: impl ToString) -> (u16, String) {
    install_tls_provider();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let reply = client.post(url).bearer_auth(key).body(body.to_string()).send().await.unwrap();
    (reply.status().as_u16(), reply.text().await.unwrap())
}

fn question(stream: bool) -> Value {
    json!({"model": "mock", "stream": stream, "messages": [{"role": "user", "content": "Hi"}]})
}

#[tokio::test]
async fn an_address_serves_only_the_token_and_only_while_its_trial_lasts() {
    let scope = trial();
    let address = || -> ProxyAddress { scope.enter_blocking(|| Turn::new("").proxy().unwrap()) };
    let (url, token) = (address().openai_url(), address().api_key().to_owned());
    assert_eq!(url, address().anthropic_url() + "/v1");
    assert_eq!(forge_harness_agent::redact(&token), "[redacted]");

    // A path that the proxy does not serve shows who is let in, and reaches no upstream.
    let files = url + "/files";
    for key in ["", "sk-other", &token[..token.len() - 1]] {
        assert_eq!(post(&files, key, "{}").await.0, 401);
    }
    assert_eq!(post(&files, &token, "{}").await.0, 404);
    assert!(scope.error().is_none());
    drop(scope);
    assert_eq!(post(&files, &token, "{}").await.0, 410);
}

/// Runs `client` with the chat URL and the token that an agent in that trial is given.
async fn as_agent<T>(
    scope: &forge_harness_agent::calls::Scope,
    upstream: Model,
    client: impl AsyncFnOnce(&str, &str) -> T,
) -> T {
    use forge_harness_agent::{Agent, HttpAgent};

    let (sender, mut turns) = tokio::sync::mpsc::unbounded_channel();
    let endpoint = Mock::with(move |request| {
        sender.send(request.json()["proxy"].clone()).unwrap();
        Answer::raw("").delay(std::time::Duration::from_secs(600))
    });
    let (mut agent, turn) = (HttpAgent::new(endpoint.origin()).upstream(upstream), Turn::new(""));
    tokio::select! {
        answered = scope.enter(agent.respond(&turn)) => panic!("{answered:?}"),
        done = async {
            let proxy = turns.recv().await.unwrap();
            let url = format!("{}/chat/completions", proxy["openai_url"].as_str().unwrap());
            client(&url, proxy["api_key"].as_str().unwrap()).await
        } => done,
    }
}

#[tokio::test]
async fn a_cut_stream_reaches_the_client_once_and_whole_and_its_tokens_are_counted() {
    let lost = Answer::text("lost words ".repeat(20)).cut();
    let mock = Mock::new([lost, Answer::error(429, "slow"), Answer::text("kept").usage(7, 1)]);
    let (scope, upstream) = (trial(), mock.model().api_key("sk-real-0001"));
    let (status, stream) =
        as_agent(&scope, upstream, async |url, key| post(url, key, question(true)).await).await;
    assert_eq!((status, stream.matches("kept").count()), (200, 1));
    assert!(!stream.contains("lost") && !stream.contains("usage"), "{stream}");
    assert!(stream.ends_with("data: [DONE]\n\n"));
    assert_eq!(scope.take_transcript().usage().unwrap().input, 7);
    assert_eq!(mock.requests()[2].header("authorization"), Some("Bearer sk-real-0001"));
}

#[tokio::test]
async fn a_server_that_refuses_to_count_a_stream_is_asked_as_the_client_asked() {
    let mock = Mock::new([Answer::error(400, "unknown field stream_options"), "Hi".into()]);
    let asked = async |url: &str, key: &str| post(url, key, question(true)).await.0;
    assert_eq!(as_agent(&trial(), mock.model(), asked).await, 200);
    assert_eq!(mock.requests()[1].json(), &question(true));
}

#[tokio::test]
async fn a_result_is_recorded_once_however_often_it_is_sent_and_the_budget_holds() {
    let mock = Mock::new([Answer::tool_call("add", json!({})), "A".into(), "B".into()]);
    let scope = trial_with(json!({"budget": {"calls": 3}}));
    let statuses = as_agent(&scope, mock.model(), async |url, key| {
        let reply: Value = post(url, key, question(false)).await.1.parse().unwrap();
        let said = &reply["choices"][0]["message"];
        let result =
            json!({"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": "42"});
        let next = json!({"model": "mock", "messages": [said, result]});
        let send = async || post(url, key, &next).await.0;
        [send().await, send().await, send().await]
    });
    assert_eq!(statuses.await, [200, 200, 402]);
    let said = scope.take_transcript().messages;
    assert_eq!(said.iter().map(|it| it.text()).collect::<Vec<_>>(), ["", "42", "A", "B"]);
    assert_eq!(kind(&scope.error().unwrap().into()), ProviderErrorKind::Budget);
}

#[tokio::test]
async fn a_client_gets_the_providers_own_refusal_of_a_prompt_and_may_recover() {
    let detail = json!({"content_filter_result": {"hate": {"filtered": true}}});
    let long = "prompt is too long: 210000 tokens > 200000 maximum";
    for refusal in [
        json!({"error": {"code": "content_filter", "param": "prompt", "message": "Filtered.", "innererror": detail}}),
        json!({"error": {"code": "invalid_prompt", "message": "Flagged."}}),
        json!({"error": {"code": "context_length_exceeded", "message": "Too long."}}),
        json!({"type": "error", "error": {"type": "invalid_request_error", "message": long}}),
    ] {
        let mock = Mock::new([body(refusal.clone()).status(400), "Hi".into()]);
        let scope = trial();
        let [first, second] = as_agent(&scope, mock.model(), async |url, key| {
            [post(url, key, question(false)).await, post(url, key, question(false)).await]
        })
        .await;
        assert_eq!((first.0, first.1.parse::<Value>().unwrap()), (400, refusal));
        assert_eq!(second.0, 200);
        assert!(scope.error().is_none() && scope.run().fatal().is_none());
    }
}

#[tokio::test]
async fn a_compaction_is_paid_for_and_cached_and_is_no_message() {
    let kept = json!({"type": "message", "role": "user", "content": [{"text": "Hi"}]});
    let compacted = json!({"output": [kept], "usage": {"input_tokens": 90, "output_tokens": 9}});
    let (dir, mock) = (tempfile::tempdir().unwrap(), Mock::new([body(compacted.clone())]));
    for cached in [false, true] {
        let scope = cached_trial(dir.path());
        let reply = as_agent(&scope, mock.model(), async |url, key| {
            let url = url.replace("chat/completions", "responses/compact");
            post(&url, key, json!({"model": "mock", "input": "Hi"})).await
        });
        assert_eq!(reply.await, (200, compacted.to_string()));
        let seen = scope.take_transcript();
        assert_eq!((seen.calls[0].cached, seen.usage().unwrap().input), (cached, 90));
        assert!(seen.messages.is_empty());
    }
    assert_eq!(mock.requests()[0].path(), "/v1/responses/compact");
}

#[tokio::test]
async fn half_an_emoji_does_not_lose_a_tools_result() {
    let mock = Mock::new([Answer::tool_call("read", json!({})), "Read.".into()]);
    let scope = trial();
    let next = r#"{"messages":[{"role":"tool","content":"Done \ud83c"}]}"#;
    as_agent(&scope, mock.model(), async |url, key| {
        post(url, key, question(false)).await;
        post(url, key, next).await
    })
    .await;
    assert_eq!(scope.take_transcript().messages[1].text(), "Done \u{fffd}");
}
