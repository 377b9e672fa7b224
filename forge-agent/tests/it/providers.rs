//! Where servers differ.

use forge_harness_agent::{
    __private::{Endpoint, ModelRequest, StreamUpdate},
    Arguments, Completion, Finish, LlmAgent, Protocol, Provider, ProviderErrorKind,
    mock::{Answer, Mock},
};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::{add, ask_in, body, cached_trial, chat, delta, kind, trial};

fn complete(answer: Answer) -> forge_harness_agent::Result<Completion> {
    Mock::new([answer]).model().complete_blocking(&"?".into())
}

fn call(arguments: Value) -> Value {
    json!({"id": "c", "function": {"name": "add", "arguments": arguments}})
}

#[test]
fn arguments_may_be_json_text_empty_or_malformed() {
    let calls = [json!({"q": 1}), json!("{\"q\":1}"), json!(""), json!("{\"q\":")].map(call);
    let reply = json!({"service_tier": "brand_new", "choices": [{"message": {"tool_calls": calls}, "finish_reason": "new"}]});
    let read: Vec<_> =
        complete(body(reply)).unwrap().tool_calls.into_iter().map(|call| call.arguments).collect();
    let [one, none] = [json!({"q": 1}), json!({})].map(Arguments::Json);
    assert_eq!(read, [one.clone(), one, none, Arguments::Malformed("{\"q\":".into())]);
}

#[test]
fn a_reply_that_does_not_parse_names_the_field() {
    let error = complete(chat(json!({"tool_calls": [{"function": {"name": 7}}]}))).unwrap_err();
    assert_eq!(kind(&error), ProviderErrorKind::Malformed);
    let field = "choices[0].message.tool_calls[0].function.name";
    assert!(error.to_string().contains(field), "{error}");
    let error = complete(Answer::raw("<html>Log in</html>")).unwrap_err();
    assert!(error.to_string().contains("no JSON: <html>"), "{error}");
}

#[test]
fn streamed_calls_stay_apart_without_a_proper_index_or_id() {
    for marks in [
        [json!({"index": 0, "id": "a"}), json!({"index": 0, "id": "b"})],
        [json!({"id": "a"}), json!({"id": "b"})],
        [json!({"index": 0, "id": ""}), json!({"index": 0, "id": ""})],
        [json!({"index": 0, "id": "a"}), json!({"index": 1, "id": "a"})],
        [json!({}), json!({})],
    ] {
        let calls = marks.into_iter().enumerate().map(|(number, mut call)| {
            call["function"] = json!({"name": "add", "arguments": format!("{{\"a\":{number}}}")});
            delta(json!({"tool_calls": [call]}))
        });
        let stop = json!({"choices": [{"finish_reason": "stop"}]}).to_string();
        let Completion { tool_calls, finish, .. } =
            complete(Answer::events(calls.chain([stop]))).unwrap();
        let [first, second] = &tool_calls[..] else { panic!("{tool_calls:?}") };
        assert!(first.id != second.id && !first.id.is_empty() && !second.id.is_empty());
        assert_eq!(second.arguments, Arguments::Json(json!({"a": 1})));
        assert_eq!(finish, Finish::ToolCalls);
    }
}

#[test]
fn thinking_in_parts_is_read() {
    let parts = json!([{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}, {"type": "text", "text": "7"}]);
    let completion = complete(chat(json!({"content": parts}))).unwrap();
    assert_eq!((completion.text.as_str(), completion.reasoning.as_deref()), ("7", Some("hm")));
}

#[test]
fn only_what_is_set_is_sent_and_a_refused_limit_is_renamed_once() {
    let mock = Mock::with(|request| {
        match ["temperature", "max_tokens"].into_iter().find(|it| request.json().get(it).is_some())
        {
            Some(field) => Answer::error(400, &format!("Unsupported parameter: '{field}'")),
            None => "ok".into(),
        }
    });
    let agent = LlmAgent::new("team-a").provider(Provider::Azure).protocol(Protocol::Chat);
    let agent = agent.base_url(mock.url()).api_key("k").retries(0);
    let scope = trial();
    let ask = |agent: LlmAgent| ask_in(&scope, &agent);
    ask(agent.clone()).unwrap();
    assert_eq!(
        *mock.requests()[0].json(),
        json!({"model": "team-a", "messages": [{"role": "user", "content": "?"}]})
    );
    assert_eq!(mock.requests()[0].header("api-key"), Some("k"));
    for _ in 0..2 {
        let reply = ask(agent.clone().max_tokens(9)).unwrap();
        assert!(reply.transcript.calls[0].warnings[0].contains("max_completion_tokens"));
    }
    assert_eq!(mock.requests().len(), 4);
    assert_eq!(mock.requests()[3].json()["max_completion_tokens"], 9);
    assert_eq!(kind(&ask(agent.temperature(0.0)).unwrap_err()), ProviderErrorKind::BadRequest);
}

