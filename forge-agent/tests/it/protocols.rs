//! Responses, and which protocol a model is asked in.

use forge_harness_agent::{
    LlmAgent,
    Protocol::{self, Chat, Responses},
    Provider, Token,
    mock::{Answer, Mock, Received},
};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::{add, ask_in, body, cached_trial, replay_trial, trial};

/// Thinks before each of two sums, and before its answer.
pub fn adding(request: &Received) -> Answer {
    let results = request.tool_results();
    let answer = match &results[..] {
        [] => Answer::tool_call("add", json!({"a": 1, "b": 2})),
        [_] => Answer::text("Once more.").and_tool_call("add", json!({"a": 3, "b": 4})),
        [.., sum] => Answer::text(format!("It is {sum}.")),
    };
    answer.thinking(format!("thought {}", results.len()))
}

fn protocols(mock: &Mock) -> Vec<Protocol> {
    mock.requests().iter().filter_map(Received::protocol).collect()
}

fn kinds(request: &Received) -> Vec<&str> {
    let items = request.json()["input"].as_array().unwrap().iter();
    items.map(|item| item["type"].as_str().or(item["role"].as_str()).unwrap()).collect()
}

#[test]
fn tools_run_over_responses_with_reasoning_echoed_and_nothing_stored() {
    for streamed in [false, true] {
        let mock = Mock::strict(adding);
        let agent = mock.agent().provider(Provider::Azure).system("Add.").tool(add);
        let mut shown = String::new();
        let show = |token: Token<'_>| {
            if let Token::Text(text) = token {
                shown += text;
            }
        };
        let reply =
            if streamed { agent.stream_blocking("?", show) } else { agent.ask_blocking("?") };
        assert_eq!(reply.unwrap().text, "It is 7.");
        assert_eq!(shown, if streamed { "Once more.It is 7." } else { "" });
        assert_eq!(protocols(&mock), [Responses; 3]);
        let last = mock.requests().pop().unwrap();
        let (call, output) = ("function_call", "function_call_output");
        assert_eq!(
            kinds(&last),
            ["system", "user", "reasoning", call, output, "reasoning", "message", call, output]
        );
        assert_eq!(last.json()["store"], false);
    }
}

#[test]
fn a_gateway_that_asks_for_responses_gets_them_for_the_rest_of_the_run_and_in_a_replay() {
    let (dir, mock) = (tempdir().unwrap(), Mock::strict(adding));
    let live = cached_trial(dir.path());
    let replay = replay_trial(dir.path());
    for scope in [&live, &replay] {
        let reply = ask_in(scope, &mock.agent().tool(add));
        assert_eq!(reply.unwrap().text, "It is 7.");
        assert!(scope.error().is_none() && scope.run().fatal().is_none());
    }
    assert_eq!(protocols(&mock), [Chat, Responses, Responses, Responses]);
    assert_eq!(live.run().spend().calls, 3);
}

#[test]
fn a_deployment_without_responses_is_asked_in_chat() {
    for refusal in [
        Answer::error(404, "Resource not found"),
        Answer::error(400, "The requested model 'm' is not supported with the Responses API."),
    ] {
        let (mock, scope) = (Mock::new([refusal, "a".into(), "b".into()]), trial());
        for answer in ["a", "b"] {
            let agent = mock.agent().provider(Provider::Azure);
            assert_eq!(ask_in(&scope, &agent).unwrap().text, answer);
        }
        assert_eq!(protocols(&mock), [Responses, Chat, Chat]);
    }
}

#[test]
fn a_protocol_that_is_named_is_the_only_one_tried() {
    let mock = Mock::strict(adding);
    let agent = mock.agent().tool(add);
    let error = agent.clone().protocol(Chat).ask_blocking("?").unwrap_err();
    assert!(error.to_string().contains("use /v1/responses"), "{error}");
    agent.protocol(Responses).ask_blocking("?").unwrap();
    assert_eq!(protocols(&mock), [Chat, Responses, Responses, Responses]);
}

#[test]
fn a_replay_finds_the_calls_that_were_cached_as_chats() {
    let (dir, mock) = (tempdir().unwrap(), Mock::with(adding));
    let agent = mock.agent().provider(Provider::Azure).tool(add);
    ask_in(&cached_trial(dir.path()), &agent.clone().protocol(Chat)).unwrap();
    let replay = replay_trial(dir.path());
    assert_eq!(ask_in(&replay, &agent).unwrap().text, "It is 7.");
}

#[test]
fn parameters_get_their_names_in_responses_and_one_that_only_chat_has_selects_chat() {
    let mock = Mock::strict(|_| "ok");
    let model = mock.model().provider(Provider::Azure);
    let named = json!({"type": "function", "function": {"name": "add"}});
    let tuned = model.clone().max_tokens(99).parameter("reasoning_effort", "low");
    let tuned = tuned.parameter("reasoning", json!({"summary": "auto"}));
    LlmAgent::new(tuned.parameter("tool_choice", named)).tool(add).ask_blocking("?").unwrap();
    model.parameter("seed", 7).complete_blocking(&"?".into()).unwrap();

    assert_eq!(protocols(&mock), [Responses, Chat]);
    let sent = mock.requests()[0].json().clone();
    assert_eq!(sent["max_output_tokens"], 99);
    assert_eq!(sent["reasoning"], json!({"effort": "low", "summary": "auto"}));
    assert_eq!(sent["tool_choice"], json!({"type": "function", "name": "add"}));
}

#[test]
fn a_model_without_encrypted_reasoning_goes_on_without_it() {
    let call = json!({"type": "function_call", "id": "fc_reasoned", "call_id": "c", "name": "add", "arguments": "{\"a\":1,\"b\":2}"});
    let mock = Mock::strict(move |request| match request.tool_results().pop() {
        _ if request.json()["include"].is_array() => {
            Answer::error(400, "Encrypted content is not supported with this model.")
        }
        None => body(json!({"output": [{"type": "reasoning", "id": "rs", "summary": []}, call]})),
        Some(sum) => sum.into(),
    });
    let agent = mock.agent().provider(Provider::Azure).tool(add);
    assert_eq!(ask_in(&trial(), &agent).unwrap().text, "3");
    assert_eq!(kinds(&mock.requests()[2]), ["user", "function_call", "function_call_output"]);
}

#[test]
fn commentary_is_no_answer_a_refusal_is_marked_and_streamed_items_need_no_repeating() {
    let message = |phase: &str, part: Value| json!({"type": "message", "role": "assistant", "phase": phase, "content": [part]});
    let text = |text: &str| json!({"type": "output_text", "text": text});
    let output = [message("commentary", text("Lima?")), message("final_answer", text("Quito"))];
    let done =
        output.clone().map(|item| json!({"type": "response.output_item.done", "item": item}));
    let completed = json!({"type": "response.completed", "response": {"output": []}});
    let refusal = message("final_answer", json!({"type": "refusal", "refusal": "No."}));
    let mock = Mock::new([
        body(json!({"output": output})),
        Answer::events(done.into_iter().chain([completed])),
        body(json!({"output": [refusal]})),
    ]);
    let ask = || mock.model().provider(Provider::Azure).complete_blocking(&"?".into()).unwrap();
    for completion in [ask(), ask()] {
        assert_eq!((&*completion.text, completion.reasoning.as_deref()), ("Quito", Some("Lima?")));
    }
    let refused = ask();
    assert!(refused.text == "No." && json!(refused.call)["refusal"].is_string());
}
