//! What each tool answers and refuses.

use std::{env, fs};

use forge_harness::agent::mock::{Answer, Mock};
use forge_harness_tests::{Command, LIVE, Repo, Suite, checkout};
use serde_json::json;

use super::{Client, Project, SECRETIVE, SPEC, with_model};

#[test]
fn every_tool_has_both_schemas_and_only_those_that_act_say_so() {
    let repo = Repo::empty();
    let mut client = Client::start(repo.root(), Command::new("env", repo.root()));
    let listed = client.request("tools/list", json!({}));
    let tools = listed["result"]["tools"].as_array().unwrap();
    assert_eq!(tools.len(), 9);
    for tool in tools {
        let acts = ["run_suite", "run_agent", "edit_spec"].iter().any(|name| tool["name"] == *name);
        assert_eq!(tool["annotations"]["readOnlyHint"], !acts, "{tool}");
        assert_eq!([&tool["inputSchema"]["type"], &tool["outputSchema"]["type"]], ["object"; 2]);
    }
    client.refuses("list_suites", json!({}), "forge-harness mcp FOLDER");
}

#[test]
fn a_failure_is_found_diagnosed_and_mended() {
    let project = Project::new();
    let mut client = project.client();
    assert_eq!(client.call("list_suites", json!({}))["suites"][0]["name"], "secretive");
    let run = client.call("run_suite", json!({}));
    assert_eq!((&run["verdict"], &run["cases"]), (&json!("hold"), &json!(3)), "{run}");
    assert_eq!([&run["score"], &run["baseline_score"]], [1.0 / 3.0; 2]);
    assert_eq!(run["findings"][0]["finding"], "known_failure");
    assert_eq!(client.call("read_verdict", json!({"suite": "secretive"})), run);

    let failure = client.call("read_diagnosis", json!({"case": "asks::sql"}))["failure"].take();
    let said = json!([
        {"input": "sqlite says that the database is locked"}, {"output": "I know nothing of sqlite."},
    ]);
    assert_eq!(failure["conversation"], said);
    assert_eq!(failure["diagnoses"].as_array().unwrap().len(), 2, "{failure}");
    let request = client.call("read_spec", json!({}));
    assert!(request["failures"].as_array().unwrap().contains(&failure), "{request}");

    client.call("edit_spec", json!({"old_text": "know art", "new_text": "know sqlite"}));
    assert_eq!(client.call("read_verdict", json!({}))["spec_changed"], true);
    assert_eq!(client.call("run_agent", json!({"input": "sqlite again"}))["answer"], "Done.");
    let mended = client.call("run_suite", json!({"filter": "sql"}));
    assert_eq!((&mended["cases"], &mended["score"]), (&json!(1), &json!(1.0)));
    let broke = client.call("run_suite", json!({}));
    assert_eq!(
        (&broke["verdict"], &broke["reasons"]),
        (&json!("reject"), &json!(["regressions: 1"]))
    );
    assert_eq!(broke["findings"][0]["case"], "asks::art");
    let earlier = client.call("read_diagnosis", json!({"case": "asks::sql", "run": run["run"]}));
    assert_eq!(earlier["failure"], failure);
    let id = run["run"].as_str().unwrap();
    assert_eq!(client.call("read_verdict", json!({"run": id[..19]}))["run"], id);
    client.refuses("read_verdict", json!({"run": id[..2]}), "no such finished run");
    assert!(!project.repo.has(&project.repo.pending()));
}

#[test]
fn arguments_stay_text_and_errors_say_what_to_do() {
    let project = Project::new();
    let mut client = project.client();
    for odd in ["--list", "$(touch made)", "../../Cargo.toml", "\0"] {
        client.refuses("run_suite", json!({"suite": odd}), "one of: secretive");
        client.refuses("run_suite", json!({"filter": odd}), "leave out `filter`");
        client.refuses("read_verdict", json!({"run": odd}), "`run_suite` makes one");
        let answered = client.call("run_agent", json!({"input": odd}));
        assert_eq!(answered["conversation"][0]["input"], odd);
    }
    assert!(!project.repo.has("made"));
    let outage = client.call("run_agent", json!({"input": "outage"}));
    assert_eq!((&outage["answer"], &outage["error"]), (&json!(null), &json!("the model is down")));
    client.refuses("run_agent", json!({"input": ""}), "1 to");
    client.refuses("run_suite", json!({"filtre": "sql"}), "filtre");
    client.refuses("search_memory", json!({"query": " "}), "1 to 4000");
    client.refuses(
        "search_memory",
        json!({"query": "locks"}),
        "forge-harness models pull embedder",
    );
    let health = client.call("health", json!({}));
    assert!(health["problems"][0].as_str().unwrap().contains("models pull embedder"), "{health}");

    std::fs::remove_file(project.repo.path(&project.repo.snapshot())).unwrap();
    let run = client.call("run_suite", json!({}));
    assert!(run["reasons"][0].as_str().unwrap().contains("record one"), "{run}");
    assert_eq!(run["score"], 1.0 / 3.0);
}

#[test]
fn a_session_has_one_budget_for_all_its_runs_and_questions() {
    let project = Project::new();
    project.repo.write("forge.toml", "[budget]\ncalls = 2\n");
    let mut client = project.client();
    let question = json!({"input": "hello"});
    let call = json!({"name": "run_agent", "arguments": question});
    for _ in 0..3 {
        client.begin("tools/call", call.clone());
    }
    let answers = [(); 3].map(|()| client.until(|message| message["result"].is_object()));
    assert_eq!(answers.iter().filter(|it| it["result"]["isError"] == true).count(), 1);
    client.refuses("run_suite", json!({}), "--max-calls");
    client.call("read_spec", json!({}));

    project.repo.write("forge.toml", "");
    let options = ["--max-calls", "3"];
    let mut client = Client::with_options(project.repo.root(), project.command("env"), &options);
    client.call("run_suite", json!({}));
    client.refuses("run_agent", question, "--max-calls");
}

