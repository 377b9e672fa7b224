//! The commit that a run's report records.

use forge_harness_tests::{LIVE, Repo};
use serde_json::{Value, json};

use crate::{commit, git};

#[test]
fn a_run_records_its_commit_its_branch_and_uncommitted_changes() {
    let repo = Repo::new(LIVE);
    let checkout = || {
        let mut checkout = repo.test("").run().holds().report()["checkout"].clone();
        checkout.as_object_mut().map(|fields| fields.remove("surroundings"));
        checkout
    };
    repo.cases("a");
    assert_eq!(checkout(), Value::Null);
    git(&repo, "init --quiet --initial-branch main");
    assert_eq!(checkout(), Value::Null);

    let id = commit(repo.write(".gitignore", "calls.log"), "First");
    repo.write("untracked", "");
    assert_eq!(checkout(), json!({"commit": id, "branch": "main", "dirty": false}));
    git(repo.cases("a b"), "checkout --quiet --detach");
    let edited = checkout();
    let changes = edited["changes"].as_str().unwrap();
    assert_eq!(edited, json!({"commit": id, "branch": null, "dirty": true, "changes": changes}));
    assert_eq!(repo.test("").env("PATH", "").run().holds().report()["checkout"], Value::Null);
}

#[test]
fn a_pull_request_is_known_by_its_own_commit_and_branch() {
    let repo = Repo::new(LIVE);
    let merge = commit(repo.cases("a"), "Merge");
    git(&repo, "checkout --quiet --detach");
    let checkout = |owner: &str, sha: &str, name: &str| {
        let tip = |sha, owner| json!({"sha": sha, "ref": "main", "label": format!("{owner}:main")});
        let pull = json!({"number": 7, "head": tip("abc", owner), "base": tip("def", "acme")});
        repo.write("event.json", json!({"pull_request": pull}).to_string());
        let test =
            repo.test("").env("CI", "true").env("GITHUB_EVENT_PATH", repo.path("event.json"));
        let test = test.env("GITHUB_SHA", sha).env("GITHUB_REF", format!("refs/{name}"));
        let run = test.env("GITHUB_REF_NAME", name.split_once('/').unwrap().1).run();
        let fields = ["commit", "branch", "pull_request", "merge"];
        json!(fields.map(|field| &run.report()["checkout"][field]))
    };
    assert_eq!(checkout("acme", &merge, "pull/7/merge"), json!(["abc", "main", 7, merge]));
    assert_eq!(checkout("fork", &merge, "pull/7/merge"), json!(["abc", "fork:main", 7, merge]));
    assert_eq!(checkout("acme", &merge, "tags/v1"), json!([merge, "v1", null, null]));
    assert_eq!(checkout("acme", "other", "pull/7/merge"), json!([merge, null, null, null]));
}
