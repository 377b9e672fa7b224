//! Our requests, validated against the request types of the official Python clients.
//! `FORGE_TEST_PYTHON` names an interpreter that has the packages of
//! `scripts/requirements-sdk.txt`.

use std::{io::Seek, process::Command};

use forge_harness_agent::{
    Attachment, LlmAgent, Message, Protocol, Provider, Turn,
    mock::{Answer, Mock, Received},
    schemars::JsonSchema,
};
use serde_json::{Value, json};

use crate::{add, protocols::adding};

#[derive(JsonSchema)]
#[allow(dead_code, reason = "only its schema is used")]
struct Sum {
    total: u32,
    note: Option<String>,
}

/// What the clients' types find wrong with each request.
fn faults(requests: &[Value]) -> Vec<Vec<String>> {
    let mut input = tempfile::tempfile().unwrap();
    serde_json::to_writer(&input, requests).unwrap();
    input.rewind().unwrap();
    let python = std::env::var("FORGE_TEST_PYTHON").expect("FORGE_TEST_PYTHON");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/check_requests.py");
    let checked = Command::new(python).arg(script).stdin(input).output().unwrap();
    assert!(checked.status.success(), "{}", String::from_utf8_lossy(&checked.stderr));
    serde_json::from_slice(&checked.stdout).unwrap()
}

/// The requests of a plain question, of tools over several steps and turns, of structured output
/// and of attachments, each streamed and not.
fn requests(protocol: Protocol, script: fn(&Received) -> Answer) -> Vec<Value> {
    let mock = Mock::with(move |request| match request.json().get("tools") {
        Some(_) => script(request),
        None => "{}".into(),
    });
    let model = match protocol {
        Protocol::Messages => mock.model().provider(Provider::Anthropic),
        _ => mock.model().protocol(protocol).temperature(0.5).parameter("reasoning_effort", "low"),
    };
    let agent = LlmAgent::new(model).system("Add.");
    let with_tools = agent.clone().tool(add).max_tokens(500);
    let mut second = Turn::new("And again?");
    second.history.push(Message::user("Sums?"));
    second.history.extend(with_tools.ask_blocking("Sums?").unwrap().transcript.messages);
    second.history.push(Message::assistant("It is 7."));
    let files = Turn::new("What are these?")
        .attach(Attachment::new("a.png", "image/png", *b"\x89PNG"))
        .attach(Attachment::new("b.pdf", "application/pdf", *b"%PDF"))
        .attach(Attachment::new("c.txt", "text/plain", *b"words"));
    for (agent, turn) in [
        (agent.clone(), "Hi".into()),
        (with_tools.clone(), "Sums?".into()),
        (with_tools, second),
        (agent.clone().output::<Sum>(), "1 + 2?".into()),
        (agent.clone().output::<Vec<Sum>>(), "1 + 2?".into()),
        (agent, files),
    ] {
        agent.ask_blocking(&turn).unwrap();
        agent.stream_blocking(&turn, |_| {}).unwrap();
    }
    let sent = mock.requests();
    assert!(sent.len() == 19 && sent.iter().all(|it| it.protocol() == Some(protocol)));
    sent.iter().map(|it| json!({"path": it.path(), "body": it.json()})).collect()
}

#[test]
#[ignore = "needs FORGE_TEST_PYTHON"]
fn the_official_clients_types_fit_our_requests_in_every_protocol() {
    let thoughtless = |request: &Received| match request.tool_results().len() {
        0 | 1 => Answer::tool_call("add", json!({"a": 1, "b": 2})),
        _ => "It is 3.".into(),
    };
    let all = [
        requests(Protocol::Responses, adding),
        requests(Protocol::Messages, adding),
        requests(Protocol::Chat, thoughtless),
    ]
    .concat();
    for echoed in ["encrypted_content\":", "signature"] {
        assert!(all.iter().any(|request| request.to_string().contains(echoed)), "{echoed}");
    }
    for (request, faults) in all.iter().zip(faults(&all)) {
        assert!(faults.is_empty(), "{faults:?} in {request:#}");
    }

    // OpenAI's chats have no reasoning. A server that adds it gets it back, and nothing else is new.
    let faults = faults(&requests(Protocol::Chat, adding)).concat();
    let only_reasoning = faults.iter().all(|it| it.ends_with(".reasoning_content: unknown"));
    assert!(!faults.is_empty() && only_reasoning, "{faults:?}");
}

#[test]
#[ignore = "needs FORGE_TEST_PYTHON"]
fn the_official_clients_types_refuse_unknown_missing_and_mistyped_keys_at_any_depth() {
    type Change = fn(&mut Value);

    let mut spoilt = Vec::new();
    for (protocol, list) in [
        (Protocol::Responses, "input"),
        (Protocol::Messages, "messages"),
        (Protocol::Chat, "messages"),
    ] {
        let with_files = requests(protocol, adding).pop().unwrap();
        let last = with_files["body"][list].as_array().unwrap().len() - 1;
        let image = format!("/body/{list}/{last}/content/0");
        let changes: [(&str, Change); 4] = [
            ("/body", |body| body["made_up"] = 1.into()),
            ("/body", |body| body["stream"] = "yes".into()),
            (&image, |part| part["made_up"] = 1.into()),
            (&image, |part| drop(part.as_object_mut().unwrap().remove("type"))),
        ];
        spoilt.extend(changes.map(|(place, change)| {
            let mut request = with_files.clone();
            change(request.pointer_mut(place).unwrap());
            request
        }));
    }
    for (request, faults) in spoilt.iter().zip(faults(&spoilt)) {
        assert!(!faults.is_empty(), "{request:#}");
    }
}
