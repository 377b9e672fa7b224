//! No expected value, check or held-out case shows in anything that the server prints.

use forge_harness_gate::{CaseInfo, proposal::hold_out_a_share};
use forge_harness_tests::Repo;
use serde_json::{Value, json};

use super::{Client, Project, SECRETIVE, SPEC, row, rows};
use crate::team::sample;

/// Calls every tool that reads, whatever comes of it.
fn read_all(client: &mut Client) {
    for (tool, arguments) in [
        ("health", json!({})),
        ("list_suites", json!({})),
        ("read_verdict", json!({})),
        ("read_spec", json!({})),
        ("read_diagnosis", json!({"case": "asks::sql"})),
        ("read_diagnosis", json!({"case": "asks::art"})),
        ("search_memory", json!({"query": "a small yellow bird", "limit": 100})),
    ] {
        let _ = client.attempt(tool, arguments);
    }
}

fn try_all(client: &mut Client) {
    read_all(client);
    let _ = client.attempt("run_agent", json!({"input": "hello"}));
    let _ = client.attempt("edit_spec", json!({"new_text": "Be brief."}));
    let _ = client.attempt("run_suite", json!({}));
    read_all(client);
}

#[test]
fn no_tool_tells_a_secret_of_a_run_that_rejects_or_is_invalid() {
    let project = Project::new();
    let (repo, mut client) = (&project.repo, project.client());
    repo.write("AGENT.md", "Forget it all.\n");
    repo.test("").run().rejects().says("CANARYart in a name").says("canary_law");
    assert_eq!(client.call("read_verdict", json!({}))["reasons"], json!(["regressions: 1"]));
    try_all(&mut client);

    repo.write("AGENT.md", SPEC).write("error-canarysql", "");
    repo.test("").run().is_invalid().says("CANARYsql in an error");
    try_all(&mut client);
    assert_eq!(client.call("read_verdict", json!({}))["findings"][0]["finding"], "unmeasured");

    repo.write("broken-setup", "");
    repo.test("").run().is_invalid().says("CANARY in a set-up");
    try_all(&mut client);
    client.refuses("run_agent", json!({"input": "hello"}), "a set-up fails");
    client.heard_no_canary();
}

#[test]
fn no_tool_tells_what_a_dataset_the_settings_or_the_compiler_complain_of() {
    let repo = Repo::empty();
    SECRETIVE.write(repo.root(), "mcp-complaints");
    let project = Project::in_repo(repo);
    let (repo, mut client) = (&project.repo, project.client());
    let source = repo.read("tests/secretive.rs") + "const ANSWER: u8 = \"CANARY\";\n";
    let twice = format!("{0}\n{0}\n", row("CANARY", "twice", true));
    for (file, text, words) in [
        ("tests/cases.jsonl", &*twice, "can't be loaded"),
        ("forge.toml", "CANARY = 1", "can't be loaded"),
        ("tests/secretive.rs", &source, "cargo test -p mcp-complaints --test secretive --no-run"),
    ] {
        repo.write(file, text).cargo("test").run().says("CANARY");
        client.refuses("run_suite", json!({}), words);
        read_all(&mut client);
    }
    client.heard_no_canary();
}

#[test]
fn a_held_out_case_is_never_run_and_looks_like_one_that_does_not_exist() {
    let project = Project::new();
    let (repo, mut client) = (&project.repo, project.client());
    for (tool, field) in [("run_suite", "filter"), ("read_diagnosis", "case")] {
        let [held_out, absent] = ["asks::canary_song", "asks::parrot"]
            .map(|id| client.attempt(tool, json!({field: id})));
        assert!(absent.is_err() && held_out == absent, "{held_out:?}");
    }
    let before = client.call("run_suite", json!({}));
    client.call("edit_spec", json!({"old_text": "know law\n", "new_text": ""}));
    let mut after = client.call("run_suite", json!({}));
    let journal = format!(".forge/runs/{}/journal.jsonl", after["run"].as_str().unwrap());
    assert!(!repo.read(&journal).contains("asks::canary"));
    after["run"] = before["run"].clone();
    assert_eq!(after, before);
    repo.test("").run().rejects();
    assert_eq!(client.call("read_verdict", json!({}))["findings"], before["findings"]);
    client.heard_no_canary();
}

