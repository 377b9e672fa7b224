use std::sync::{Arc, Mutex};

use forge_harness_agent::{
    Failure, LlmAgent, Token, Tool,
    mock::{Answer, Mock},
    rules::{Guard, Rule, Rules},
};
use serde_json::{Value, json};

use crate::{PROVIDERS, ask_in, chat, failure, trial};

fn rules() -> Rules {
    Rules::new().without_schemas().require("find").prerequisite_with_same("refund", "find", ["id"])
}

/// An agent whose tools note each run.
fn desk(mock: &Mock, guard: impl Into<Guard>) -> (LlmAgent, Arc<Mutex<Vec<String>>>) {
    let ran = Arc::new(Mutex::new(Vec::new()));
    let tool = |name: &'static str| {
        let ran = ran.clone();
        Tool::new(name, "", json!({"type": "object"}), move |arguments: Value| {
            ran.lock().unwrap().push(format!("{name} {}", arguments["id"]));
            async { Ok("ok") }
        })
    };
    (mock.agent().tool(tool("find")).tool(tool("refund")).guard(guard), ran)
}

fn call(name: &str) -> Answer {
    Answer::tool_call(name, json!({"id": "0010"}))
}

#[test]
fn a_withheld_call_is_not_run_and_is_in_the_transcript_but_not_as_made() {
    for provider in PROVIDERS {
        let early = call("find").and_tool_call("refund", json!({"id": "0010"}));
        let mock = Mock::new([early, call("find"), call("refund"), Answer::text("Refunded.")]);
        let ((agent, ran), scope) = (desk(&mock, rules()), trial());
        let reply = ask_in(&scope, &agent.provider(provider)).unwrap();
        assert_eq!(*ran.lock().unwrap(), [r#"find "0010""#, r#"refund "0010""#]);
        assert!(mock.requests()[1].tool_results()[1].contains("`find` must succeed"));
        for transcript in [reply.transcript, scope.take_transcript()] {
            let made: Vec<_> = transcript.tool_calls().map(|call| &call.name).collect();
            assert_eq!(made, ["find", "refund"]);
            let [review] = &transcript.reviews[..] else { panic!("{:?}", transcript.reviews) };
            assert_eq!((review.objections[0].rule, review.nudge.len()), (Rule::Prerequisite, 2));
            assert_eq!(transcript.calls.len(), 4);
        }
    }
}

#[test]
fn an_early_answer_is_never_streamed() {
    let mock = Mock::new([Answer::text("Made up."), call("find"), Answer::text("Shipped.")]);
    let mut streamed = String::new();
    let reply = desk(&mock, rules()).0.stream_blocking("Where is it?", |token| {
        if let Token::Text(text) = token {
            streamed.push_str(text);
        }
    });
    assert_eq!((&*streamed, reply.unwrap().text()), ("Shipped.", "Shipped."));
    assert!(mock.requests()[1].question().contains("`find` must succeed before the answer"));
}

#[test]
fn a_malformed_call_gets_a_second_try() {
    let broken = json!({"id": "a", "function": {"name": "find", "arguments": "{\"id\":"}});
    let mock =
        Mock::new([chat(json!({"tool_calls": [broken]})), call("find"), Answer::text("Ok.")]);
    let reply = desk(&mock, rules()).0.ask_blocking("Go").unwrap();
    assert_eq!(reply.transcript.reviews[0].objections[0].rule, Rule::MalformedCall);
}

#[test]
fn running_out_of_retries_is_the_agents_failure() {
    let mock = Mock::with(|_| call("refund"));
    let ((agent, ran), scope) = (desk(&mock, Guard::new(rules()).retries(2)), trial());
    let error = ask_in(&scope, &agent).unwrap_err();
    assert!(failure(&error).starts_with("out of retries (2): `find` must succeed"), "{error}");
    let transcript = scope.take_transcript();
    assert_eq!((transcript.reviews.len(), transcript.tool_calls().count()), (3, 0));
    assert!(ran.lock().unwrap().is_empty());
}

#[test]
fn a_misspelt_rule_is_an_error_before_any_call_to_the_model() {
    let mock = Mock::with(|_| "unused");
    let error = desk(&mock, rules().terminal("clsoe")).0.ask_blocking("Go").unwrap_err();
    assert_eq!((Failure::find(error.as_std()), mock.requests().len()), (None, 0));
}
