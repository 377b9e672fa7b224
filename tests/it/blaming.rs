//! Whose fault an error or a missed deadline is, and what it costs.

use forge_harness::agent::mock::{Mock, Received};
use forge_harness_tests::{LIVE, Repo, Run, STORED};
use serde_json::json;

use crate::{
    leaking::{UNRULY, row},
    paying::{named, numbered, on},
};

/// A fifth of the calls meet an error, and a retry gets past each.
const ERRING: &str = "c1*=error,right,right,right,right c2*=right,error,right,right,right \
                      *=right,right,error,right,right";

#[test]
fn an_agent_with_more_errors_of_its_own_than_its_baseline_is_rejected() {
    let repo = numbered(LIVE, 30);
    let run = repo.test("").candidate(ERRING).run();
    run.rejects().says("errors of its own").says("the service is down");
    repo.test("").baseline(ERRING).candidate(ERRING).run().holds();
}

#[test]
fn an_agent_with_more_errors_of_its_own_than_its_snapshot_is_rejected() {
    let repo = numbered(STORED, 30);
    repo.record("").test("").candidate(ERRING).run().rejects().says("errors of its own");

    let repo = numbered(STORED, 30);
    repo.record(ERRING).test("").candidate(ERRING).run().holds();
}

#[test]
fn a_critical_case_that_is_cut_short_is_no_critical_failure_and_is_tried_again() {
    for case in ["a:critical", "a:check=critical"] {
        let repo = Repo::new(LIVE);
        repo.cases(&format!("{case} b c")).write("forge.toml", "timeout = '1s'\neffort = 'quick'");
        let run = repo.test("").candidate("a=right,hang,right,right,right").run();
        run.holds().reports("/critical_failures", [""; 0]);
        run.reports_case("a", "/candidate/passed", 3);
    }
}

#[test]
fn a_critical_check_that_never_gets_to_run_is_no_pass() {
    let repo = Repo::new(LIVE);
    let run = repo.cases("a:critical b c").test("").baseline("a=panic").candidate("a=panic").run();
    run.is_invalid().says("1 critical case").reports("/critical_failures", [""; 0]);
}

#[test]
fn a_task_that_overruns_the_deadline_by_itself_is_an_error() {
    let repo = Repo::new(UNRULY);
    repo.rows([row("a", "slow_grader", "")]).write("forge.toml", "timeout = '1s'");
    repo.test("").run().is_invalid().says("the task's own code missed the deadline");
}

#[test]
fn an_agent_that_hangs_on_case_after_case_stops_the_run() {
    for act in ["hang", "block"] {
        let repo = numbered(LIVE, 40);
        repo.write("forge.toml", "timeout = '300ms'\nconcurrency = 4");
        let run = repo.test("").candidate(&format!("*={act}")).run();
        run.is_invalid().says("deadline");
        let asked = repo.take_calls().iter().filter(|it| it.starts_with("candidate")).count();
        let most = if act == "block" { 12 } else { 39 };
        assert!(asked <= most, "an agent that would {act} was asked {asked} times");
    }
}

#[test]
fn an_agent_may_spawn_local_tasks_and_block_in_place() {
    let repo = Repo::new(UNRULY);
    repo.rows([row("a", "spawn_local", ""), row("b", "block_in_place", "")]);
    repo.test("--include-ignored").run().holds().reports("/candidate/score", 1.0);
}

/// The candidate's first attempt at every case ends in this error.
fn erring_once(error: &str) -> Run {
    let repo = numbered(LIVE, 16);
    repo.write("error.txt", error).test("").candidate("*=error:error.txt,right").run()
}

#[test]
fn an_outage_is_known_by_its_status_or_its_usual_name() {
    for error in ["Error code: 529 - {}", "httpx.ReadTimeout", "read ECONNRESET"] {
        erring_once(error).holds();
    }
}

#[test]
fn an_error_that_only_sounds_like_an_outage_counts() {
    for error in ["missing field `rate_limit`", "no corporate limit in line 503"] {
        erring_once(error).rejects().says("errors of its own");
    }
}

#[test]
fn an_error_that_quotes_the_models_words_is_no_outage() {
    let mock = Mock::with(|request: &Received| match request.number() % 2 {
        0 => "Your session timed out.",
        _ => "{}",
    });
    let repo = Repo::new(UNRULY);
    repo.rows((0..16).map(|id| json!({"id": id, "act": "parse"})));
    let run = on(&repo, &mock).env("FORGE_CONCURRENCY", "1").run();
    run.rejects().says("errors of its own");
}

#[test]
fn a_block_of_cases_that_always_take_too_long_is_no_hung_agent() {
    let repo = Repo::with_cases(LIVE, &(named("quick", 80) + &named("slow", 34)));
    repo.write("forge.toml", "timeout = '1s'\nconcurrency = 40\nreruns = 'off'");
    repo.test("").baseline("slow*=hang").candidate("slow*=hang").run().holds();
}
