//! An agent that misbehaves costs its own trial, or else the run's verdict. It never passes.

use forge_harness_tests::{LIVE, Repo};

#[test]
fn a_panic_costs_one_trial() {
    let run = Repo::with_cases(LIVE, "a b c").test("--test-threads 1").candidate("a=panic").run();
    run.rejects().reports("/regressions", ["quiz::asks::a"]).says("scripted/agent.rs:");
    run.says("test quiz::asks::b ... ok").says("test quiz::asks::c ... ok");
}

#[test]
fn an_agent_that_hangs_or_blocks_its_thread_fails_at_the_deadline() {
    let repo = Repo::with_cases(LIVE, "block1 block2 hang a b c d");
    // The stuck trials take every thread, so the others run only if those are replaced.
    repo.write("forge.toml", "timeout = '2s'\nreruns = 'off'\nconcurrency = 3\n");
    let run = repo.test("").candidate("block*=block hang=hang").run();
    let stuck = ["quiz::asks::block1", "quiz::asks::block2", "quiz::asks::hang"];
    run.rejects().reports("/regressions", stuck).says("deadline");
    run.reports_case("d", "/candidate/passed", 1);
}

#[test]
fn a_slow_trial_holds_up_no_other() {
    let repo = Repo::with_cases(LIVE, "first a b c d e f g h last");
    repo.write("forge.toml", "timeout = '60s'\nreruns = 'off'\nconcurrency = 2\n");
    let run = repo.test("").candidate("first=after:last").run();
    run.holds().reports("/candidate/score", 1.0);
}

#[test]
fn an_agent_that_exits_the_process_with_0_is_no_pass() {
    let run = Repo::with_cases(LIVE, "a b").cargo("test").candidate("b=exit").run();
    run.is_invalid().says("ended the process");
}

#[cfg(unix)]
#[test]
fn ctrl_c_is_no_pass_and_leaves_a_report_but_no_snapshot() {
    let repo = Repo::new(LIVE);
    repo.cases("a b").write("calls.log", "");
    let running = repo.test("").candidate("b=block").env("INSTA_UPDATE", "always").spawn();
    let run = running.until(|| repo.read("calls.log").contains("candidate b")).interrupt().wait();
    run.is_invalid().says("interrupted");
    assert!(!repo.has("tests/snapshots"));
}

#[test]
fn runs_at_the_same_time_keep_apart_and_old_ones_are_pruned() {
    let repo = Repo::new(LIVE);
    repo.cases("a b").write("forge.toml", "keep_runs = 1\n").write("calls.log", "");
    let slow = repo.test("--exact quiz::asks::a").candidate("a=after:b").spawn();
    let slow = slow.until(|| repo.read("calls.log").contains("candidate a"));
    repo.test("::b").candidate("b=wrong").run().rejects();
    slow.wait().holds();
    repo.test("").run().holds();
    let runs = repo.path(".forge/runs").read_dir().unwrap();
    assert_eq!(runs.filter(|run| run.as_ref().unwrap().path().is_dir()).count(), 1);
    assert!(repo.read(".forge/.gitignore").contains('*'));
}
