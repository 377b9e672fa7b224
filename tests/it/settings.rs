//! A setting that would do nothing, or would switch the gate off for good, is refused.

use forge_harness_tests::{LIVE, Repo};

fn repo() -> Repo {
    let repo = Repo::new(LIVE);
    repo.cases("a b c");
    repo
}

#[test]
fn a_near_miss_of_a_variable_is_refused_with_the_right_name() {
    let repo = repo();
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
    let repo = repo();
    names.fold(repo.test(""), |test, name| test.env(&name, "1")).run().holds();
}

#[test]
fn what_is_for_one_run_cannot_be_committed() {
    let repo = repo();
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
    let run = repo().test("").env("FORGE_SHARD", "7/1000").candidate("*=wrong").run();
    run.is_invalid().says("1000 shards");
}
