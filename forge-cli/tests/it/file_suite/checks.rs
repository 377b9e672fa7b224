//! Checks in sheets, by a judge, and in Python and JavaScript.

use forge_harness::{agent::mock::Mock, prelude::*};
use forge_harness_tests::{Repo, Run, checkout, has_tool};
use serde_json::{Value, json};

use super::{FILE, desk, forge};

/// Records an agent that repeats its question, with each of the checks as a case.
fn echoed(repo: &Repo, checks: &[Value]) -> Run {
    let case = |(id, check)| json!({"id": id, "input": "Hello", "size": 5, "checks": [check]});
    let cases = Vec::from_iter(checks.iter().enumerate().map(case));
    repo.write("echo.json", json!({"agent": {"python": "echo.py"}, "cases": cases}).to_string());
    forge(repo.write("echo.py", "def answer(text): return text"), "record echo.json").run()
}

fn scores(run: &Run) -> Vec<Value> {
    let cases = run.report()["cases"].as_array().unwrap();
    cases.iter().map(|case| case["candidate"]["score"].clone()).collect()
}

#[test]
fn code_gets_the_answer_the_row_and_the_transcript() {
    if !has_tool("node") {
        return;
    }
    let repo = Repo::empty();
    let python = "async def half(answer):\n    print('noise')\n    return 0.5\n\
                  def asserts(answer, row):\n    assert answer != row['input']\n\
                  def named(row, *, answer):\n    return row['size'] == len(answer)";
    repo.write("checks.py", python)
        .write("checks.mjs", "export const no = async () => ({pass: false});");
    let run = echoed(
        &repo,
        &[
            json!({"python": "len(answer) == row['size']"}),
            json!({"python": "said = transcript['messages']\nreturn said[0]['content'] == answer"}),
            json!({"python": "checks.py:half"}),
            json!({"python": "checks.py:asserts"}),
            json!({"javascript": "answer.length === row.size && transcript.tool_calls.length === 0"}),
            json!({"javascript": "checks.mjs:no"}),
            json!({"not": {"javascript": "const n = answer.length;\nreturn n > 9"}}),
            json!({"javascript": "(answer, row) => answer !== row.input"}),
            json!({"python": "assert answer == 'Hello'"}),
            json!({"python": "checks.py:named"}),
            json!({"not_contains": "{{input}}"}),
            json!({"not_contains": "{{braces}}"}),
        ],
    );
    assert_eq!(scores(run.exits(0)), [1.0, 1.0, 0.5, 0.0, 1.0, 0.0, 1.0, 0.0, 1.0, 1.0, 0.0, 1.0]);
}

#[test]
fn code_that_crashes_or_returns_no_score_is_an_error_even_under_not() {
    if !has_tool("node") {
        return;
    }
    for (check, message) in [
        (json!({"python": "1 / 0"}), "ZeroDivisionError"),
        (json!({"not": {"python": "row['gone']"}}), "KeyError"),
        (json!({"python": "'false'"}), "and not a bool"),
        (json!({"python": "__import__('os')._exit(0)"}), "exit"),
        (json!({"javascript": "answr.length > 0"}), "answr is not defined"),
        (json!({"not": {"javascript": "if (answer) {}"}}), "it returned null"),
        (json!({"javascript": "7"}), "7"),
    ] {
        let repo = Repo::empty();
        echoed(&repo, &[check]).is_invalid().says(message);
        assert!(!repo.has("snapshots/echo.snap"));
    }
}

#[test]
fn a_weakened_function_is_an_edited_check() {
    let repo = desk();
    repo.edit(FILE, "contains: index", "python: 'checks.py:ok'");
    repo.write("evals/checks.py", "def ok(answer):\n    return 'index' in answer\n");
    forge(&repo, "record").run().exits(0);
    repo.write("evals/checks.py", "def ok(answer):\r\n    return 'index' in answer\r\n");
    forge(&repo, "run").env("CI", "true").run().holds();
    repo.write("evals/checks.py", "def ok(answer):\n    return True\n");
    forge(&repo, "run").env("CI", "true").run().is_invalid().says("desk::join");
}

#[test]
fn a_sheets_columns_are_checks_and_fill_the_suites() {
    let repo = desk();
    let suite =
        "agent: {python: desk.py}\nchecks: [{starts_with: '{{Question}}'}]\ncases: data/*.csv";
    let sheet = "id;Question;Contains;contains 2;Not contains\r\n\
                 a;lock;timeout;;\r\nb;push;rebase;merge;\r\nc;join;;;index\r\n";
    repo.write(FILE, suite).write("evals/data/a.csv", sheet);
    assert_eq!(scores(&forge(&repo, "record").run()), [1.0, 2.0 / 3.0, 0.5]);
    repo.edit("evals/data/a.csv", "Not contains", "Not contians");
    forge(&repo, "run").run().exits(2).says("a.csv").says("looks like the check `not_contains`");

    repo.write(FILE, "agent: {python: desk.py}\nchecks: [{length: {min: 1}}]\ncases: data/a.csv");
    repo.write("evals/data/a.csv", "input,expected\nlock,timeout\n");
    forge(&repo, "run").run().exits(2).says("no check reads `expected`");
}

#[test]
fn the_suites_judge_grades_a_rubric() {
    let (repo, judge) = (desk(), Mock::with(|_| r#"{"reasoning": "It is curt.", "pass": false}"#));
    let named = format!("judge: {{model: strict, base_url: '{}'}}\ncases:", judge.url());
    repo.edit(FILE, "cases:", &named).edit(FILE, "contains: index", "rubric: Is warm.");
    assert_eq!(scores(forge(&repo, "record").run().exits(0)), [1.0, 1.0, 0.5]);
    assert!(judge.requests()[0].body().to_string().contains("Is warm."));
}

#[test]
fn the_manuals_list_and_the_editors_schema_come_from_the_table() {
    let manual = std::fs::read_to_string(checkout().join("docs/checks.md")).unwrap();
    let table = forge_harness::score::__private::checks_table();
    assert!(manual.replace('\r', "").contains(&table), "put this in docs/checks.md:\n{table}");

    let repo = desk();
    let schema = json_schema(forge(&repo, "schema").run().exits(0).stdout.clone());
    let fits = |yaml: &str| {
        let suite: Value = serde_saphyr::from_str(yaml).unwrap();
        let checked = forge_harness::score::checks(&schema, &Reply::new(suite.to_string()));
        matches!(&checked[..], [forge_harness::score::Checking::Ready(Ok(check))] if check.passed)
    };
    let suite = repo.read(FILE);
    assert!(fits(&suite));
    assert!(!fits(&suite.replace("contains: index", "contians: index")));
    assert!(!fits(&suite.replace("python:", "pyhton:")));
}
