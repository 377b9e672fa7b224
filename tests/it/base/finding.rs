//! Which revision is the base. Beside a snapshot that leaves no doubt, none of these is built.

use forge_harness_tests::{LIVE, Repo, Run, STORED};
use serde_json::Value;

use super::{Git, test};

/// A repository with a snapshot, on `main`, with one commit.
fn committed() -> Repo {
    let repo = Repo::with_cases(STORED, "a b");
    repo.record("").write(".gitignore", "calls.log\n").git_init();
    commit(&repo, "first");
    repo
}

/// Commits a new file, and returns the commit.
fn commit(repo: &Repo, file: &str) -> String {
    repo.write(file, "").git("add --all");
    repo.git("commit --quiet --message commit");
    repo.git("rev-parse HEAD")
}

#[track_caller]
fn base_of(run: Run) -> Option<String> {
    run.holds().report().pointer("/base/commit").and_then(Value::as_str).map(Into::into)
}

#[test]
fn a_run_with_no_snapshot_and_no_edit_says_why_it_has_no_base() {
    let repo = Repo::with_cases(STORED, "a b");
    repo.write(".gitignore", "calls.log\n").git_init();
    commit(&repo, "first");
    test(&repo).run().is_invalid().says("there is no base, as nothing differs from HEAD");
}

#[test]
fn on_the_default_branch_only_an_edit_gives_a_base() {
    let repo = committed();
    repo.write("target/junk", "")
        .write(&repo.pending(), "")
        .write("Cargo.lock", repo.read("Cargo.lock"));
    assert_eq!(base_of(test(&repo).run()), None);
    repo.write("prompt.txt", "new");
    test(&repo).run().holds().says(&format!("base: HEAD ({:.7})", repo.git("rev-parse HEAD")));
    assert_eq!(base_of(test(&repo).env("FORGE_AGAINST", "off").run()), None);
}

#[test]
fn a_branch_is_judged_against_where_it_left_the_newer_of_main_and_origins() {
    let repo = committed();
    let (old, new) = (repo.git("rev-parse HEAD"), commit(&repo, "second"));
    repo.git("checkout --quiet -b change");
    commit(&repo, "mine");
    for (local, remote) in [(&old, &new), (&new, &old)] {
        repo.git(&format!("update-ref refs/heads/main {local}"));
        repo.git(&format!("update-ref refs/remotes/origin/main {remote}"));
        assert_eq!(base_of(test(&repo).run()).as_ref(), Some(&new));
    }
    repo.git("checkout --quiet main");
    commit(&repo, "theirs");
    repo.git("checkout --quiet --detach change");
    assert_eq!(base_of(test(&repo).run()), Some(new));
    assert_eq!(base_of(test(&repo).env("FORGE_AGAINST", &old[..9]).run()).as_ref(), Some(&old));

    repo.git(&format!("update-ref refs/remotes/origin/trunk {old}"));
    repo.git("symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/trunk");
    test(&repo).run().holds().says(&format!("base: trunk ({old:.7})"));
}

#[test]
fn a_revision_that_does_not_exist_is_refused_before_any_call() {
    let repo = Repo::with_cases(STORED, "a");
    let against = |name| test(&repo).env("FORGE_AGAINST", name).run();
    repo.git_init();
    against("main").is_invalid().says("no git repository that has a commit");
    commit(&repo, "first");
    against("mian").is_invalid().says("bad `against`: there is no commit `mian`");
    against("--all").is_invalid().says("there is no commit `--all`");
    assert_eq!(repo.take_calls(), [""; 0]);
}

#[test]
fn a_shallow_clone_has_a_base_only_if_the_action_names_it() {
    let repo = committed();
    let main = repo.git("rev-parse HEAD");
    repo.git("checkout --quiet -b change");
    repo.write(".git/shallow", commit(&repo, "mine") + "\n");
    test(&repo).run().holds().says("there is no base: HEAD has no commit in common with `main`");

    repo.write(".git/held/commit", &main).write(".git/held/base.snap", repo.read(&repo.snapshot()));
    let held = || test(&repo).env("FORGE_BASE", ".git/held");
    repo.write("forge.toml", "against = 'off'");
    assert_eq!(base_of(held().run()), Some(main));
    held().env("FORGE_AGAINST", "off").run().is_invalid().says("held to the base branch's");
}

#[test]
fn a_baseline_function_gives_way_only_to_a_revision_that_the_user_names() {
    let repo = Repo::with_cases(LIVE, "a b");
    repo.record("").git_init();
    commit(&repo, "first");
    repo.write("prompt.txt", "new");
    assert_eq!(base_of(test(&repo).run()), None);
    repo.take_calls();
    assert!(base_of(test(&repo).env("FORGE_AGAINST", "main").run()).is_some());
    assert!(repo.take_calls().iter().all(|call| call.starts_with("candidate")));
}

#[test]
fn a_suite_that_the_base_lacks_starts_as_it_does_outside_git() {
    let repo = Repo::with_cases(STORED, "a");
    repo.git_init();
    repo.git("commit --quiet --allow-empty --message first");
    test(&repo).run().is_invalid().says("can't be used: it has no such suite");
    assert!(repo.has(&repo.pending()) && !repo.has(".git/forge-harness"));
}