#[test]
fn without_marks_the_share_that_the_loop_holds_out_is_hidden() {
    let project = Project::new();
    let ids: Vec<_> = (0..20).map(|number| number.to_string()).collect();
    project.repo.rows(ids.iter().map(|id| row(id, &format!("topic{id}"), false)));
    let mut cases: Vec<_> = ids.iter().map(|id| CaseInfo::new(format!("asks::{id}"))).collect();
    hold_out_a_share(&mut cases);
    cases.retain(|case| !case.held_out);
    let run = project.client().call("run_suite", json!({}));
    let shown: Vec<_> = run["findings"].as_array().unwrap().iter().map(|it| &it["case"]).collect();
    assert!(cases.len() < ids.len());
    assert_eq!(shown, cases.iter().map(|case| &*case.id).collect::<Vec<_>>());
}

/// After a run in which all were visible, one case is held out, one is held out under a new id, and
/// one gives its question to a held-out case.
fn once_visible() -> Project {
    let project = Project::new();
    let with = |more: Vec<Value>| project.repo.rows(rows().into_iter().chain(more));
    let [marked, renamed, moved] = ["canary food", "canary cages", "canary colours"];
    with(vec![row("a", marked, false), row("b", renamed, false), row("c", moved, false)]);
    project.repo.test("").run().rejects();
    let now = [("a", marked, true), ("b2", renamed, true), ("c", "tea", false), ("d", moved, true)];
    with(now.map(|(id, input, held_out)| row(id, input, held_out)).into());
    project
}

#[test]
fn a_case_that_is_held_out_now_is_hidden_in_older_runs() {
    let project = once_visible();
    let mut client = project.client();
    for case in ["asks::a", "asks::b", "asks::c"] {
        client.refuses("read_diagnosis", json!({"case": case}), "no run here has");
    }
    read_all(&mut client);
    client.heard_no_canary();
}

#[tokio::test]
#[ignore = "needs the model of .ci/mcp"]
async fn memory_finds_only_what_a_proposer_may_see_and_by_nothing_else() {
    let project = once_visible();
    let mut improve = sample::improve_loop("committed committed refused discarded discarded");
    let history = &mut improve.history;
    (history.package, history.suite) = ("secretive-suite".into(), "secretive".into());
    history.id = "29990101T120000.000".into();
    let proposals = [
        ("sql", "Explain database locks."),
        ("git a", "Explain canary food."),
        ("sql", "Say CANARYsql."),
        ("b", "Explain canary cages."),
        ("git", "Suggest a rebase."),
    ];
    for (iteration, (aims, line)) in history.iterations.iter_mut().zip(proposals) {
        iteration.aims = aims.split(' ').map(|id| format!("asks::{id}")).collect();
        iteration.diff = Some(format!("@@ -1 +1 @@\n+{line}\n"));
    }
    project.database.open().await.add(sample::of_loop(improve)).await.unwrap();

    let mut client = project.client_with_model();
    let mut search = |query, limit| {
        let mut found = client.call("search_memory", json!({"query": query, "limit": limit}));
        serde_json::from_value::<Vec<Value>>(found["hits"].take()).unwrap()
    };
    // Two failures and two proposals. A conversation that passed holds a right answer.
    let all = search("the database is busy", 100);
    assert_eq!(all.len(), 4, "{all:?}");
    let fix = |case: &str| &all.iter().find(|hit| hit["case"] == case).unwrap()["fix"];
    assert_eq!(fix("asks::sql")["diff"], "@@ -1 +1 @@\n+Explain database locks.\n");
    assert_eq!(
        (&fix("asks::git")["commit"], &fix("asks::git")["diff"]),
        (&json!("commit-2"), &json!(null))
    );
    // Hidden memories are nearest to these, and take no visible one's place.
    for query in ["canary food", "Say CANARYsql.", "CANARYsql in an assertion", "painting"] {
        let hits = search(query, 2);
        assert!(hits.len() == 2 && hits[0]["similarity"].as_f64() < Some(0.45), "{hits:?}");
    }
    try_all(&mut client);
    client.heard_no_canary();
}
