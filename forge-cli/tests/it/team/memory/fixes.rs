use forge_harness_team::upload::{RunUpload, Upload};
use forge_harness_tests::Repo;
use serde_json::{Value, json};

use super::{
    SECRETIVE, TestDatabase, TestHistory,
    sample::{self, of_loop, of_run},
};
use crate::git;

/// The case `a`, which the sample loop aims at. That starts in minute 720.
fn run(minute: i64, commit: &str, passed: bool) -> RunUpload {
    sample::with_trials(minute, commit, &[("a", "Why is the database locked?", "No idea.", passed)])
}

async fn fix_after(history: &TestHistory, upload: Upload) -> Value {
    history.database.add([upload]).await;
    history.search("locks", "--kind failure")[0]["fix"].take()
}

#[tokio::test]
#[ignore = "needs the model of .ci/mcp"]
async fn only_newer_code_on_the_same_branch_is_a_fix_and_it_outlives_a_relapse() {
    let history = TestHistory::new();
    let made_at = |time, run| RunUpload { committed: Some(time), ..run };
    let elsewhere = sample::on("topic", run(1, "other", true));
    history.database.add([of_run(made_at(5, run(0, "bad", false)))]).await;
    for no_fix in [elsewhere, made_at(4, run(2, "older", true)), made_at(5, run(3, "bad", true))] {
        assert_eq!(fix_after(&history, of_run(no_fix)).await, json!(null));
    }
    history.database.add([of_run(run(6, "later", true))]).await;
    let fix = fix_after(&history, of_run(run(5, "good", true))).await;
    assert_eq!([&fix["passed"]["failed_at"], &fix["passed"]["commit"]], ["bad", "good"]);
    assert_eq!(fix["came_back"], false);
    let behind = sample::on("topic", run(8, "behind", false));
    assert_eq!(fix_after(&history, of_run(behind)).await["came_back"], false);
    let fix = fix_after(&history, of_run(run(7, "relapse", false))).await;
    assert_eq!((&fix["passed"]["commit"], &fix["came_back"]), (&json!("good"), &json!(true)));
}

#[tokio::test]
#[ignore = "needs the model of .ci/mcp"]
async fn an_iteration_is_a_fix_once_a_run_confirms_it_and_none_once_it_is_reverted() {
    let history = TestHistory::new();
    history.database.add([of_run(run(0, "bad", false))]).await;
    let improve = |fates| of_loop(sample::improve_loop(fates));
    let fix = fix_after(&history, improve("discarded committed committed")).await;
    assert_eq!((&fix["iteration"]["number"], &fix["passed"]), (&json!(3), &json!(null)));
    history.memory("locks --kind failure").run().says("aimed:").omits("fixed:");

    let uploads =
        [improve("discarded committed reverted refused"), of_run(run(800, "commit-2", true))];
    history.database.add(uploads).await;
    let shown = history.memory("locks --kind failure").run();
    shown.says("fixed:  by iteration 2").says("passed: at").says("+Rule 2.");
    let proposals = history.search("Rule 3.", "--kind proposal");
    assert_eq!((proposals.len(), &proposals[0]["count"]), (4, &json!(1)));
    assert_eq!(proposals[0]["iteration"]["fate"]["kind"], "reverted");
}

#[tokio::test]
#[ignore = "needs the model of .ci/mcp"]
async fn an_iteration_is_the_fix_only_if_the_code_that_passed_has_its_edit() {
    for (spec, says, omits) in
        [("Rule 1.", "fixed:  by iteration 1", "aimed:"), ("By hand.", "fixed:  at", "+Rule 1.")]
    {
        let history = TestHistory::new();
        git(&history.repo, "init --quiet");
        let [bad, good] = ["Old.", spec].map(|text| {
            history.repo.write("AGENT.md", format!("{text}\n"));
            git(&history.repo, "add AGENT.md");
            git(&history.repo, "commit --quiet -m Edit");
            git(&history.repo, "rev-parse HEAD")
        });
        let improve = of_loop(sample::improve_loop("committed"));
        let uploads = [of_run(run(0, &bad, false)), improve, of_run(run(800, &good, true))];
        history.database.add(uploads).await;
        let shown = history.memory("locks --kind failure").run();
        shown.says(says).says(&format!("+{spec}")).omits(omits);
    }
}

#[test]
#[ignore = "needs the model of .ci/mcp"]
fn a_real_failure_is_found_with_the_commit_that_fixed_it_and_its_diff() {
    let history = TestHistory { repo: Repo::new(SECRETIVE), database: TestDatabase::new() };
    let repo = &history.repo;
    let record = || _ = repo.test("").env("INSTA_UPDATE", "always").run().exits(0);
    let commit = |subject: &str| {
        git(repo, "add --all");
        git(repo, &format!("commit --quiet -m {subject}"));
        repo.test("").run().exits(0);
    };
    repo.rows([json!({"id": "sql", "input": "sqlite is locked", "expected": "busy_timeout"})]);
    repo.write("AGENT.md", "Be kind.\n").write("forge.toml", "allow_no_passes = true\n");
    git(repo, "init --quiet");
    record();
    commit("Start");
    history.memory("--kind failure").arg("a busy database").run().says("not yet");
    repo.write("AGENT.md", "Be kind.\nknow sqlite\n");
    record();
    history.memory("--kind failure").arg("a busy database").run().says("(uncommitted changes)");
    commit("Teach-it-SQLite");
    let shown = history.memory("--kind failure").arg("a busy database").run();
    shown.says("failure of asks::sql").says("Teach-it-SQLite").says("+know sqlite").omits(".snap");
    // People find a failure by its reasons too.
    let hits = history.search("busy_timeout in an assertion", "");
    assert!(hits[0]["similarity"].as_f64() > Some(0.6), "{hits:?}");
}
