//! Under real cargo-insta and cargo-nextest, with no configuration.

use forge_harness_tests::{LIVE, Repo, STORED, Suite, has_tool};

/// `None` if the test is skipped for lack of one of these tools.
fn repo_for(tools: &[&str], suite: Suite) -> Option<Repo> {
    tools.iter().all(|tool| has_tool(tool)).then(|| Repo::new(suite))
}

#[test]
fn test_records_the_first_snapshot_and_accept_makes_it_the_baseline() {
    let Some(repo) = repo_for(&["cargo-insta"], STORED) else { return };
    let run = repo.cases("a b").cargo("insta test").run();
    run.reports("/verdict", "hold").says("1 snapshot to review").omits("test failed");
    assert!(repo.has(&repo.pending()) && !repo.has(&repo.snapshot()));
    repo.cargo("insta accept").run().exits(0);
    repo.test("").run().holds();
    repo.test("").candidate("a=wrong").run().rejects();
    repo.cargo("insta test").run().holds().says("no snapshots to review");
}

#[test]
fn a_plain_runs_promotion_is_accepted_or_rejected_in_review() {
    let Some(repo) = repo_for(&["cargo-insta"], STORED) else { return };
    repo.cases("a b c d").record("d=wrong").test("").run().promotes();
    repo.cargo("insta reject").run().exits(0);
    repo.test("").run().promotes();
    repo.cargo("insta accept").run().exits(0);
    repo.test("").candidate("d=wrong").run().rejects();
}

#[test]
fn accept_takes_a_passing_run_and_no_other() {
    let Some(repo) = repo_for(&["cargo-insta"], STORED) else { return };
    repo.cases("a b c d").cargo("insta test --accept").candidate("d=wrong").run().holds();
    let before = repo.read(&repo.snapshot());
    // It leaves a pending promotion, which the reject must not carry in either.
    repo.test("").run().promotes();
    let run = repo.cargo("insta test --accept").candidate("a=wrong").run();
    run.exits(1).reports("/verdict", "reject");
    repo.cargo("insta test --accept -- --skip asks::a").run().holds();
    repo.cargo("insta test --accept").candidate("a=error").run().exits(1);
    assert_eq!(repo.read(&repo.snapshot()), before);
}

#[test]
fn deleting_unreferenced_snapshots_spares_the_baseline() {
    let Some(repo) = repo_for(&["cargo-insta"], STORED) else { return };
    let stale = "tests/snapshots/stale.snap";
    repo.cases("a b").record("").write(stale, repo.read(&repo.snapshot()));
    for filter in ["", "-- asks::a", "-- nothing"] {
        repo.cargo("insta test --unreferenced=delete").args(filter).run().exits(0);
        assert!(repo.has(&repo.snapshot()) && !repo.has(stale), "{filter}");
    }
    repo.cargo("insta test --unreferenced=delete").candidate("a=wrong").run().exits(1);
    assert!(repo.has(&repo.snapshot()));
}

#[test]
fn in_ci_a_missing_snapshot_fails_and_the_tree_stays_clean() {
    let Some(repo) = repo_for(&["cargo-insta"], STORED) else { return };
    let run = repo.cases("a").cargo("insta test").env("CI", "true").run();
    run.exits(1).reports("/verdict", "invalid");
    assert!(!repo.has("tests/snapshots"));
}

#[test]
fn it_records_through_nextest() {
    let Some(repo) = repo_for(&["cargo-insta", "cargo-nextest"], STORED) else { return };
    let words = "insta test --accept --unreferenced=delete --test-runner nextest --test stored";
    repo.cases("a b").cargo(words).run().exits(0);
    repo.test("").run().holds();
}

#[test]
fn the_suite_is_one_test_that_runs_each_case_once() {
    let Some(repo) = repo_for(&["cargo-nextest"], LIVE) else { return };
    repo.cases("a b c").record("").cargo("nextest run").run().exits(0).says("1 test run: 1 passed");
    assert_eq!(repo.take_calls().len(), 6);
    let run = repo.cargo("nextest run").candidate("b=wrong").run();
    run.exits(100).says("REJECT 1 regression").says("candidate: wrong");
    repo.cases("").cargo("nextest run").run().exits(100).says("INVALID");
}

#[test]
fn retries_repeat_a_reject_and_a_later_run_judges_again() {
    let Some(repo) = repo_for(&["cargo-nextest"], LIVE) else { return };
    repo.cases("a b").cargo("nextest run").candidate("b=wrong").run().exits(100);
    let calls = repo.take_calls().len();
    let run = repo.cargo("nextest run --retries 2").candidate("b=wrong").run();
    run.exits(100).says("TRY 3 FAIL").says("verdict of an earlier attempt");
    assert_eq!(repo.take_calls().len(), calls);
    repo.cargo("nextest run --retries 2").run().exits(0);
}

#[test]
fn an_ignored_task_runs_on_request() {
    let Some(repo) = repo_for(&["cargo-nextest"], LIVE) else { return };
    let run = repo.cases("a").cargo("nextest run --run-ignored only").candidate("costly=no").run();
    run.exits(100).reports("/regressions", ["quiz::costly"]);
    assert_eq!(run.ids(), ["quiz::costly"]);
}