#[test]
fn signatures_and_reasoning_go_back_unchanged_also_from_the_cache() {
    let arguments = json!({"a": 1, "b": 2});
    let mut signed = call(arguments.clone());
    signed["extra_content"] = json!({"google": {"thought_signature": "s"}});
    let thought = json!({"type": "thinking", "thinking": "hm", "signature": "s"});
    let thinking = Answer::events([
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"thinking": "hm"}}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"signature": "s"}}),
        json!({"type": "content_block_start", "index": 1, "content_block": {"type": "tool_use", "id": "c", "name": "add", "input": arguments}}),
        json!({"type": "message_stop"}),
    ]);
    let reasoned =
        chat(json!({"reasoning_content": "hm", "tool_calls": [call(arguments.clone())]}));
    let detail = |text: &str, signature: &str| json!([{"type": "reasoning.text", "index": 0, "text": text, "signature": signature}]);
    let detailed = Answer::events([
        delta(json!({"reasoning_details": detail("h", "")})),
        delta(json!({"reasoning_details": detail("m", "s"), "tool_calls": [call(arguments)]})),
        "[DONE]".into(),
    ]);
    let (extra, signed) = (signed["extra_content"].clone(), chat(json!({"tool_calls": [signed]})));
    for (provider, first, place, state) in [
        (Provider::OpenAi, signed, "/tool_calls/0/extra_content", extra),
        (Provider::Anthropic, thinking, "/content/0", thought),
        (Provider::OpenAi, reasoned, "/reasoning_content", json!("hm")),
        (Provider::OpenRouter, detailed, "/reasoning_details", detail("hm", "s")),
    ] {
        let (dir, mock) =
            (tempdir().unwrap(), Mock::new([first, Answer::error(500, "down"), "3".into()]));
        let agent = mock.agent().provider(provider).tool(add).retries(0);
        let [live, replayed] = [(); 2].map(|()| ask_in(&cached_trial(dir.path()), &agent));
        assert!(live.is_err() && replayed.unwrap().transcript.calls[0].cached);
        for request in &mock.requests()[1..] {
            assert_eq!(request.json()["messages"][1].pointer(place), Some(&state));
        }
    }
}

#[test]
fn reasoning_that_the_server_refuses_is_left_out() {
    let mock = Mock::with(|request| match request.json()["messages"].get(1) {
        None => chat(json!({"reasoning": "hm", "tool_calls": [call(json!({"a": 1, "b": 2}))]})),
        Some(said) if said.get("reasoning").is_some() => {
            Answer::error(400, "property 'reasoning' is unsupported")
        }
        Some(_) => "3".into(),
    });
    let scope = trial();
    assert_eq!(ask_in(&scope, &mock.agent().tool(add)).unwrap().text, "3");
    assert!(scope.error().is_none() && scope.run().warnings()[0].contains("earlier reasoning"));
}

#[test]
fn a_prompt_that_was_probably_cut_is_warned_of() {
    let mock = Mock::new([Answer::text("ok").usage(2048, 1), Answer::text("ok").usage(12_000, 1)]);
    let question = "word ".repeat(12_000);
    let calls = || mock.agent().ask_blocking(&question).unwrap().transcript.calls;
    assert!(calls()[0].warnings[0].contains("probably dropped input"));
    assert!(calls()[0].warnings.is_empty());
}

#[tokio::test]
async fn a_raw_request_in_any_protocol_is_sent_as_it_is_recorded_and_replayed() {
    let mock =
        Mock::with(|_| Answer::text("a b").and_tool_call("add", json!({"a": 1})).usage(3, 2));
    let dir = tempdir().unwrap();
    for protocol in [Protocol::Chat, Protocol::Responses, Protocol::Messages, Protocol::Embeddings]
    {
        for stream in [false, true] {
            let body = format!(
                r#"{{"stream": {stream}, "model": "m", "input": "?", "stream_options": {{"include_usage": true}}}}"#
            );
            let endpoint = Endpoint::new(&mock.url()).unwrap();
            let request = ModelRequest::new(protocol, endpoint, "m", body.clone());
            for cached in [false, true] {
                let (scope, mut events) = (cached_trial(dir.path()), String::new());
                let mut listen = |update: StreamUpdate<'_>| {
                    if let StreamUpdate::Event(event) = update {
                        events += &event.to_string();
                    }
                };
                let response = request.send(&scope, &mut listen).await.unwrap();
                assert_eq!(events, if response.streamed { &response.body } else { "" });
                let transcript = scope.take_transcript();
                let speaks = protocol != Protocol::Embeddings;
                assert_eq!(transcript.calls[0].cached, cached);
                assert_eq!(response.streamed, stream && speaks);
                assert_eq!(transcript.usage().unwrap().input, 3);
                assert_eq!(transcript.tool_calls().count(), usize::from(speaks));
                assert_eq!(response.completion.text, if speaks { "a b" } else { "" });
            }
            assert_eq!(mock.requests().pop().unwrap().body(), body);
        }
    }
}

#[test]
fn long_integers_and_half_a_surrogate_pair_are_read_in_every_protocol() {
    const ID: &str = r#"{"id":89441100682562700541}"#;
    let quoted = json!(ID).to_string();
    let chat = r#"{"choices":[{"message":{"content":"a\ud83c","tool_calls":[{"function":{"name":"f","arguments":@}}]}}]}"#;
    let message = r#"{"content":[{"type":"text","text":"a\ud83c"},{"type":"tool_use","name":"f","input":@}]}"#;
    for (provider, reply) in [
        (Provider::OpenAi, chat.replace('@', &quoted)),
        (Provider::Ollama, chat.replace('@', ID)),
        (Provider::Anthropic, message.replace('@', ID)),
    ] {
        let mock = Mock::new([Answer::raw(reply)]);
        let said = mock.model().provider(provider).complete_blocking(&"?".into()).unwrap();
        assert_eq!((&*said.text, &*said.tool_calls[0].arguments_text()), ("a\u{fffd}", ID));
    }
}
