use std::fs;

use forge_harness_tests::checkout;
use rustix::process::Signal;

use super::{Fleet, branch, signal};

#[test]
fn a_worker_leaves_alone_the_jobs_of_a_repo_that_it_does_not_list() {
    let fleet = Fleet::new("1m");
    fleet.cli("jobs list").run().exits(0).says("no such job");
    let added = fleet.cli("jobs add b --iterations 1").run();
    added.exits(0).says("no worker that lists `b` is running");
    let (other, own) = (added.stdout.trim(), fleet.add("a --iterations 1"));
    fleet.finish("w1");
    assert!(fleet.expect(other, "queued", 0)["worker"].is_null());
    let listed = fleet.cli("jobs list --repo a").run();
    listed.says(&format!("{own}  done       a, suite improved, on w1")).omits(other);
    listed.says("visible 60.0% to 80.0%").says(&format!("branch: {}", branch(&own)));
    fleet.cli("history --loops").env("FORGE_REPO", "a").run().exits(0).says(&branch(&own));

    fleet.list("b", "");
    fleet.finish("w2");
    fleet.expect_branch("b", other, &["maths"]);
}

#[test]
fn a_busy_worker_takes_no_further_job_and_drops_one_that_is_cancelled() {
    let fleet = Fleet::new("1m");
    fleet.list("b", "");
    let first = fleet.add("a");
    let (busy, held) = fleet.run_to("w1", "trial *");
    fleet.cli("worker --check --name w1").run().exits(0);
    fleet.cli("worker --check --name w2").run().exits(2).says("w2 sends no heartbeat");
    let [same, other, unwanted] =
        ["a --iterations 0", "b --iterations 0", "a"].map(|it| fleet.add(it));
    fleet.cli("jobs cancel").arg(&unwanted).run().exits(0);
    let idle = fleet.worker("w2").spawn();
    let idle = idle.until(|| [&same, &other].iter().all(|id| fleet.job(id)["state"] == "done"));
    for id in [&same, &other] {
        assert_eq!(fleet.expect(id, "done", 1)["worker"], "w2");
    }
    fleet.cli("jobs cancel").arg(&same).run().exits(2).says("is done");

    fleet.cli("jobs cancel --json").arg(&first).run().exits(0).says(r#""state":"cancelled""#);
    held.dies();
    for worker in [busy.until_it_says("dropped"), idle] {
        signal(&worker, Signal::TERM);
        worker.wait().exits(0).omits(&unwanted);
    }
    assert!([first, unwanted].iter().all(|id| fleet.job(id)["state"] == "cancelled"));
    assert_eq!(fleet.steps("push"), 0);
}

#[test]
fn what_is_committed_wrong_fails_at_once_and_a_build_serves_the_next_job() {
    let fleet = Fleet::new("1m");
    let (around, source) = (&fleet.around, "agent/tests/improved.rs");
    fleet.list("b", "bases = ['broken']");
    // Sources of its own, which a fresh checkout would have compiled again.
    fs::remove_file(around.path(source)).unwrap();
    around.write(source, fs::read(checkout().join("tests/suites/improved.rs")).unwrap());
    around.edit("agent/Cargo.toml", "fleet-agent", "fleet-built");
    fleet.commit();
    fleet.git("-C agent push --quiet ../b.git main");
    around.edit(source, "use std::", "use no_such_crate::");
    fleet.commit();
    fleet.git("-C agent push --quiet ../b.git main:broken");

    fleet.add("b --iterations 0");
    fleet.finish("w1").says("Compiling fleet-built");
    let (again, missing) = (fleet.add("b --iterations 0"), fleet.add("b --test missing"));
    fleet.finish("w1").omits("Compiling fleet-built");
    assert!(fleet.expect(&again, "done", 1)["branch"].is_null());
    fleet.expect_failure(&missing, 1, "no such suite");

    let broken = fleet.add("b --base broken");
    fleet.finish("w1");
    fleet.expect_failure(&broken, 1, "does not build");
    fleet.cli("jobs list --state failed").run().says("no_such_crate").omits(&again);
}

#[test]
fn an_outage_of_a_model_costs_an_attempt_and_one_of_the_database_does_not() {
    let fleet = Fleet::new("2s");
    let id = fleet.add("a --iterations 0");
    let shell = "case $FORGE_PLAN in */0/record/0000/*) exit 1; esac";
    let worker = fleet.worker("w1").arg("--until-idle").env("SCRIPT_SHELL", shell);
    worker.env("FORGE_TRIAL_RETRIES", "0").run().exits(0).says("could not be measured");
    fleet.expect(&id, "done", 2);

    fleet.around.edit("worker.toml", "2s", "30s");
    let id = fleet.add("a --iterations 0");
    let (worker, _held) = fleet.run_to("w1", "trial *");
    fleet.database.execute("ALTER TABLE job_files RENAME TO away");
    fleet.let_go();
    let worker = worker.until_it_says("waits for the database");
    if fleet.database.is_postgres() {
        // As a restart of the server does.
        fleet.database.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity \
             WHERE datname = current_database() AND pid <> pg_backend_pid()",
        );
    }
    fleet.database.execute("ALTER TABLE away RENAME TO job_files");
    worker.until_it_says("done: ");
    assert_eq!(fleet.job(&id)["attempts"], 1);
}

#[test]
fn commits_that_somebody_put_on_a_jobs_branch_stay_and_the_job_can_be_retried() {
    let fleet = Fleet::new("1m");
    let id = fleet.add("a --iterations 1");
    fleet.around.write("agent/theirs", "");
    fleet.commit();
    fleet.git(&format!("-C agent push --quiet ../a.git main:{}", branch(&id)));
    fleet.finish("w1");
    fleet.expect_failure(&id, 1, "has commits that the job did not make");
    let tip = |repo, name: &str| fleet.git(&format!("-C {repo} rev-parse {name}"));
    assert_eq!(tip("a.git", &branch(&id)), tip("agent", "main"));

    // Once they are out of the way, another machine pushes what was paid for.
    let trials = fleet.steps("trial");
    fleet.git(&format!("-C a.git update-ref -d refs/heads/{}", branch(&id)));
    fleet.cli("jobs retry").arg(&id).run().exits(0);
    fleet.finish("w2");
    assert!(fleet.git(&format!("-C a.git show {}:AGENT.md", branch(&id))).contains("maths"));
    assert_eq!(fleet.steps("trial"), trials);
    fleet.cli("jobs retry").arg(&id).run().exits(2).says("is done");
}

#[test]
fn a_build_that_hangs_is_ended_and_its_job_is_tried_again() {
    let fleet = Fleet::new("2s");
    fleet.list("b", "step_time = '1s'");
    // It stands in for a build script that never ends, and needs nothing compiled.
    fleet.script("cargo", "#!/bin/sh\ntest $1 = --version || sleep 900");
    let id = fleet.add("b");
    let worker = fleet.worker("w1").env("CARGO", fleet.around.path("cargo")).spawn();
    worker.until_it_says(&format!("{id} will be tried again: the build or a batch of trials took"));
}
