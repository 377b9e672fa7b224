use std::{fs, sync::Arc};

use forge_harness_agent::{
    __private::TrialFolder, Attachment, CommandAgent, Input, Message, ProviderErrorKind, Spec,
    Turn, mock::Mock,
};
use serde_json::{Value, json};

use super::{PROGRAMS, ask, id_in, is_running, poster, shell, unmeasured, until};
use crate::{cached_trial, failure, trial};

#[tokio::test]
async fn a_long_question_goes_in_and_out_unchanged_whether_or_not_it_is_read() {
    let (scope, question) = (trial(), "$(exit 1) é\u{2028}\r\n".repeat(50_000) + ".");
    assert!(ask(&mut CommandAgent::new("cat"), &scope, &*question).await.unwrap().text == question);
    assert_eq!(ask(&mut shell("echo hi"), &scope, &*question).await.unwrap().text, "hi");
}

#[tokio::test]
async fn it_gets_the_spec_the_folder_and_the_whole_turn() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("AGENT.md"), "Be brief.").unwrap();
    let file = Attachment::new("a.bin", "application/octet-stream", *b"abc");
    let mut turn = Turn::new(Input::new(&json!({"id": "0010"})).unwrap()).attach(file);
    turn.history = vec![Message::user("Hi"), Message::assistant("Hello")];
    turn.spec = Some(Spec::read(dir.path().join("AGENT.md")).unwrap());
    turn.folder = Some(Arc::new(TrialFolder::new(dir.path().join("trial"))));

    let mut agent = shell(r#"cp "$FORGE_SPEC" "$FORGE_TRIAL_DIR/copy"; cat "$FORGE_TURN""#);
    let sent: Value = ask(&mut agent, &trial(), &turn).await.unwrap().json().unwrap();
    assert_eq!(fs::read_to_string(turn.dir().join("copy")).unwrap(), "Be brief.");
    assert_eq!(sent["input"], json!({"id": "0010"}));
    assert_eq!(sent["history"][1], json!({"role": "assistant", "content": "Hello"}));
    assert_eq!(sent["attachments"][0]["base64"], "YWJj");
}

#[tokio::test]
async fn only_a_marked_exit_is_a_failure_and_a_missing_program_stops_the_run() {
    let scope = trial();
    let crash = ask(&mut shell("echo half; echo no module >&2; exit 1"), &scope, "").await;
    assert!(unmeasured(crash.unwrap_err()).ends_with("exit status: 1:\nno module"));
    let gave_up = ask(&mut shell("echo out of steps >&2; exit 65"), &scope, "").await;
    assert!(failure(&gave_up.unwrap_err()).ends_with("gave up:\nout of steps"));
    assert!(scope.run().fatal().is_none());

    let missing = ask(&mut CommandAgent::new("no-such-python"), &scope, "").await;
    assert!(unmeasured(missing.unwrap_err()).starts_with("can't start `no-such-python`"));
    assert_eq!(scope.run().fatal().unwrap().kind(), ProviderErrorKind::Setup);
}

#[tokio::test]
async fn floods_are_drained_and_capped() {
    let scope = trial();
    let noisy = ask(&mut shell("head -c 20000000 /dev/zero >&2; exit 1"), &scope, "").await;
    assert!(unmeasured(noisy.unwrap_err()).len() < 40_000);
    let endless = ask(&mut shell("cat /dev/zero"), &scope, "").await;
    assert!(failure(&endless.unwrap_err()).contains("more than 64 MiB"));
}

#[tokio::test]
async fn a_grandchild_that_holds_the_pipes_delays_no_answer_and_ends_with_the_agent() {
    let mut agent = shell("sleep 600 & printf $!");
    let grandchild = ask(&mut agent, &trial(), "").await.unwrap().text;
    assert!(is_running(&grandchild));
    drop(agent);
    until(|| !is_running(&grandchild)).await;
}

#[tokio::test]
async fn dropping_a_turn_ends_the_grandchildren() {
    let (dir, scope) = (tempfile::tempdir().unwrap(), trial());
    let mut agent = shell("trap '' TERM; sleep 600 & echo $! > id; wait").current_dir(dir.path());
    let file = dir.path().join("id");
    let grandchild = tokio::select! {
        answered = ask(&mut agent, &scope, "") => panic!("{answered:?}"),
        id = id_in(&file) => id,
    };
    until(|| !is_running(&grandchild)).await;
}

#[tokio::test]
async fn its_model_calls_are_cached_and_the_command_never_is() {
    let (dir, mock) = (tempfile::tempdir().unwrap(), Mock::with(|it| it.number().to_string()));
    let answer = async |module: &str| {
        fs::write(dir.path().join("settings.py"), module).unwrap();
        let agent = CommandAgent::new("python3").args(["-B", "importer.py"]).current_dir(PROGRAMS);
        let mut agent = agent.env("PYTHONPATH", dir.path()).upstream(mock.model());
        let reply = ask(&mut agent, &cached_trial(&dir.path().join("cache")), "Hi").await.unwrap();
        (reply.text, reply.transcript.calls[0].cached)
    };
    assert_eq!(answer("SYSTEM, SUFFIX = 'a', '.'").await, ("0.".into(), false));
    assert_eq!(answer("SYSTEM, SUFFIX = 'a', '!'").await, ("0!".into(), true));
    assert_eq!(answer("SYSTEM, SUFFIX = 'b', '!'").await, ("1!".into(), false));
}

#[tokio::test]
async fn the_run_names_an_agent_of_which_the_proxy_saw_no_call() {
    let (mock, scope) = (Mock::with(|_| "Hi"), trial());
    let mut sometimes = shell(r#"grep -q ask && echo {} | python3 -B post.py "$@"; true"#)
        .args(["sh", "OPENAI_BASE_URL", "/chat/completions", "OPENAI_API_KEY"])
        .current_dir(PROGRAMS)
        .upstream(mock.model());
    for question in ["greet", "ask", "greet"] {
        ask(&mut sometimes, &scope, question).await.unwrap();
    }
    ask(&mut shell("echo meant").without_proxy(), &scope, "").await.unwrap();
    assert_eq!(scope.run().warnings(), [""; 0]);

    ask(&mut shell("echo gemini"), &scope, "").await.unwrap();
    let [warning] = &scope.run().warnings()[..] else { panic!("no warning") };
    assert!(warning.contains("saw no model call of `sh -c echo gemini`"), "{warning}");
}

#[tokio::test]
async fn the_run_names_a_path_that_the_proxy_does_not_serve() {
    let (mock, scope) = (Mock::with(|_| "Hi"), trial());
    let agent = poster("OPENAI_BASE_URL", "/audio/speech", "OPENAI_API_KEY");
    ask(&mut agent.upstream(mock.model()), &scope, "{}").await.unwrap_err();
    assert!(scope.run().warnings().concat().contains("not POST /v1/audio/speech"));
}

#[tokio::test]
async fn a_spec_checked_out_with_crlf_reaches_a_child_as_with_lf() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("AGENT.md"), "Be\r\nbrief.").unwrap();
    let mut turn = Turn::new("");
    turn.spec = Some(Spec::read(dir.path().join("AGENT.md")).unwrap());
    let read = ask(&mut shell(r#"cat "$FORGE_SPEC""#), &trial(), &turn).await;
    assert_eq!(read.unwrap().text, "Be\nbrief.");
}
