//! Every form of agent and task.

use forge_harness_tests::{Repo, Suite, has_tool};
use serde_json::json;

const FORMS: Suite = Suite::new("forms");
const TYPED: Suite = Suite::new("typed");

fn forms() -> Repo {
    let repo = Repo::new(FORMS);
    let marked = r#"{"id": "b", "input": "b", "expected": "b", "tags": ["row"], "held_out": true}"#;
    repo.write("greeting.txt", "hello")
        .write("tests/data/first.jsonl", r#"{"id": "a", "input": "a", "expected": "a"}"#)
        .write("tests/data/second.jsonl", marked)
        .write("tests/data/export.csv", b"id,input,expected\r\nz,Z\xFCrich,-\r\n");
    repo
}

#[test]
fn every_form_of_task_passes() {
    let run = forms().cargo("test -- --skip failing").run();
    assert_eq!(run.holds().ids().len(), 19, "{run}");
    for id in run.ids() {
        run.reports_case(id, "/finding/kind", "passed");
    }
    for id in ["cases::function::2", "cases::glob::b", "odd::type", "odd::main"] {
        run.says(&format!("test {id} ... ok"));
    }
    // Of a weight of 20, one case of weight 2 scores a half.
    run.reports("/candidate/score", 0.95);
    run.says("tag inline 2 ").says("tag row 1 ").says("held out 3 ");
    run.reports_case("odd::main", "/candidate/trials", 3);
}

#[test]
fn every_form_of_task_matches_its_own_snapshot() {
    let repo = forms();
    repo.test("").env("INSTA_UPDATE", "always").run().holds();
    repo.test("").run().holds().omits("since the snapshot");
    assert!(!repo.has(&repo.pending()));
}

#[test]
fn one_failed_check_hides_no_other_and_only_a_failed_trial_keeps_its_folder() {
    let repo = forms();
    let run = repo.test("folder").run();
    run.holds().says("contains(\"first\")").says("second: does not hold").says("third");
    let kept = run.case("keeps_its_folder")["evidence"]["candidate"]["folder"].as_str().unwrap();
    assert_eq!(repo.read(&format!("{}/{kept}/saved.txt", run.folder())), "saved");

    let run = repo.test("has_a_folder").run();
    let trials = repo.path(&format!("{}/trials", run.holds().folder()));
    assert_eq!(trials.read_dir().into_iter().flatten().count(), 0);
}

#[test]
fn bad_json_is_the_agents_failure_whatever_the_task_wraps_it_in() {
    let run = forms().test("wants_json converses").run();
    run.holds().reports_case("wants_json", "/finding/kind", "known_failure");
}

#[test]
fn a_tasks_own_timeout_applies() {
    let run = forms().test("--ignored").env("FORGE_RERUNS", "off").run();
    run.says("missed the deadline of 1s").reports_case("is_late", "/candidate/passed", 0);
}

#[test]
fn a_set_up_or_a_builder_that_fails_is_invalid() {
    let repo = forms();
    repo.test("converses").candidate("no key").run().is_invalid().says("no key");
    std::fs::remove_file(repo.path("greeting.txt")).unwrap();
    repo.test("converses").run().is_invalid().says("`greeting`");
}

#[test]
fn agents_take_and_return_types() {
    let repo = Repo::new(TYPED);
    let row =
        |id, prices: &[u32], total| json!({"id": id, "order": {"prices": prices}, "total": total});
    repo.rows([row("none", &[], 0), row("one", &[5], 5), row("two", &[5, 6], 11)]);
    repo.test("").run().promotes().reports("/fixed", ["bills::none", "bills::two"]);
    repo.rows([json!({"order": "text", "total": 0})]);
    repo.test("").run().is_invalid().says("the agent takes a `typed::Order`");
}

#[test]
fn what_the_macros_expand_to_is_clean_under_clippy() {
    if !has_tool("cargo-clippy") {
        return;
    }
    for suite in [FORMS, TYPED] {
        Repo::new(suite).cargo("clippy --all-targets -- -D warnings").run().exits(0);
    }
}

#[test]
fn each_misuse_is_one_error_at_the_right_token() {
    trybuild::TestCases::new().compile_fail("misuse/*.rs");
}
