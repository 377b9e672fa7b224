use std::{collections::HashSet, time::Duration};

use forge_harness_agent::{
    Message, ProviderErrorKind, Turn, Usage, WorkerAgent,
    mock::{Answer, Mock},
    rules::{Guard, Rules},
};
use futures_util::future::join_all;
use serde_json::json;

use super::{PROGRAMS, ask, id_in, is_running, shell, unmeasured, until};
use crate::{add, failure, kind, next_trial, trial};

fn worker() -> WorkerAgent {
    WorkerAgent::new("python3").args(["-B", "worker.py"]).current_dir(PROGRAMS)
}

fn with_add(question: &str) -> Turn {
    let mut turn = Turn::new(question);
    turn.tools.push(add());
    turn
}

#[tokio::test]
async fn trials_share_a_few_processes_which_exit_by_themselves_at_the_end_of_the_run() {
    let (dir, scope) = (tempfile::tempdir().unwrap(), trial());
    let farewell = dir.path().join("farewell");
    let trials = (0..20).map(async |_| {
        let mut agent = worker().processes(2).env("FAREWELL", &farewell);
        ask(&mut agent, &next_trial(&scope), "who").await.unwrap().text
    });
    let ids: HashSet<_> = join_all(trials).await.into_iter().collect();
    assert!(ids.len() <= 2 && ids.iter().all(|id| is_running(id)), "{ids:?}");
    scope.run().end();
    assert!(farewell.exists());
    until(|| !ids.iter().any(|id| is_running(id))).await;
}

#[tokio::test]
async fn only_a_line_feed_ends_a_line_and_stray_prints_are_no_answer() {
    let (scope, mut agent) = (trial(), worker());
    let text = "a\u{2028}b\u{2029}c\u{85}d\r\ne\u{b}\u{c} {\"id\": 1}";
    for (verb, text) in [("echo", text.into()), ("noisy", text.into()), ("echo", text.repeat(9999))]
    {
        assert!(ask(&mut agent, &scope, format!("{verb} {text}")).await.unwrap().text == text);
    }
}

#[tokio::test]
async fn a_crash_or_a_hang_costs_that_trial_alone() {
    let (dir, scope) = (tempfile::tempdir().unwrap(), trial());
    let alone =
        async |question: &str| ask(&mut worker().processes(1), &next_trial(&scope), question).await;
    let (crashed, next) = tokio::join!(alone("crash"), alone("echo fine"));
    assert!(unmeasured(crashed.unwrap_err()).ends_with("RuntimeError: out of luck"));
    assert_eq!(next.unwrap().text, "fine");

    let file = dir.path().join("id");
    let hang = format!("hang {}", file.display());
    let hung = tokio::select! {
        answered = alone(&hang) => panic!("{answered:?}"),
        id = id_in(&file) => id,
    };
    assert_eq!(alone("echo fine").await.unwrap().text, "fine");
    until(|| !is_running(&hung)).await;
}

#[tokio::test]
async fn a_worker_that_never_starts_stops_the_run_with_its_last_words() {
    let scope = trial();
    let mut agent = WorkerAgent::new("python3").args(["-c", "import no_such_module"]);
    let error = unmeasured(ask(&mut agent, &scope, "Hi").await.unwrap_err());
    assert!(error.contains("did not start") && error.contains("No module named"), "{error}");
    assert!(scope.run().fatal().is_some());
}

