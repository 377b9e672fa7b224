//! Agents outside the process in a run: deadlines, the end of the harness, the proxy and keys.

use std::{
    process, thread,
    time::{Duration, Instant},
};

use forge_harness::agent::mock::{Answer, Mock};
use forge_harness_tests::{Repo, Suite};
use serde_json::json;

use crate::paying::{once, trials};

const OUTSIDE: Suite = Suite::new("outside").features(&["http", "tools", "proxy"]);
const CHILDREN: [&str; 2] = ["command", "worker"];

/// Starts a grandchild that holds the child's output, and waits for it.
const HANG: &str = "sleep 600 & echo $! > id.new; mv id.new id; wait";

/// Asks the model with whatever the variables say, and prints its reply and those variables.
const ASK: &str = r#"python3 -c '
import os, sys, urllib.request as http
key = os.environ["OPENAI_API_KEY"]
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
print(os.environ, file=sys.stderr)
open("seen", "w").write(str(os.environ))
print(key, http.urlopen(http.Request(url, b"{}", {"authorization": "Bearer " + key})).read())
'"#;

fn with_scripts(scripts: &[(&str, &str)]) -> Repo {
    let repo = Repo::new(OUTSIDE);
    repo.rows(scripts.iter().map(|(id, it)| json!({"id": id, "input": it, "expected": "right"})));
    repo
}

#[track_caller]
fn assert_grandchild_ends(repo: &Repo) {
    assert_process_ends(&repo.read("id"));
}

#[track_caller]
pub fn assert_process_ends(id: &str) {
    let start = Instant::now();
    let state = || process::Command::new("ps").args(["-o", "stat=", "-p", id.trim()]).output();
    while state().unwrap().stdout.trim_ascii().first().is_some_and(|state| *state != b'Z') {
        assert!(start.elapsed() < Duration::from_secs(60), "process {id} lives on");
        thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn a_child_that_floods_or_hangs_misses_its_own_deadline_and_no_other() {
    for child in CHILDREN {
        let repo = with_scripts(&[("floods", "yes >&2"), ("hangs", HANG), ("works", "echo right")]);
        let run = repo.test("").candidate(child).env("FORGE_RERUNS", "off");
        let run = run.env("FORGE_TIMEOUT", "2s").run();
        run.rejects().says("missed the deadline of 2s");
        run.reports("/regressions", ["runs::floods", "runs::hangs"]);
        assert_grandchild_ends(&repo);
    }
}

#[test]
fn grandchildren_end_when_the_harness_is_interrupted_or_killed() {
    for child in CHILDREN {
        let start = |repo: &Repo| repo.test("").candidate(child).spawn().until(|| repo.has("id"));
        let repo = with_scripts(&[("hangs", HANG)]);
        start(&repo).interrupt().wait().is_invalid();
        assert_grandchild_ends(&repo);

        let repo = with_scripts(&[("hangs", HANG)]);
        drop(start(&repo));
        assert_grandchild_ends(&repo);
    }
}

#[test]
fn a_missing_interpreter_is_no_wrong_answer() {
    let run = with_scripts(&[("a", "")]).test("").candidate("no-such-python").run();
    run.is_invalid().says("can't start `no-such-python`");
}

#[test]
fn calls_through_the_proxy_are_in_the_transcript_once() {
    for agent in ["command", "worker", "client"] {
        let (repo, mock) =
            (with_scripts(&[("a", ASK)]), Mock::new([Answer::text("right").usage(5, 2)]));
        let run = once(&repo, &mock).candidate(agent).run();
        run.holds().says("7 tokens");
        let calls = trials(&repo, &run).into_iter().flat_map(|trial| trial.transcript.calls);
        assert_eq!(calls.count(), 1, "{agent}");
    }
}

#[test]
fn no_key_reaches_a_child_and_no_token_or_key_a_file() {
    for answer in [Answer::text("wrong"), Answer::error(401, "canary-41ab is revoked")] {
        let (repo, mock) = (with_scripts(&[("a", ASK)]), Mock::new([answer]));
        let run = once(&repo, &mock).candidate("command").env("OPENAI_API_KEY", "canary-41ab");
        let run = run.env("GROQ_API_KEY", "canary-52cd").args("--show-output").run();
        assert_eq!(mock.requests()[0].header("authorization"), Some("Bearer canary-41ab"));

        let seen = repo.read("seen");
        assert!(!seen.contains("canary"), "{seen}");
        let token = seen.split("'OPENAI_API_KEY': '").nth(1).unwrap().split('\'').next().unwrap();
        run.says("[redacted]").omits("canary").omits(token);
        let mut grep = process::Command::new("grep");
        let found = grep.args(["-rl", "-e", "canary", "-e", token]).arg(repo.path(".forge"));
        let found = found.output().unwrap();
        assert_eq!(found.status.code(), Some(1), "{found:?}");
    }
}
