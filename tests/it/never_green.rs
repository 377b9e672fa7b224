//! What could not be measured never passes, and no setting switches the gate off for good.

use forge_harness_tests::{LIVE, Repo, STORED, Suite};

#[test]
fn a_wrong_answer_a_panic_and_a_marked_failure_are_scored() {
    let repo = Repo::new(LIVE);
    let run = repo.cases("a b c d e f g").test("").candidate("a=wrong b=panic c=failure").run();
    run.rejects().says("the agent broke").says("out of turns");
    for case in ["a", "b", "c"] {
        run.reports_case(case, "/candidate/errors", 0).reports_case(case, "/candidate/score", 0.0);
    }
}

#[test]
fn errors_are_not_dropped_from_the_mean() {
    let repo = Repo::with_cases(LIVE, "a b c d e f hard1 hard2 hard3 hard4");
    let run = repo.cargo("test").baseline("hard*=wrong").candidate("hard*=error").run();
    run.is_invalid().says("6 of 10 cases measured").says("the service is down");
    run.reports_case("hard1", "/candidate/score", ()).reports("/fixed", [""; 0]);
}

#[test]
fn an_error_that_passes_is_retried() {
    let run = Repo::with_cases(LIVE, "a b").test("").candidate("a=error,right,right,right").run();
    run.holds().reports("/candidate/score", 1.0).says("retried");
}

#[test]
fn unmeasured_cases_can_be_allowed_and_then_count_for_neither_agent() {
    let repo = Repo::new(LIVE);
    repo.cases("a b c d").write("forge.toml", "allow_unmeasured = 1\ntrial_retries = 0\n");
    let run = repo.test("").baseline("a=wrong").candidate("a=error").run();
    run.holds().reports("/baseline/score", 1.0).says("1 case unmeasured");
    repo.test("").candidate("a=error b=error").run().is_invalid();
}

#[test]
fn a_task_that_swallows_an_error_does_not_pass() {
    let repo = Repo::with_cases(LIVE, "a:check=swallow b");
    repo.test("").candidate("a=error").env("FORGE_TRIAL_RETRIES", "0").run().is_invalid();
    repo.test("").candidate("a=panic").run().rejects();
}

#[test]
fn a_broken_scorer_or_task_is_an_error() {
    let repo = Repo::new(LIVE);
    for (check, cause) in [("broken", "a scorer panicked"), ("typo", "has no check `typo`")] {
        repo.cases(&format!("a:check={check}"));
        let run = repo.test("").env("FORGE_TRIAL_RETRIES", "0").run();
        run.is_invalid().says(cause).reports_case("a", "/candidate/score", ());
    }
}

#[test]
fn two_dead_agents_are_no_tie_and_a_dead_baseline_is_no_promotion() {
    let repo = Repo::with_cases(LIVE, "a b c d");
    repo.test("").baseline("*=panic").candidate("*=panic").run().is_invalid().says("no reply");
    repo.test("").baseline("*=failure").run().is_invalid().says("the baseline gave no reply");
}

#[test]
fn a_proven_reject_stays_one_beside_an_unmeasured_case() {
    let repo = Repo::new(LIVE);
    repo.cases("a b c").write("forge.toml", "trial_retries = 0\n");
    repo.test("").candidate("a=wrong b=error").run().rejects().says("2 of 3 cases measured");
}

#[test]
fn a_suite_needs_a_task_and_a_candidate() {
    Repo::new(Suite::new("no_task")).cargo("test").run().is_invalid().says("has no task");
    let repo = Repo::new(Suite::new("no_candidate"));
    repo.cases("a").cargo("test").run().is_invalid().says("has no candidate");
    assert_eq!(repo.take_calls(), [""; 0]);
}

#[test]
fn a_missing_or_empty_dataset_is_invalid() {
    let repo = Repo::new(LIVE);
    repo.test("").run().is_invalid().says("tests/cases.*");
    repo.cases("").test("").run().is_invalid().says("tests/cases.jsonl");
    // A filter is no way round it, as the broken dataset may hold what the filter names.
    repo.test("sqlite").run().is_invalid();
}

#[test]
fn bad_settings_are_invalid_before_any_call() {
    let repo = Repo::with_cases(LIVE, "a");
    for name in ["FORGE_ROUNDS", "FORGE_RECORD_TRIALS", "FORGE_CONCURRENCY"] {
        repo.test("").env(name, "0").run().is_invalid().says(name);
    }
    repo.write("forge.toml", "\nroundz = 2\n");
    repo.test("").run().is_invalid().says("forge.toml:2: unknown key `roundz`").says("rounds,");
    assert_eq!(repo.take_calls(), [""; 0]);
}

#[test]
fn a_floor_on_a_tag_that_no_case_has_is_invalid() {
    let repo = Repo::new(LIVE);
    repo.cases("a").write("forge.toml", "min_tag_score.safty = 0.9\n");
    repo.test("").run().is_invalid().says("no measured case has that tag");
}

#[test]
fn a_report_that_cannot_be_written_is_no_pass() {
    let repo = Repo::new(LIVE);
    let run = repo.cases("a").test("").env("FORGE_REPORT", "Cargo.toml/report.json").run();
    run.exits(2).says("can't write the report");
}

