//! The four verdicts and their exit codes.

use forge_harness_tests::{LIVE, Repo, STORED};

#[test]
fn one_fixed_case_in_four_promotes() {
    let run = Repo::new(LIVE).cases("a b c d").cargo("test").baseline("b=wrong").run();
    run.promotes().says("test verdict ... ok").reports("/format", 1);
    run.reports("/fixed", ["quiz::asks::b"]);
    run.reports("/baseline/score", 0.75).reports("/candidate/score", 1.0);
}

#[test]
fn a_case_that_both_agents_fail_is_listed_and_holds() {
    let repo = Repo::new(LIVE);
    let run = repo.cases("a b c").cargo("test").baseline("b=wrong").candidate("b=wrong").run();
    run.holds().says("test quiz::asks::b ... ok").says("known failures: quiz::asks::b");
}

#[test]
fn a_regression_rejects_even_where_the_score_rose() {
    let repo = Repo::new(LIVE);
    let run = repo.cases("a b c").cargo("test").baseline("a=no b=no").candidate("c=wrong").run();
    run.rejects().reports("/regressions", ["quiz::asks::c"]).says("REJECT 1 regression");
    run.says("test quiz::asks::a ... ok").says("test quiz::asks::c ... FAILED");
    run.says("test verdict ... FAILED").says("baseline: right").says("candidate: wrong");
    let kept = repo.read(&format!("{}/report.json", run.folder()));
    assert_eq!(&kept.parse::<serde_json::Value>().unwrap(), run.report());
}

#[test]
fn a_run_with_nothing_to_compare_with_is_invalid_and_says_what_to_do() {
    let run = Repo::new(STORED).cases("a b").cargo("test").run();
    run.is_invalid().says("no baseline agent and no snapshot").says("cargo insta review");
}

#[test]
fn a_failure_shows_the_question_where_the_id_does_not_tell() {
    let repo = Repo::new(LIVE);
    repo.rows([serde_json::json!({"input": "lima", "expected": "right"})]);
    let run = repo.test("").candidate("lima=wrong").run();
    run.rejects().says("asked: lima").reports("/cases/0/evidence/candidate/question", "lima");
    assert!(repo.read(&format!("{}/report.md", run.folder())).contains("**Asked:** `lima`"));
}

#[test]
fn a_first_run_that_fails_for_another_reason_is_not_told_to_record() {
    let repo = Repo::new(STORED);
    repo.cases("a:critical b");
    let run = repo.test("").candidate("a=wrong").run();
    run.rejects().omits("no baseline").omits("record:");
    let run = repo.test("").candidate("b=error").env("FORGE_TRIAL_RETRIES", "0").run();
    run.is_invalid().omits("no baseline").omits("record:");
    repo.test("asks::b").run().is_invalid().says("record: INSTA_UPDATE=always cargo test");
}

#[test]
fn the_snapshot_stands_in_for_a_baseline() {
    let repo = Repo::new(STORED);
    repo.cases("a b c d").record("d=wrong");
    repo.cargo("test").candidate("d=wrong").run().holds();
    assert_eq!(repo.take_calls().len(), 4, "an unchanged, steady agent takes one call a case");
    repo.cargo("test").run().promotes();
    repo.cargo("test").candidate("a=wrong").run().rejects();
}

#[test]
fn a_regression_of_one_check_rejects_though_the_total_is_the_same() {
    let repo = Repo::new(LIVE);
    repo.cases("a:check=each:expected=left+right");
    let run = repo.test("").baseline("a=left").candidate("a=right").run();
    run.rejects().reports("/baseline/score", 0.5).reports("/candidate/score", 0.5);
}

#[test]
fn one_failed_trial_of_a_critical_case_rejects_whatever_the_baseline_did() {
    let repo = Repo::new(LIVE);
    repo.cases("a b:critical");
    let run = repo.test("").baseline("*=wrong").candidate("b=right,right,wrong").run();
    run.rejects().reports("/critical_failures", ["quiz::asks::b"]).says("must_pass");
    repo.test("").run().holds().reports_case("b", "/candidate/passed", 3);
}

#[test]
fn a_critical_check_rejects_too() {
    let repo = Repo::new(LIVE);
    repo.cases("a:check=critical:expected=other");
    repo.test("").run().rejects().reports("/critical_failures", ["quiz::asks::a"]);
}

#[test]
fn a_must_pass_case_may_flake_but_not_mostly_fail() {
    let repo = Repo::new(LIVE);
    repo.cases("a b:must_pass");
    repo.test("").candidate(&format!("b=wrong{}", ",right".repeat(99))).run().holds();
    repo.test("").baseline("b=wrong").candidate("b=wrong").run().rejects().says("must_pass case");
}

#[test]
fn policies_come_from_the_file_and_from_variables() {
    let repo = Repo::new(LIVE);
    repo.cases("a b").write("forge.toml", "min_score = 0.9\n");
    let half = || repo.test("").baseline("a=wrong").candidate("a=wrong");
    half().run().rejects();
    half().env("FORGE_MIN_SCORE", "0.4").run().holds();
    repo.test("").env("FORGE_REQUIRE_PROMOTION", "true").run().rejects().says("require_promotion");
}
