//! `accept` and `resolve`.

use std::fs;

use forge_harness_tests::{Command, Repo, STORED};

use crate::{cli, git};

#[test]
fn what_ci_recorded_is_accepted_in_another_clone_without_a_call() {
    let ci = Repo::new(STORED);
    let run = ci.cases("a b").test("").env("CI", "true").run();
    run.is_invalid().says("forge-harness accept");

    let clone = Repo::new(STORED);
    fs::rename(ci.path(&run.folder()), clone.cases("a b").path("download")).unwrap();
    cli(&clone.path("tests"), "accept ../download").run().exits(0).says("stored.snap");
    assert!(clone.take_calls().is_empty());
    clone.test("").run().holds();
}

#[test]
fn a_rejected_or_outdated_run_is_not_accepted() {
    let repo = Repo::new(STORED);
    repo.cases("a b c").record("b=wrong c=wrong");
    repo.test("").candidate("a=wrong").run().rejects();
    cli(repo.root(), "accept").run().exits(2).says("no pending snapshot. Its verdict was reject");

    let older = repo.test("").candidate("c=wrong").run().promotes().folder();
    repo.test("").run().promotes();
    cli(repo.root(), "accept").run().exits(0);
    assert!(!repo.has(&repo.pending()));
    cli(repo.root(), "accept").arg(older).run().exits(2).says("has changed since that run");
    repo.test("").candidate("c=wrong").run().rejects();
}

#[test]
fn a_download_cannot_write_outside_the_workspace() {
    let repo = Repo::new(STORED);
    let folder = repo.cases("a").test("").run().folder();
    repo.edit(&format!("{folder}/pending.json"), "tests/stored.rs", "../stored.rs");
    cli(repo.root(), "accept").run().exits(2).says("outside the workspace");
}

#[test]
fn a_conflict_is_settled_case_by_case() {
    let repo = Repo::new(STORED);
    let record = |cases, candidate| {
        let _ = fs::remove_file(repo.path(&repo.snapshot()));
        repo.cases(cases).record(candidate);
        git(&repo, "add tests/snapshots");
        git(&repo, "commit -qm snapshot");
    };
    git(&repo, "init -qb main");
    record("a b c d", "a=wrong d=wrong");
    git(&repo, "checkout -qb theirs");
    record("a b d new", "a=wrong b=wrong d=wrong");
    git(&repo, "checkout -q main");
    record("a b c d new", "d=wrong new=wrong");
    let merge = "-c user.name=test -c user.email=test@example.com merge theirs";
    Command::new("git", repo.root()).args(merge).run().exits(1).says("CONFLICT");
    repo.cases("a b d new").test("").run().is_invalid().says("forge-harness resolve");

    cli(&repo.path("tests"), "resolve").run().exits(0).says("both sides changed quiz::asks::new");
    let snapshot = repo.read(&repo.snapshot());
    for line in [
        "::a | candidate 3/3",
        "::b | candidate 0/3",
        "::d | candidate 0/3",
        "::new | candidate 3/3",
    ] {
        assert!(snapshot.contains(line), "{snapshot}");
    }
    repo.test("").candidate("b=wrong d=wrong").run().holds();
    git(&repo, "add tests/snapshots");
    cli(repo.root(), "resolve").run().exits(2).says("no snapshot");
}

#[test]
#[cfg(unix)]
fn a_full_disk_leaves_the_accepted_snapshot_whole() {
    let repo = Repo::new(STORED);
    let cases: String = (0..50).map(|case| format!("c{case} ")).collect();
    repo.cases(&cases).record("c0=wrong").test("").run().promotes();
    let before = repo.read(&repo.snapshot());
    let limited = r#"trap '' XFSZ; ulimit -f 1; exec "$0" accept"#;
    let accept = Command::new("sh", repo.root()).arg("-c").arg(limited);
    accept.arg(env!("CARGO_BIN_EXE_forge-harness")).run().exits(2).says("can't write");
    assert_eq!(repo.read(&repo.snapshot()), before);
}

#[test]
fn accept_passes_over_debug_runs() {
    let repo = Repo::new(STORED);
    repo.cases("a b").record("b=wrong").test("").run().promotes();
    repo.test("::a").run().holds();
    cli(repo.root(), "accept").run().exits(0);
    repo.test("").candidate("b=wrong").run().rejects();
}