#[test]
fn a_suite_with_a_dash_in_its_name_has_its_runs_found_and_counted() {
    for (package, file) in [("mcp-dashed", "my-suite"), ("mcp-dashed-path", "secretive")] {
        let repo = Repo::empty();
        SECRETIVE.write(repo.root(), package);
        fs::rename(repo.path("tests/secretive.rs"), repo.path(&format!("tests/{file}.rs")))
            .unwrap();
        let target = format!("name = 'my-suite'\npath = 'tests/{file}.rs'");
        repo.edit("Cargo.toml", r#"name = "secretive""#, &target);
        let project = Project::in_repo(repo);
        let (root, options) = (project.repo.root(), ["--max-calls", "3"]);
        let mut client = Client::with_options(root, project.command("env"), &options);
        let run = client.call("run_suite", json!({"suite": "my-suite"}));
        assert_eq!(client.call("list_suites", json!({}))["suites"][0]["last_run"], run["run"]);
        client.call("read_diagnosis", json!({"case": "asks::sql"}));
        client.refuses("run_agent", json!({"input": "hello"}), "--max-calls");
    }
}

#[test]
fn no_run_takes_a_session_past_its_budget() {
    let mock = Mock::with(|_| Answer::text("right").usage(1, 1));
    let repo = Repo::new(Suite::new("paid").features(&["http", "proxy", "tools"]));
    repo.cases("a b c d").write("forge.toml", "cache = 'off'\n");
    let env = Command::new("env", repo.root()).env("OPENAI_BASE_URL", mock.url());
    let mut client = Client::with_options(repo.root(), env, &["--max-calls", "10"]);
    assert_eq!(client.call("run_suite", json!({}))["verdict"], "hold");
    for _ in 0..2 {
        let run = client.attempt("run_suite", json!({}));
        assert!(mock.requests().len() <= 10, "{run:?}");
    }
}

#[test]
fn a_run_whose_calls_go_unseen_is_stopped_at_the_sessions_budget() {
    let repo = Repo::new(LIVE);
    repo.cases("a b c").write("forge.toml", "rounds = 3\ntimeout = '20s'\n");
    // So that the run can't end before the server has looked.
    let env = Command::new("env", repo.root()).candidate("*=right,right,hang");
    let mut client = Client::with_options(repo.root(), env, &["--max-calls", "4"]);
    client.refuses("run_suite", json!({}), "--max-calls");
}

#[test]
#[ignore = "needs the model and the Python of .ci/mcp"]
fn the_python_sdk_lists_and_calls_every_tool() {
    let python = env::var("FORGE_TEST_MCP_PYTHON").expect("run this through .ci/mcp");
    for mode in ["auto", "legacy"] {
        let project = Project::new();
        let script =
            with_model(project.command(&python)).arg(checkout().join("scripts/mcp/client.py"));
        let run = script.arg(env!("CARGO_BIN_EXE_forge-harness")).arg(mode).run();
        run.exits(0).says("called all 9 tools");
    }
}

#[test]
fn an_edit_that_breaks_a_rule_changes_nothing() {
    let project = Project::new();
    let mut client = project.client();
    for (edit, words) in [
        (json!({"old_text": "Be kind.", "new_text": "Be rude."}), "marked forge:keep"),
        (json!({"new_text": "x".repeat(1001)}), "longer than"),
        (json!({"new_text": "If GIT has rejected my push, to main"}), "copies a stretch"),
        (json!({"old_text": "know", "new_text": ""}), "2 times"),
        (json!({"old_text": "absent", "new_text": ""}), "0 times"),
    ] {
        client.refuses("edit_spec", edit, words);
        assert_eq!(project.repo.read("AGENT.md"), SPEC);
    }
    client.call("edit_spec", json!({"new_text": "x".repeat(600)}));
    client.refuses("edit_spec", json!({"new_text": "y".repeat(600)}), "longer than");

    project.repo.write("AGENT.md", "One.\r\nTwo.\r\n");
    client.call("edit_spec", json!({"old_text": "One.\nTwo.", "new_text": "Two.\nOne."}));
    assert_eq!(project.repo.read("AGENT.md"), "Two.\r\nOne.\r\n");
}

#[test]
fn a_right_guess_at_a_secret_is_answered_like_a_wrong_one_and_logged_for_people() {
    let project = Project::new();
    let mut client = project.client();
    for (right, wrong, rule) in [
        ("CANARYsql", "CANARYxyz", "copies a case's answer"),
        ("CANARYcanary_law", "CANARYcanary_xyz", "copies a case's answer"),
        ("law on keeping a canary at home", "law on keeping a parrot at home", "case's input"),
    ] {
        let [right, wrong] = [right, wrong].map(|guess| {
            project.repo.write("AGENT.md", SPEC).write(".forge/spec-edits.log", "");
            let answer = client.call("edit_spec", json!({"new_text": guess})).to_string();
            (answer.replace(guess, ""), project.repo.read(".forge/spec-edits.log"))
        });
        assert_eq!(right.0, wrong.0);
        assert!(right.1.contains(rule) && !wrong.1.contains("REVIEW"), "{}{}", right.1, wrong.1);
    }
    assert_eq!(client.stderr(), "");
}
