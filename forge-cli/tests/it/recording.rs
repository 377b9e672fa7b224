//! `record`, and `accept` where it has to record.

use std::fs;

use forge_harness_tests::{Command, Repo, STORED, Suite};

use crate::{cli, commit};

/// `a` is noisy, and `c` a known failure.
const BEFORE: &str = "a=right,right. c=no";
const AFTER: &str = "a=right,right.";

fn command(repo: &Repo, words: &str) -> Command {
    cli(repo.root(), words).env("FORGE_AGAINST", "off").candidate(AFTER)
}

fn noisy() -> Repo {
    let repo = Repo::with_cases(STORED, "a:check=contains b c d");
    commit(repo.record(BEFORE).write("prompt.txt", "old"), "before");
    repo
}

#[track_caller]
fn assert_only_c_was_locked_in(repo: &Repo) {
    let calls = repo.take_calls();
    assert!(calls.len() >= 10 && calls.iter().all(|call| call == "candidate c"), "{calls:?}");
    assert!(repo.read(&repo.snapshot()).contains("::c | candidate 10/10"));
}

#[test]
fn record_writes_the_snapshot_and_runs_only_what_it_is_told() {
    let repo = Repo::with_cases(STORED, "b bb");
    command(&repo, "record").run().holds().says("recorded the first snapshot");
    repo.cases("b bb new").take_calls();
    command(&repo, "record --new -p stored-suite --test stored").run().holds();
    assert_eq!(repo.take_calls(), ["candidate new"; 3]);
    command(&repo, "record quiz::asks::b").run().holds();
    assert_eq!(repo.take_calls(), ["candidate b"; 3]);
    command(&repo, "record bb").run().is_invalid().says("did you mean `quiz::asks::bb`?");
    assert!(repo.take_calls().is_empty());
    command(&repo, "record quiz::asks").candidate("b=no").run().rejects();
    command(repo.cases("b new"), "record --changed").run().holds();
    assert!(!repo.read(&repo.snapshot()).contains("::bb"));
}

#[test]
fn accept_records_the_cases_that_rose_if_the_files_are_those_that_ran() {
    let repo = noisy();
    let run = repo.write("prompt.txt", "new").test("").candidate(AFTER).run();
    run.promotes().reports("/risen", ["quiz::asks::c"]).says("accept: forge-harness accept 2");
    run.says("FORGE_RECORD=selected cargo test --test stored -- --exact quiz::asks::c\n");
    repo.take_calls();

    let refused = command(repo.write("prompt.txt", "other"), "accept").run();
    refused.exits(2).says("may be another agent").says("--test stored quiz::asks::c");
    assert!(repo.take_calls().is_empty());
    command(repo.write("prompt.txt", "new"), "accept")
        .candidate(BEFORE)
        .run()
        .exits(2)
        .says("no line has moved");
    repo.take_calls();

    commit(&repo, "after");
    let accepted = command(&repo, "accept").arg(run.folder()).run();
    accepted.exits(0).says("1 of 4 cases rose").says("differ from that run's");
    assert_only_c_was_locked_in(&repo);
    repo.test("").candidate(BEFORE).run().rejects();
}

#[test]
fn accept_says_what_to_record_after_a_hold_and_when_a_pending_snapshot_is_of_other_files() {
    let repo = Repo::with_cases(STORED, "a b c");
    commit(repo.record("b=no c=no").write("prompt.txt", "old"), "before");
    repo.test("").candidate("b=no c=no").run().holds();
    let refused = command(&repo, "accept").run();
    refused.exits(2).says("run of `stored`").says("record -p stored-suite --test stored");

    repo.write("prompt.txt", "new").test("").candidate("c=no").run().promotes();
    command(&repo, "accept").run().exits(0).omits("another agent");
    repo.test("").run().promotes();
    command(repo.write("prompt.txt", "old"), "accept").run().exits(0).says("another agent's");
}

#[test]
fn accept_takes_a_downloaded_merge_of_shards() {
    let repo = noisy();
    let shard = |which| repo.test("").candidate(AFTER).env("CI", "true").env("FORGE_SHARD", which);
    let shards = ["1/2", "2/2"].map(|which| shard(which).run().folder());
    let merged = cli(repo.root(), "merge").args(&shards.join(" ")).run();
    fs::rename(repo.path(&merged.promotes().folder()), repo.path("download")).unwrap();
    repo.take_calls();
    command(&repo, "accept download").run().exits(0);
    assert_only_c_was_locked_in(&repo);
}

#[test]
fn shards_and_their_merge_follow_renames_across_shards() {
    let repo = Repo::with_cases(Suite::new("renamed"), "x y z");
    repo.record("thanks=no");
    for (now, then) in [("greets |", "a |"), ("thanks |", "b |"), ("orders::", "old::")] {
        repo.edit(&repo.snapshot(), now, then);
    }
    repo.write("base/base.snap", repo.read(&repo.snapshot()));
    let merged = |script| {
        let shard = |which| {
            let shard =
                repo.test("").candidate(script).env("FORGE_BASE", "base").env("FORGE_AGAINST", "");
            shard.env("FORGE_SHARD", format!("{which}/5")).run()
        };
        let shards: Vec<_> = (1..=5).map(shard).collect();
        assert!(shards.iter().all(|shard| shard.code != Some(2)));
        shards.iter().fold(cli(repo.root(), "merge"), |cli, shard| cli.arg(shard.folder())).run()
    };
    merged("thanks=no").holds().says("renames a to greets").omits("remove");
    merged("thanks=no hello=no y=no").rejects().reports("/regressions", ["greets", "orders::y"]);
}
