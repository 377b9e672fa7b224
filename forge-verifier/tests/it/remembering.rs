//! The `remember` and `recall` tools, on MiniLM and a mock model.

use std::{fs, process::Command, time::Duration};

use forge_harness_agent::{
    Agent, Failure, Result,
    mock::{Answer, Mock},
};
use forge_harness_verifier::{Embedder, Embedding, NoteStore, Remembering, Source};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::invalid_run::build_suite;

/// Calls the tool that the question starts with, and answers with its result. It is slow enough for
/// trials to overlap.
fn obedient() -> Mock {
    Mock::with(|request| {
        let last = request.json()["messages"].as_array().unwrap().last().unwrap();
        let question = request.question();
        let answer = match question.split_once(' ').unwrap() {
            _ if last["role"] == "tool" => Answer::text(request.tool_results().pop().unwrap()),
            ("remember", note) => Answer::tool_call("remember", json!({"note": note})),
            (tool, query) => Answer::tool_call(tool, json!({"query": query})),
        };
        answer.delay(Duration::from_millis(10))
    })
}

#[test]
#[ignore = "needs the models and the runtime of .ci/verifier"]
fn each_trial_starts_with_no_notes_and_recalls_its_own_by_meaning() {
    let suite = build_suite("notes");
    for concurrency in ["1", "16"] {
        let (package, model) = (TempDir::new().unwrap(), obedient());
        let report = package.path().join("report.json");
        let output = Command::new(&suite)
            .env("CARGO_MANIFEST_DIR", package.path())
            .env("OPENAI_BASE_URL", model.url())
            .env("OPENAI_API_KEY", "mock")
            .env("FORGE_CONCURRENCY", concurrency)
            .env("FORGE_ROUNDS", "2")
            .env("FORGE_REPORT", &report)
            .output()
            .unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        let report: Value = serde_json::from_slice(&fs::read(report).unwrap()).unwrap();
        for side in ["baseline", "candidate"] {
            assert_eq!(report[side]["score"], 1.0, "{printed}");
            assert!(report[side]["trials"].as_u64() >= Some(8), "{printed}");
        }
    }
}

struct Unreachable;

impl NoteStore for Unreachable {
    async fn add(&self, _: String, _: Embedding) -> Result<()> {
        Err("the database is down".into())
    }

    async fn nearest(&self, _: &Embedding, limit: usize) -> Result<Vec<String>> {
        Ok(vec![format!("at most {limit}")])
    }
}

#[tokio::test]
#[ignore = "needs the models and the runtime of .ci/verifier"]
async fn a_stores_outage_is_no_failure_of_the_agent_and_a_bad_note_is_the_models_to_mend() {
    let (embedder, model) = (Embedder::load(&Source::minilm()).await.unwrap(), obedient());
    let mut agent = Remembering::with_store(model.agent(), &embedder, Unreachable);
    let error = agent.respond(&"remember this".into()).await.unwrap_err();
    assert_eq!(error.to_string(), "the agent's memory failed: the database is down");
    assert_eq!(Failure::find(error.as_std()), None);
    let long = format!("remember {}", "a".repeat(2 << 20));
    for (question, answer) in
        [("recall it", "at most 5"), ("remember  ", "is empty"), (&long, "is longer than")]
    {
        let reply = agent.respond(&question.into()).await.unwrap();
        assert!(reply.text.contains(answer), "{reply}");
    }
}
