use std::fs;

use forge_harness::plan::JOURNAL;
use forge_harness_tests::Running;
use rustix::process::{Signal, WaitOptions, waitpid};
use sqlx::{AnyConnection, Connection, Executor};

use super::{Fleet, branch, pid, signal};

const BOTH: &[&str] = &["maths", "music"];
/// Only one worker is awake at a time, so even on a busy machine no other's lease can run out.
const SHORT: &str = "2s";

#[test]
fn three_workers_finish_twelve_jobs_though_one_is_killed_and_none_commits_twice() {
    let fleet = Fleet::new("15s");
    fleet.list("b", "");
    let add = |repo| (repo, fleet.add(&format!("{repo} --iterations 1")));
    let jobs: Vec<_> = ["a", "b"].repeat(6).into_iter().map(add).collect();
    fleet.hold("trial */1/gate/*");
    let start = |name| (name, fleet.worker(name).arg("--until-idle").spawn());
    let [(name, first), second, third] = ["w1", "w2", "w3"].map(start);
    let (first, held) = fleet.held(first);
    let (victim, mut workers) = (held.worker.clone(), vec![(name, first), second, third]);
    let listed = fleet.cli("jobs list --state running").run().stdout;
    let line = listed.lines().find(|line| line.contains(&format!("on {victim}"))).expect(&listed);
    workers.retain(|(name, _)| *name != victim);
    held.dies();
    for (_, worker) in workers {
        worker.wait().exits(0);
    }

    for (repo, id) in &jobs {
        let job = fleet.job(id);
        assert_eq!(job["state"], "done", "{job:#}");
        fleet.expect_branch(repo, id, &["maths"]);
    }
    let taken_over = fleet.job(line.split(' ').next().unwrap());
    assert!(taken_over["attempts"] != 1 && taken_over["worker"] != *victim, "{taken_over:#}");
    for repo in ["a", "b"] {
        assert_eq!(fleet.git(&format!("-C {repo}.git for-each-ref")).lines().count(), 1 + 6);
        assert_eq!(fleet.git(&format!("-C {repo}.git rev-list --count main")), "1");
    }
}

#[test]
fn a_job_that_is_killed_before_and_between_its_commits_goes_on_where_it_was() {
    let fleet = Fleet::new(SHORT);
    let id = fleet.add("a");
    fleet.kill_at("w1", "trial */1/gate/*");
    fleet.kill_at("w2", "propose maths music");
    let job = fleet.expect(&id, "running", 2);
    let first = fleet.git(&format!("-C a.git rev-parse {}", branch(&id)));
    assert!(job["loop"]["commits"] == 1 && job["commit"] == first, "{job:#}");

    fleet.finish("w3");
    fleet.expect(&id, "done", 3);
    fleet.expect_branch("a", &id, BOTH);
    assert_eq!(fleet.git(&format!("-C a.git rev-parse {}~", branch(&id))), first);
    let steps = fleet.around.read("steps");
    let by = |worker, parts: &[&str]| {
        let own = steps.lines().filter(|line| line.starts_with(worker));
        own.filter(|line| parts.iter().any(|part| line.contains(part))).count()
    };
    assert_eq!((by("w2", &["/0/", "/1/probe/"]), by("w3", &["/0/", "/1/"])), (0, 0), "{steps}");
    assert_eq!(steps.lines().filter(|line| line.ends_with("propose maths")).count(), 1);
}

#[test]
fn a_job_that_is_killed_on_either_side_of_its_push_pays_for_nothing_again() {
    let fleet = Fleet::new(SHORT);
    let id = fleet.add("a --iterations 1");
    fleet.kill_at("w1", "pushing *");
    let paid = fleet.steps("trial") + fleet.steps("propose");
    fleet.kill_at("w2", "pushed *");
    assert!(fleet.expect(&id, "running", 2)["branch"].is_null());
    fleet.finish("w3");
    fleet.expect(&id, "done", 3);
    fleet.expect_branch("a", &id, &["maths"]);
    assert_eq!(fleet.steps("trial") + fleet.steps("propose"), paid);
}

#[test]
fn a_job_that_its_budget_ends_has_pushed_every_commit_that_it_made() {
    let fleet = Fleet::new(SHORT);
    let whole = fleet.add("a --iterations 1");
    fleet.finish("w1");
    let calls = fleet.job(&whole)["loop"]["spent"]["calls"].take();
    let id = fleet.add(&format!("a --max-calls {calls}"));
    fleet.finish("w1");
    let job = fleet.expect(&id, "done", 1);
    assert_eq!(job["reason"], format!("the run needs more than its budget of {calls} calls"));
    fleet.expect_branch("a", &id, &["maths"]);
}

