//! The four verdicts and their exit codes, on little data and on much. The gate's error rates are
//! measured in `benchmarks/`.

use forge_harness_tests::{LIVE, Repo, STORED};

use crate::paying::named;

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
    let repo = Repo::with_cases(STORED, "a:critical b");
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
    let repo = Repo::with_cases(LIVE, "a:check=each:expected=left+right");
    let run = repo.test("").baseline("a=left").candidate("a=right").run();
    run.rejects().reports("/baseline/score", 0.5).reports("/candidate/score", 0.5);
}

#[test]
fn one_failed_trial_of_a_critical_case_rejects_whatever_the_baseline_did() {
    let repo = Repo::with_cases(LIVE, "a b:critical");
    let run = repo.test("").baseline("*=wrong").candidate("b=right,right,wrong").run();
    run.rejects().reports("/critical_failures", ["quiz::asks::b"]).says("must_pass");
    repo.test("").run().holds().reports_case("b", "/candidate/passed", 3);
}

#[test]
fn a_critical_check_rejects_too() {
    let repo = Repo::with_cases(LIVE, "a:check=critical:expected=other");
    repo.test("").run().rejects().reports("/critical_failures", ["quiz::asks::a"]);
}

#[test]
fn a_must_pass_case_may_flake_but_not_mostly_fail() {
    let repo = Repo::with_cases(LIVE, "a b:must_pass");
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

#[test]
fn the_same_random_agent_on_both_sides_holds() {
    let repo = Repo::with_cases(LIVE, "a b c");
    let changed = (0..40).filter(|seed| {
        let run = repo.test("").baseline("*=chance:0.7").candidate("*=chance:0.7");
        run.env("SCRIPT_SEED", seed.to_string()).run().report()["verdict"] != "hold"
    });
    // At 1% each way, more than 3 in 40 has a chance of under 1%.
    assert!(changed.count() <= 3);
}

#[test]
fn four_cases_that_are_always_lost_reject() {
    let run = Repo::new(LIVE).cases("a b c d").test("").candidate("*=wrong").run();
    run.rejects().says("4 regressions");
}

#[test]
fn a_larger_win_never_worsens_the_verdict() {
    let repo = Repo::new(LIVE);
    repo.cases(&named("q", 5).replace(' ', ":check=graded "));
    for script in ["*=0.6", "q0=1 *=0.6"] {
        repo.test("").baseline("*=0.5").candidate(script).run().promotes();
    }
}

#[test]
fn twelve_lost_and_two_gained_in_a_hundred_reject() {
    let repo = Repo::new(LIVE);
    let cases = [("lost", 12), ("gained", 2), ("hard", 18), ("easy", 68)];
    repo.cases(&cases.map(|(name, count)| named(name, count)).concat());
    let run = repo.test("").baseline("gained*=no hard*=no").candidate("lost*=no hard*=no").run();
    run.rejects().says("12 regressions");
}

#[test]
fn three_thousand_cases_that_differ_reject() {
    let repo = Repo::with_cases(LIVE, &(named("lost", 2000) + &named("gained", 1000)));
    let run = repo.test("-q").baseline("gained*=no").candidate("lost*=no").run();
    assert_eq!(run.rejects().ids().len(), 3000);
}

#[test]
fn one_steady_case_that_falls_a_little_among_many_rejects() {
    let repo = Repo::new(STORED);
    repo.cases(&named("q", 200).replace(' ', ":check=graded ")).record("*=1");
    let run = repo.test("").candidate("q77=0.9 *=1").run();
    run.rejects().reports("/regressions", ["quiz::asks::q77"]);
}
