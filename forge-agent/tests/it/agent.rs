use std::time::Duration;

use forge_harness_agent::{
    Attachment, LlmAgent, Message, Provider, Token, Tool, Turn, Usage,
    mock::{Answer, Mock},
    schemars::JsonSchema,
};
use serde::Deserialize;
use serde_json::json;

use crate::{PROVIDERS, add, ask_in, chat, failure, trial};

#[tokio::test]
async fn runs_tools_until_the_model_answers_streamed_or_not() {
    for (provider, streamed) in PROVIDERS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let calls = Answer::tool_call("add", json!({"a": 1, "b": 2}))
            .and_tool_call("add", json!({"a": 3, "b": 4}));
        let mock = Mock::new([calls.usage(10, 5), Answer::text("3 and 7").usage(20, 2)]);
        let agent = mock.agent().provider(provider).system("Be brief.").tool(add);
        let mut tokens = Vec::new();
        let reply = match streamed {
            true => agent.stream("Sums?", |token| tokens.push(format!("{token:?}"))).await,
            false => agent.ask("Sums?").await,
        };
        let (reply, requests) = (reply.unwrap(), mock.requests());
        assert_eq!(reply.text, "3 and 7");
        assert_eq!(tokens.len(), if streamed { 3 } else { 0 });
        assert_eq!(reply.transcript.messages.len(), 3);
        assert_eq!(reply.transcript.tool_calls().count(), 2);
        assert_eq!(reply.transcript.usage(), Some(Usage { input: 30, output: 7 }));
        assert_eq!(reply.transcript.cost(), None);
        assert_eq!(requests.len(), 2);
        assert_eq!([requests[1].system(), requests[1].question()], ["Be brief.", "Sums?"]);
        assert_eq!(requests[1].tool_results(), ["3", "7"]);
    }
}

#[test]
fn the_step_limit_is_a_failure_and_the_scope_keeps_the_transcript() {
    let mock = Mock::with(|_| Answer::tool_call("add", json!({"a": 1, "b": 1})));
    let scope = trial();
    let error = ask_in(&scope, &mock.agent().tool(add).max_steps(3)).unwrap_err();
    assert_eq!(failure(&error), "no answer within the limit of 3 steps");
    let transcript = scope.take_transcript();
    assert_eq!((transcript.calls.len(), transcript.messages.len()), (3, 5));
    assert!(scope.error().is_none());
}

#[test]
fn what_goes_wrong_with_a_tool_is_told_to_the_model() {
    let hang = Tool::new("hang", "Hangs.", json!({}), |_: serde_json::Value| {
        std::future::pending::<forge_harness_agent::Result<()>>()
    });
    let calls = Answer::tool_call("hang", json!({}))
        .and_tool_call("nope", json!({}))
        .and_tool_call("add", json!({"a": "x"}));
    let mock = Mock::new([calls, "Sorry.".into()]);
    let agent = mock.agent().tool(add).tool(hang).tool_timeout(Duration::from_millis(20));
    assert_eq!(agent.ask_blocking("Go").unwrap().text, "Sorry.");
    let results = mock.requests()[1].tool_results();
    assert_eq!(results[0], "Error: the tool did not answer within 20ms");
    assert!(results[1].starts_with("Error: there is no tool `nope`"), "{results:?}");
    assert!(results[2].starts_with("Error: bad argument `a`"), "{results:?}");
}

#[test]
fn a_turn_brings_history_tools_and_attachments() {
    let mock = Mock::with(|_| "ok");
    let mut turn = Turn::new("And these?")
        .attach(Attachment::new("a.png", "image/png", *b"png"))
        .attach(Attachment::new("b.pdf", "application/pdf", *b"pdf"))
        .attach(Attachment::new("c.csv", "text/csv", *b"x,y"));
    turn.history = vec![Message::user("Hi"), Message::assistant("Hello")];
    turn.tools.push(add());
    for provider in PROVIDERS {
        mock.agent().provider(provider).tool(add).ask_blocking(&turn).unwrap();
    }
    let requests = mock.requests();
    let [openai, anthropic] =
        [0, 1].map(|number| &requests[number].json()["messages"][2]["content"]);
    assert_eq!(openai[0]["image_url"]["url"], "data:image/png;base64,cG5n");
    let pdf = json!({"filename": "b.pdf", "file_data": "data:application/pdf;base64,cGRm"});
    assert_eq!(openai[1]["file"], pdf);
    assert_eq!(openai[2]["text"], "File c.csv:\nx,y");
    let png = json!({"type": "base64", "media_type": "image/png", "data": "cG5n"});
    assert_eq!(anthropic[0]["source"], png);
    assert_eq!(anthropic[1]["type"], "document");
    assert_eq!(requests[0].json()["tools"].as_array().unwrap().len(), 1);

    let binary = Turn::new("?").attach(Attachment::new("d.zip", "application/zip", [0xff]));
    assert!(mock.agent().ask_blocking(binary).unwrap_err().to_string().contains("d.zip"));
}

