//! Whose fault an error or a missed deadline is, and what it costs.

use forge_harness_tests::{LIVE, Repo, STORED};

use crate::{
    leaking::{UNRULY, row},
    paying::numbered,
};

/// A fifth of the calls meet an error, and a retry gets past each.
const ERRING: &str = "c1*=error,right,right,right,right c2*=right,error,right,right,right \
                      *=right,right,error,right,right";

#[test]
fn an_agent_with_more_errors_of_its_own_than_its_baseline_is_rejected() {
    let repo = Repo::new(LIVE);
    numbered(&repo, 30);
    let run = repo.test("").candidate(ERRING).run();
    run.rejects().says("errors of its own").says("the service is down");
    repo.test("").baseline(ERRING).candidate(ERRING).run().holds();
}

#[test]
fn an_agent_with_more_errors_of_its_own_than_its_snapshot_is_rejected() {
    let repo = Repo::new(STORED);
    numbered(&repo, 30);
    repo.record("").test("").candidate(ERRING).run().rejects().says("errors of its own");

    let repo = Repo::new(STORED);
    numbered(&repo, 30);
    repo.record(ERRING).test("").candidate(ERRING).run().holds();
}

#[test]
fn a_critical_case_that_is_cut_short_is_no_critical_failure_and_is_tried_again() {
    for case in ["a:critical", "a:check=critical"] {
        let repo = Repo::new(LIVE);
        repo.cases(&format!("{case} b c")).write("forge.toml", "timeout = '1s'");
        let run = repo.test("").candidate("a=right,hang,right,right,right").run();
        run.holds().reports("/critical_failures", [""; 0]).reports_case(
            "a",
            "/candidate/passed",
            3,
        );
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
        let repo = Repo::new(LIVE);
        numbered(&repo, 40);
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