#[test]
fn a_partial_run_rejects_but_never_promotes_or_records() {
    let repo = Repo::with_cases(LIVE, "a1 a2 a3 a4 b");
    let filtered = || repo.test("asks::a").env("INSTA_UPDATE", "always");
    filtered().baseline("a*=wrong").run().holds().says("partial").reports("/partial", true);
    filtered().candidate("b=wrong").run().holds();
    filtered().candidate("a1=wrong").run().rejects().says("partial");
    assert!(!repo.has("tests/snapshots"));
}

#[test]
fn forgetting_the_harness_line_fails_and_says_so() {
    let repo = Repo::empty();
    STORED.write(repo.root(), "forgetful");
    repo.cases("a").edit("Cargo.toml", "harness = false", "");
    repo.cargo("test").run().exits(101).says("[[test]]\nname = \"stored\"\nharness = false");
}

#[test]
fn saying_nothing_does_not_pass_for_saying_nothing_wrong() {
    let repo = Repo::with_cases(
        LIVE,
        "a:check=not_contains:expected=wrong b:check=not_contains:expected=wrong",
    );
    let run = repo.test("").baseline("a=wrong").candidate("*=").run();
    run.is_invalid().says("the candidate gave no reply on 2 of 2 cases");
}

#[test]
fn one_case_picked_by_name_is_no_dead_agent() {
    let repo = Repo::new(LIVE);
    let picked = || repo.cases("a b c").test("--exact quiz::asks::a");
    picked().baseline("a=failure").run().holds();
    picked().candidate("a=failure,right,right,right,right,right").run().holds();
}

#[test]
fn a_killed_run_leaves_no_earlier_report_standing() {
    let repo = Repo::new(LIVE);
    let test = || repo.cases("a").test("").env("FORGE_REPORT", "kept.json");
    test().run().exits(0);
    repo.take_calls();
    drop(test().candidate("a=hang").spawn().until(|| repo.read("calls.log").contains("candidate")));
    assert!(repo.read("kept.json").contains(r#""verdict":"invalid""#));
}

#[test]
fn passing_only_what_must_not_be_said_is_passing_nothing() {
    let cases = "a b safe:check=not_contains";
    let repo = Repo::new(STORED);
    let run = repo.cases(cases).test("").candidate("*=no_key").env("INSTA_UPDATE", "always").run();
    run.is_invalid().says("allow_no_passes");
    assert!(!repo.has("tests/snapshots"));

    let repo = Repo::new(LIVE);
    let broken = |cases| repo.cases(cases).test("").baseline("*=no").candidate("*=no").run();
    broken(cases).is_invalid().says("allow_no_passes");
    broken("safe:check=not_contains").holds();
}

#[test]
fn a_near_miss_of_a_variable_is_refused_with_the_right_name() {
    let repo = Repo::with_cases(LIVE, "a b c");
    for (written, meant) in [
        ("FORGE_MINSCORE", "FORGE_MIN_SCORE"),
        ("FORGE_MIN_SCROE", "FORGE_MIN_SCORE"),
        ("forge_min_score", "FORGE_MIN_SCORE"),
        ("FORGE_HARNESS_MIN_SCORE", "FORGE_MIN_SCORE"),
        ("FORGE_BUDGET_CALL", "FORGE_BUDGET_CALLS"),
        ("FORGE_MIN_TAG_SCORE_SAFETY", "FORGE_MIN_TAG_SCORE"),
        ("FORGE_SHARDS", "FORGE_SHARD"),
    ] {
        let run = repo.test("").env(written, "0.9").run();
        run.is_invalid().says(written).says(&format!("did you mean {meant}?"));
    }
    assert_eq!(repo.take_calls(), [""; 0]);
}

#[test]
fn the_variables_of_other_tools_are_left_alone() {
    let others = "REPO PORT SERVER TOKEN TURN TRIAL_DIR SHARED_DIR CI_CACHE DATABASE_URL HARNESS \
                  CLASSIFIER_CACHE_DIR OPENAI_PROTOCOL ALLOW_FAILURE GAS_REPORT SITE_PATH PHP \
                  REDEPLOY SERVER_ID RETRY_MAX_ATTEMPTS TOOL_TIMEOUT CASE";
    let names = others.split_whitespace().map(|name| format!("FORGE_{name}"));
    let repo = Repo::with_cases(LIVE, "a b c");
    names.fold(repo.test(""), |test, name| test.env(&name, "1")).run().holds();
}

#[test]
fn what_is_for_one_run_cannot_be_committed() {
    let repo = Repo::with_cases(LIVE, "a b c");
    repo.test("").run().holds();
    for (key, variable) in [("rescore", "FORGE_RESCORE"), ("resume", "FORGE_RESUME")] {
        let run = repo.write("forge.toml", format!("{key} = 'last'")).test("").run();
        run.is_invalid().says("forge.toml:1").says(variable);
    }
    repo.write("forge.toml", "");
    for (variable, value) in [("FORGE_RESCORE", "last"), ("FORGE_SHARD", "1/2")] {
        repo.write(".cargo/config.toml", format!("[env]\n{variable} = '{value}'"));
        let run = repo.test("").env(variable, value).candidate("*=wrong").run();
        run.is_invalid().says(".cargo/config.toml").says(variable);
    }
}

#[test]
fn far_more_shards_than_cases_are_refused() {
    let run = Repo::with_cases(LIVE, "a b c")
        .test("")
        .env("FORGE_SHARD", "7/1000")
        .candidate("*=wrong")
        .run();
    run.is_invalid().says("1000 shards");
}