#[tokio::test]
async fn a_line_says_how_the_turn_ended() {
    let (scope, mut agent) = (trial(), worker());
    let mut say = async |line: &str| ask(&mut agent, &scope, format!("say {line}")).await;
    assert_eq!(failure(&say(r#"{"failure": "out of steps"}"#).await.unwrap_err()), "out of steps");
    assert!(
        unmeasured(say(r#"{"error": "no database"}"#).await.unwrap_err()).ends_with("no database")
    );
    assert!(unmeasured(say(r#"{"text": "Hi"}"#).await.unwrap_err()).contains("none of `answer`"));
    assert!(unmeasured(say(r#"{"answer": NaN}"#).await.unwrap_err()).contains("no JSON"));
    assert_eq!(say(r#"{"answer": null}"#).await.unwrap().text, "");
    let told = r#"{"answer": {"b": 1, "a": 2}, "tool_calls": [{"name": "find"}], "usage": {"input": 3, "output": 4}}"#;
    let reply = say(told).await.unwrap();
    assert_eq!(reply.text, r#"{"b": 1, "a": 2}"#);
    assert_eq!(reply.transcript.tool_calls().next().unwrap().name, "find");
    assert_eq!(reply.transcript.usage(), Some(Usage { input: 3, output: 4 }));
}

#[tokio::test]
async fn it_runs_the_trials_tools_and_each_call_is_recorded_once() {
    let mock = Mock::new([Answer::tool_call("add", json!({"a": 1, "b": 2})), "Three.".into()]);
    let (scope, mut agent) = (trial(), worker().upstream(mock.model()));
    for (question, output) in [("tool add", "42"), ("model 1 + 2?", "3")] {
        let transcript = ask(&mut agent, &scope, with_add(question)).await.unwrap().transcript;
        let call_id = transcript.tool_calls().next().unwrap().id.clone();
        let result = Message::Tool { call_id, text: output.into(), failed: false };
        assert_eq!(transcript.messages[1..], [result]);
    }
    let unknown = ask(&mut agent, &scope, with_add("tool sum")).await.unwrap().text;
    assert!(unknown.contains("there is no tool `sum`") && unknown.contains(r#""failed": true"#));
}

#[tokio::test]
async fn calls_of_a_client_made_once_land_in_their_own_trials_and_start_up_in_none() {
    let mock = Mock::with(|it| {
        let tokens = it.question().parse().unwrap_or(999);
        Answer::text(it.question()).usage(tokens, 0).delay(Duration::from_millis(tokens % 7))
    });
    let first = trial();
    let trials = (1..=30).map(async |number| {
        let mut agent = worker().processes(3).env("WARM_UP", "1").upstream(mock.model());
        let scope = next_trial(&first);
        let reply = ask(&mut agent, &scope, format!("model {number}")).await.unwrap();
        assert_eq!(reply.text, number.to_string());
        assert_eq!(scope.take_transcript().usage().unwrap().input, number);
        assert!(scope.waited() >= Duration::from_millis(250), "start-up is not the agent's time");
    });
    join_all(trials).await;
    assert_eq!(first.run().spend().calls, 33);
}

#[tokio::test]
async fn a_crash_on_an_http_error_is_blamed_on_what_caused_the_error() {
    let stubborn = Mock::with(|_| Answer::tool_call("sum", json!({})));
    let guard = Guard::new(Rules::new().without_schemas()).retries(1);
    let (scope, mut agent) = (trial(), worker().upstream(stubborn.model()).guard(guard));
    let error = ask(&mut agent, &scope, with_add("model Hi")).await.unwrap_err();
    assert!(failure(&error).starts_with("out of retries (1)"));
    let seen = scope.take_transcript();
    assert_eq!((seen.reviews.len(), seen.tool_calls().count()), (2, 0));

    let down = Mock::with(|_| Answer::error(503, "busy"));
    let error = ask(&mut worker().upstream(down.model()), &scope, "model Hi").await.unwrap_err();
    assert_eq!(kind(&error), ProviderErrorKind::Server);
}

#[tokio::test]
async fn half_an_emoji_does_not_lose_a_workers_answer() {
    let program = r#"
import json, sys
for line in sys.stdin:
    id, cut = json.loads(line)["id"], "Done \ud83c"
    print(json.dumps({"id": id, "tool": "add", "arguments": {"a": cut}}))
    input()
    print(json.dumps({"id": id, "answer": cut, "tool_calls": [{"name": "f", "output": cut}]}))
"#;
    let mut agent = WorkerAgent::new("python3").args(["-c", program]);
    let reply = ask(&mut agent, &trial(), with_add("")).await.unwrap();
    assert_eq!((reply.text(), reply.transcript.tool_calls().count()), ("Done \u{fffd}", 2));
}

#[tokio::test]
async fn a_child_that_does_not_recover_is_scored_after_a_filter_and_unmeasured_after_a_400() {
    let (mock, scope) = (Mock::new([Answer::filtered()]), trial());
    let reply = ask(&mut worker().upstream(mock.model()), &scope, "model Hi").await.unwrap();
    assert!(reply.text.is_empty() && reply.transcript.calls[0].refusal.is_some());
    assert!(scope.error().is_none());

    let mock = Mock::new([Answer::error(400, "prompt is too long")]);
    let sorry = shell(
        "python3 -B post.py OPENAI_BASE_URL /chat/completions OPENAI_API_KEY 2>&-; echo Sorry",
    );
    let reply = ask(&mut sorry.current_dir(PROGRAMS).upstream(mock.model()), &scope, "{}").await;
    assert_eq!(reply.unwrap().text, "Sorry");
    assert_eq!(scope.error().unwrap().kind(), ProviderErrorKind::TooLong);
    assert!(scope.run().fatal().is_none());
}

#[tokio::test]
async fn the_run_names_a_rule_about_a_tool_that_no_request_offered() {
    let rules = Rules::new().without_schemas().terminal("add").terminal("ad").allow_early_answers();
    let (mock, scope) = (Mock::with(|_| "Hi"), trial());
    let mut agent = worker().upstream(mock.model()).guard(rules);
    for turn in [Turn::new("model Hi"), with_add("model Hi"), Turn::new("model Hi")] {
        ask(&mut agent, &scope, turn).await.unwrap();
    }
    let expected = "the guard has a rule about `ad`, but no request offered that tool";
    assert_eq!(scope.run().warnings(), [expected]);
}

#[tokio::test]
async fn a_child_that_crashes_on_a_filtered_reply_has_given_the_empty_answer() {
    let stopped =
        json!({"choices": [{"message": {"content": null}, "finish_reason": "content_filter"}]});
    let (mock, scope) = (Mock::new([crate::body(stopped)]), trial());
    let crashes =
        shell("python3 -B post.py OPENAI_BASE_URL /chat/completions OPENAI_API_KEY; exit 1");
    let reply = ask(&mut crashes.current_dir(PROGRAMS).upstream(mock.model()), &scope, "{}").await;
    assert!(reply.unwrap().refusal().is_some());
}