#[test]
fn structured_output_sends_a_strict_schema_in_the_order_of_the_fields() {
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Verdict {
        reason: String,
        grade: u8,
        note: Option<String>,
    }

    let mock = Mock::with(|_| r#"{"reason": "fine", "grade": 3, "note": null}"#);
    for provider in PROVIDERS {
        let reply =
            mock.agent().provider(provider).output::<Verdict>().ask_blocking("Grade").unwrap();
        let expected = Verdict { reason: "fine".into(), grade: 3, note: None };
        assert_eq!(reply.json::<Verdict>().unwrap(), expected);
    }
    let requests = mock.requests();
    let format = &requests[0].json()["response_format"]["json_schema"];
    assert_eq!(format["strict"], true);
    assert_eq!(format["schema"]["required"], json!(["reason", "grade", "note"]));
    assert!(requests[0].body().contains(r#""properties":{"reason""#));
    let grade = &requests[1].json()["output_config"]["format"]["schema"]["properties"]["grade"];
    assert_eq!(*grade, json!({"type": "integer", "description": "(minimum: 0) (maximum: 255)"}));
}

#[test]
fn reasoning_is_kept_apart_and_is_no_answer() {
    let cut = json!({"choices": [{"message": {"content": null, "reasoning_content": "perhaps 12"}, "finish_reason": "length"}]});
    let mock =
        Mock::new([crate::body(cut), chat(json!({"content": "7", "reasoning": "perhaps 12"}))]);
    let error = mock.agent().ask_blocking("?").unwrap_err();
    assert!(failure(&error).starts_with("truncated, no answer"));
    assert_eq!(mock.requests().len(), 1);
    let reply = mock.agent().ask_blocking("?").unwrap();
    assert_eq!(reply.text, "7");
    assert!(
        matches!(&reply.transcript.messages[..], [Message::Assistant { reasoning: Some(it), .. }] if it == "perhaps 12")
    );
}

#[test]
fn a_malformed_call_is_the_agents_failure() {
    let mock = Mock::new([Answer::tool_call("add", json!("{\"a\":"))]);
    let error = mock.agent().tool(add).ask_blocking("?").unwrap_err();
    assert_eq!(failure(&error), "malformed call to `add`: {\"a\":");
}

#[test]
fn a_stream_that_restarts_says_so() {
    let text = "one two three four five six seven eight";
    let mock = Mock::new([Answer::text(text).cut(), text.into()]);
    let (mut shown, mut restarts) = (String::new(), 0);
    let reply =
        mock.agent().provider(Provider::Anthropic).stream_blocking("Count", |token| match token {
            Token::Text(text) => shown += text,
            Token::Restart => (shown, restarts) = (String::new(), restarts + 1),
        });
    assert_eq!((reply.unwrap().text.as_str(), shown.as_str(), restarts), (text, text, 1));
}

#[tokio::test]
async fn futures_are_send_and_blocking_calls_work_inside_a_task() {
    let mock = Mock::with(|_| "ok");
    let agent: LlmAgent = mock.agent();
    let scope = trial();
    let task = tokio::spawn(scope.enter(async move {
        agent.stream("async", |_| {}).await.unwrap();
        // More steps than tokio's cooperative budget allows a task before it must yield.
        (0..200).for_each(|_| drop(agent.ask_blocking("blocking").unwrap()));
    }));
    task.await.unwrap();
    assert_eq!(scope.take_transcript().calls.len(), 201);
}