/// Stops a worker, and none of its children.
fn freeze(fleet: &Fleet, worker: &Running) {
    sqlx::any::install_default_drivers();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut only = AnyConnection::connect(fleet.database.location().url()).await.unwrap();
        // On SQLite, one that is frozen in the middle of a heartbeat keeps everybody from writing.
        if !fleet.database.is_postgres() {
            only.execute("PRAGMA busy_timeout = 600000; BEGIN IMMEDIATE").await.unwrap();
        }
        signal(worker, Signal::STOP);
        waitpid(Some(pid(worker)), WaitOptions::UNTRACED).unwrap();
        only.close().await.unwrap();
    });
}

#[test]
fn frozen_workers_that_wake_after_their_job_was_given_away_change_nothing() {
    let fleet = Fleet::new(SHORT);
    let id = fleet.add("a --iterations 1");
    let (in_a_batch, _held) = fleet.run_to("w1", "trial */1/gate/*");
    freeze(&fleet, &in_a_batch);
    let (in_its_push, push) = fleet.run_to("w2", "pushing *");
    freeze(&fleet, &in_its_push);
    fleet.finish("w3");
    let job = fleet.expect(&id, "done", 3);
    fleet.let_go();
    push.goes_on();

    let woken = [in_a_batch, in_its_push].map(|worker| {
        signal(&worker, Signal::CONT);
        worker.until_it_says("dropped")
    });
    assert_eq!(fleet.job(&id), job);
    fleet.expect_branch("a", &id, &["maths"]);
    // The first one's loop could finish its batch, and got no further.
    let steps = fleet.around.read("steps");
    let last = steps.lines().rfind(|step| step.starts_with("w1")).unwrap();
    assert!(last.contains("/1/gate/0000/"), "{steps}");
    let [first, second] = woken;
    drop(second);
    first.until_it_says(&format!("{} done", fleet.add("a --iterations 0")));
}

#[test]
fn sigterm_hands_a_job_back_with_its_finished_trials_and_costs_no_attempt() {
    // If the job had to wait for this to run out, the test would hang.
    let fleet = Fleet::new("24h");
    let id = fleet.add("a --iterations 1");
    // The third trial of a batch.
    let third = r#"test "$(grep -c '/1/gate/' "$AROUND/steps")" = 2 && s=third; "#;
    let shell = format!(r#"{third} exec "$AROUND/step" "trial $s $FORGE_PLAN""#);
    fleet.hold("trial third *");
    let (worker, held) = fleet.held(fleet.worker("w1").env("SCRIPT_SHELL", shell).spawn());
    let steps = fleet.around.read("steps");
    let plan = steps.lines().last().unwrap().split_once("third ").unwrap().1;
    let journal = || fs::read_to_string(plan.replace("plan.json", JOURNAL)).unwrap();
    let worker = worker.until(|| journal().matches('\n').count() == 1 + 2);
    signal(&worker, Signal::TERM);
    worker.wait().exits(0).says("handed back");
    held.dies();
    fleet.expect(&id, "queued", 0);

    fleet.finish("w2");
    let job = fleet.expect(&id, "done", 1);
    fleet.expect_branch("a", &id, &["maths"]);
    // All but the one that was cut short.
    assert_eq!(job["loop"]["spent"]["calls"], fleet.steps("trial") - 1);
}

#[test]
fn a_job_whose_workers_keep_dying_is_given_up_and_its_lost_trials_count() {
    let fleet = Fleet::new(SHORT);
    let id = fleet.add("a");
    for worker in ["w1", "w2", "w3"] {
        fleet.kill_at(worker, "trial *");
    }
    fleet.finish("w4");
    fleet.expect_failure(&id, 3, "fell silent");
    assert_eq!(fleet.steps("w4"), 0);

    // Each batch has a trial of all six cases, so the third would not fit.
    let id = fleet.add("a --max-calls 17");
    for worker in ["w1", "w2"] {
        fleet.kill_at(worker, "trial *");
    }
    fleet.finish("w4");
    let job = fleet.expect(&id, "done", 3);
    assert_eq!(job["reason"], "the run needs more than its budget of 17 calls");
    assert_eq!(fleet.steps("w4"), 0);
}
