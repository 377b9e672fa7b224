//! `bisect`.

use std::fs;

use forge_harness_tests::{Command, Repo, STORED};
use serde_json::Value;

use crate::{cli, commit, git, share_base_builds};

/// A repository whose first commit has the suite as this package, with cases that pass.
fn started(package: &str) -> Repo {
    let repo = Repo::empty();
    STORED.write(repo.root(), package);
    repo.cases("a b").cargo("test --no-run").run().exits(0);
    commit(script(&repo, ""), "first");
    share_base_builds(&repo.path(".git/forge-harness/base"));
    repo
}

/// Gives the agent these rules, in a file that git tracks.
fn script<'a>(repo: &'a Repo, rules: &str) -> &'a Repo {
    repo.write(".cargo/config.toml", format!("[env]\nSCRIPT_CANDIDATE = '{rules}'\n"))
}

/// Commits a new file of this name.
fn add(repo: &Repo, name: &str) -> String {
    commit(repo.write(name, name), name)
}

fn bisect(repo: &Repo, words: &str) -> Command {
    cli(repo.root(), "bisect").args(words)
}

#[test]
fn a_fall_to_half_is_traced_with_no_good_commit_given_and_nothing_touched() {
    let repo = started("bisect-half");
    add(&repo, "second");
    let culprit = commit(script(&repo, "b=right,wrong"), "culprit");
    let head = add(&repo, "last");
    let index = fs::read(repo.path(".git/index")).unwrap();
    let run = bisect(&repo, "::b").run();
    run.exits(0).says(&format!("quiz::asks::b fell at {culprit:.7} (culprit)"));
    run.says("before").says("(second): passed");
    assert_eq!(fs::read(repo.path(".git/index")).unwrap(), index);
    assert_eq!([git(&repo, "status --porcelain"), git(&repo, "rev-parse HEAD")], ["", &head]);
    assert!(!repo.has(".forge") && repo.take_calls().iter().all(|call| call == "candidate b"));

    bisect(&repo, "quiz::asks::a").run().exits(0).says("has not fallen").says("passed 24 of 24");
    let same = bisect(&repo, "::b --good HEAD~1").run();
    same.exits(0).says("is not shown to do worse").omits("fell");
}

#[test]
fn uncommitted_edits_are_blamed_and_an_added_case_has_a_history() {
    let repo = started("bisect-edits");
    add(&repo, "second");
    script(&repo, "new=0.9").cases("a b new:check=graded");
    // Until now the agent has not answered with a number at all.
    let unmeasured = bisect(&repo, "new --good HEAD").run();
    unmeasured.exits(2).says("skipped: ").says("no two revisions could be compared");

    commit(script(&repo, "new=0.95").cases("a b"), "numbers");
    script(&repo, "new=0.9").cases("a b new:check=graded");
    let run = bisect(&repo, "new").run();
    run.exits(0).says("fell with your uncommitted edits").says("score 0.950").says("score 0.900");
}

#[test]
fn a_merge_is_searched_and_a_commit_that_does_not_build_leaves_a_range() {
    let repo = started("bisect-merge");
    let first = git(&repo, "rev-parse HEAD");
    git(&repo, "checkout --quiet -b topic");
    let culprit = commit(script(&repo, "b=wrong"), "culprit");
    add(&repo, "topic");
    git(&repo, "checkout --quiet main");
    add(&repo, "main");
    git(&repo, "merge --quiet --no-ff -m merge topic");
    let run = bisect(&repo, "::b --json --good").arg(&first).run();
    let found: Value = serde_json::from_str(&run.exits(0).stdout).unwrap();
    assert_eq!([&found["result"], &found["after"]["commit"]], ["commit", &culprit], "{found:#}");
    assert_eq!([&found["before"]["commit"], &found["merges"][0]["subject"]], [&first, "merge"]);

    let source = repo.read("tests/stored.rs");
    commit(repo.write("tests/stored.rs", "broken"), "broken");
    commit(script(repo.write("tests/stored.rs", source), "a=wrong"), "mended");
    commit(script(&repo, ""), "fixed");
    let run = bisect(&repo, "quiz::asks::a --good HEAD~3 --bad HEAD~1").run();
    run.exits(0).says("fell at one of 2 revisions").says("(broken): skipped: ").says("not build");
}

#[test]
fn what_can_not_be_searched_is_refused() {
    let repo = Repo::with_cases(STORED, "a b");
    bisect(&repo, "::b").run().exits(2).says("no git repository");
    commit(&repo, "first");
    bisect(&repo, "::b").run().exits(2).says("only one revision");
    add(&repo, "second");
    bisect(&repo, "::b --good nowhere").run().exits(2).says("no commit `nowhere`");
    bisect(&repo, "::b --good HEAD --bad HEAD~1").run().exits(2).says("is no ancestor");
    bisect(&repo, "::c").run().exits(2).says("no case matches");
    bisect(&repo, "asks").run().exits(2).says("2 cases match");
    assert!(repo.take_calls().is_empty());
    let erring = bisect(&repo, "::b").env("FORGE_TRIAL_RETRIES", "0").candidate("b=error").run();
    erring.exits(2).says("the service is down").omits("fell");
}
