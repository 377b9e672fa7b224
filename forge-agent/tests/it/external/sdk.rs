//! The official Python clients. `FORGE_TEST_PYTHON` names an interpreter that has the packages of
//! `scripts/requirements-sdk.txt`.

use forge_harness_agent::{
    Message, WorkerAgent,
    mock::{Answer, Mock, Received},
    proxy::Standalone,
    rules::Rules,
};
use serde_json::json;

use super::{PROGRAMS, ask, is_rerun, rerun, unmeasured};
use crate::{body, proxy::signing_model, trial, trial_with};

const WAYS: [&str; 6] =
    ["chat", "chat stream", "responses", "responses stream", "messages", "messages stream"];

fn clients() -> WorkerAgent {
    let python = std::env::var("FORGE_TEST_PYTHON").expect("FORGE_TEST_PYTHON");
    WorkerAgent::new(python).arg("sdk.py").current_dir(PROGRAMS)
}

fn adding(request: &Received) -> Answer {
    match request.tool_results().pop().filter(|result| result == "42") {
        None => Answer::tool_call("add", json!({"a": 17, "b": 25})),
        Some(sum) => Answer::text(format!("It is {sum}.")),
    }
}

#[tokio::test]
#[ignore = "needs FORGE_TEST_PYTHON"]
async fn the_official_clients_are_recorded_in_every_protocol_though_every_other_reply_is_cut() {
    let mock = Mock::with(|it| if it.number() % 2 == 0 { adding(it).cut() } else { adding(it) });
    let scope = trial_with(json!({"prices": {"mock": {"input": 1, "output": 1}}}));
    let mut agent = clients().upstream(mock.model());
    for way in WAYS {
        let reply = ask(&mut agent, &scope, way).await.unwrap();
        assert_eq!((&*reply.text, reply.transcript.calls.len()), ("It is 42.", 2), "{way}");
        let said: Vec<_> = reply.transcript.messages.iter().map(Message::text).collect();
        assert_eq!(said, ["", "42"], "{way}");
        assert!(reply.transcript.cost().is_some_and(|cost| cost > 0.0), "{way}");
    }
    assert_eq!(ask(&mut agent, &scope, "embeddings").await.unwrap().text, "[8, 8]");
}

#[tokio::test]
#[ignore = "needs FORGE_TEST_PYTHON"]
async fn the_official_clients_work_through_the_standalone_proxy_with_and_without_a_guard() {
    let through = |proxy: Standalone| {
        let serving = proxy.token("the-token").start().unwrap();
        let origin = format!("http://{}", serving.address());
        let agent = clients().without_proxy().env("OPENAI_BASE_URL", serving.url());
        let agent = agent.env("ANTHROPIC_BASE_URL", origin).env("OPENAI_API_KEY", "the-token");
        (agent.env("ANTHROPIC_API_KEY", "the-token"), serving)
    };
    let careless = Mock::with(|request| match request.tool_results().is_empty() {
        true => Answer::tool_call("sum", json!({})),
        false => adding(request),
    });
    let (careful, scope) = (Mock::with(adding), trial());
    let guarded = Standalone::new(careless.model()).guard(Rules::new().without_schemas());
    for (mut agent, _serving) in [guarded, Standalone::new(careful.model())].map(through) {
        for way in WAYS {
            assert_eq!(ask(&mut agent, &scope, way).await.unwrap().text, "It is 42.", "{way}");
        }
    }

    let broken = Mock::with(|_| Answer::text("word ".repeat(50)).cut());
    for way in WAYS.into_iter().filter(|way| way.ends_with("stream")) {
        let (mut agent, _serving) = through(Standalone::new(broken.model()));
        let raised = unmeasured(ask(&mut agent, &scope, way).await.unwrap_err());
        assert!(raised.contains("the model's stream broke off"), "{way}: {raised}");
    }
}

#[tokio::test]
#[ignore = "needs FORGE_TEST_PYTHON"]
async fn the_official_client_for_azure_goes_through_the_proxy() {
    if is_rerun() {
        let (scope, mut agent) = (trial(), clients().env("ON_AZURE", "1"));
        for way in &WAYS[..4] {
            let reply = ask(&mut agent, &scope, *way).await.unwrap();
            assert_eq!((reply.text(), reply.transcript.calls.len()), ("It is 42.", 2), "{way}");
        }
        return assert_eq!(ask(&mut agent, &scope, "embeddings").await.unwrap().text, "[8, 8]");
    }
    let (mock, key) = (Mock::with(adding), "made-up-0003");
    let variables = [("AZURE_OPENAI_ENDPOINT", &*mock.origin()), ("AZURE_OPENAI_API_KEY", key)];
    rerun("the_official_client_for_azure_goes_through_the_proxy", &variables);
    let requests = mock.requests();
    assert!(requests.iter().all(|request| request.header("api-key") == Some(key)));
    let paths = ["deployments/mock/chat/completions", "responses", "deployments/mock/embeddings"];
    for (request, path) in requests.iter().step_by(4).zip(paths) {
        assert_eq!(request.path(), format!("/openai/{path}?api-version=2025-04-01-preview"));
    }
}

#[tokio::test]
#[ignore = "needs FORGE_TEST_PYTHON"]
async fn the_official_client_compacts_and_recovers_from_a_filter() {
    let filtered =
        json!({"error": {"code": "content_filter", "param": "prompt", "message": "No."}});
    let mock = Mock::new([
        body(json!({"object": "response.input_tokens", "input_tokens": 7})),
        body(json!({"output": [{"type": "compaction", "id": "c", "encrypted_content": "x"}]})),
        body(filtered).status(400),
        "Hi".into(),
    ]);
    let (scope, mut agent) = (trial(), clients().upstream(mock.model()));
    assert_eq!(ask(&mut agent, &scope, "compact").await.unwrap().text, "7 compaction");
    let recovered = ask(&mut agent, &scope, "recover").await.unwrap();
    assert_eq!(recovered.text, "content_filter of prompt: Hi");
    assert!(scope.error().is_none());
}

#[tokio::test]
#[ignore = "needs FORGE_TEST_PYTHON"]
async fn the_official_client_goes_on_with_a_guarded_model_that_thinks() {
    let (mock, scope) = (signing_model(), trial());
    let mut agent = clients().upstream(mock.model()).guard(Rules::new().without_schemas());
    for way in &WAYS[2..] {
        assert_eq!(ask(&mut agent, &scope, *way).await.unwrap().text, "It is 42.", "{way}");
    }
}
