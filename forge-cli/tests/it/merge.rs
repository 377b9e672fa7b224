//! `FORGE_SHARD` and `merge`.

use std::fs;

use forge_harness_tests::{Command, LIVE, Repo, Run, STORED};
use serde_json::{Value, json};

use crate::{cli, git};

const CASES: &str = "a b c d e f g h i j k l";

fn shard(repo: &Repo, which: &str) -> Command {
    repo.test("").env("FORGE_SHARD", which)
}

fn shards(repo: &Repo, count: u32, script: impl Fn(Command) -> Command) -> Vec<Run> {
    (1..=count).map(|number| script(shard(repo, &format!("{number}/{count}"))).run()).collect()
}

fn merge<'a>(repo: &Repo, shards: impl IntoIterator<Item = &'a Run>) -> Run {
    shards.into_iter().fold(cli(repo.root(), "merge"), |cli, shard| cli.arg(shard.folder())).run()
}

/// What a report says, without the counts of trials.
fn findings(run: &Run) -> Value {
    let report = run.report();
    let cases = report["cases"].as_array().unwrap().iter();
    let cases = cases.map(|it| {
        let kind = it["finding"]["kind"].as_str().unwrap();
        json!([it["id"], kind, it["red"], it["place"], it["evidence"]])
    });
    let whole =
        ["verdict", "reasons", "regressions", "fixed", "critical_failures", "changes", "to_accept"];
    json!([whole.map(|field| &report[field]), Vec::from_iter(cases), report["candidate"]["score"]])
}

#[test]
fn eight_shards_give_the_cases_and_verdict_of_one_run() {
    for suite in [LIVE, STORED] {
        let repo = Repo::new(suite);
        let record = repo.cases(&format!("{CASES} m:critical")).test("").baseline("a=no");
        record.candidate("a=no").env("INSTA_UPDATE", "always").run().exits(0);
        for (candidate, code) in [("a=no", 0), ("", 0), ("c=no", 101), ("a=no m=no", 101)] {
            let script =
                |command: Command| command.baseline("a=no").candidate(candidate).env("CI", "true");
            let (whole, merged) =
                (script(repo.test("")).run(), merge(&repo, &shards(&repo, 8, script)));
            assert_eq!(findings(merged.exits(code)), findings(whole.exits(code)), "{candidate}");
        }
    }
}

#[test]
fn the_merged_run_has_the_usual_files() {
    let repo = Repo::new(LIVE);
    repo.cases(CASES);
    let merged = merge(&repo, &shards(&repo, 3, |shard| shard.candidate("c=mistaken")));
    merged.rejects().says("quiz::asks::c").says("cargo test --test live quiz::asks::c");
    for file in ["report.json", "report.md", "report.html", "junit.xml", "journal.jsonl"] {
        assert!(repo.has(&format!("{}/{file}", merged.folder())), "{file}");
    }
    let run = cli(repo.root(), "show quiz::asks::c --run").arg(merged.folder()).run();
    run.exits(0).says("mistaken");
    cli(repo.root(), "merge .forge/runs").run().rejects();
}

#[test]
fn a_slice_keeps_its_cases_when_others_are_added_and_may_be_empty() {
    let repo = Repo::new(LIVE);
    let before = shards(repo.cases("a b c"), 8, |shard| shard);
    assert!(before.iter().any(|run| run.exits(0).ids().is_empty()));
    assert_eq!(merge(&repo, &before).holds().ids().len(), 3);
    let after = shards(repo.cases("z y a x b c w"), 8, |shard| shard);
    for (before, after) in before.iter().zip(&after) {
        assert!(before.ids().iter().all(|id| after.ids().contains(id)));
    }
}

#[test]
fn a_shard_alone_is_no_pass_and_writes_no_snapshot() {
    let repo = Repo::new(LIVE);
    let run = shard(repo.cases(CASES), "1/1").baseline("a=no").env("INSTA_UPDATE", "always").run();
    run.exits(0).says("SHARD ").omits("HOLD").omits("PROMOTE").says("verdict ... ignored");
    run.reports("/partial", true).reports("/shard", "1/1");
    assert!(!repo.has("tests/snapshots") && !repo.has(&format!("{}/pending.json", run.folder())));
    merge(&repo, [&run]).promotes();

    shard(&repo, "9/8").run().is_invalid().says("FORGE_SHARD: expected a shard such as 2/8");
    let unrecorded = Repo::new(STORED);
    shard(unrecorded.cases(CASES), "1/2").run().is_invalid().says("a shard records none");
    assert!(unrecorded.take_calls().is_empty());
}

#[test]
fn a_missing_repeated_or_unfinished_shard_is_invalid() {
    let repo = Repo::new(LIVE);
    let runs = shards(repo.cases(CASES), 3, |shard| shard);
    merge(&repo, &runs[..2]).is_invalid().says("shard 3/3 is missing");
    merge(&repo, runs.iter().chain(&runs[..1])).is_invalid().says("shard 1/3 is there twice");
    merge(&repo, [&repo.test("").run()]).exits(2).says("holds no finished run of a shard");

    let failing = shard(&repo, "3/3").candidate("*=error").env("FORGE_TRIAL_RETRIES", "0").run();
    merge(&repo, [&runs[0], &runs[1], failing.is_invalid()]).is_invalid().says("cases measured");

    let journal = format!("{}/journal.jsonl", runs[2].folder());
    let lines: Vec<_> = repo.read(&journal).lines().map(|line| format!("{line}\n")).collect();
    repo.write(&journal, lines[..lines.len() - 1].concat());
    merge(&repo, &runs).is_invalid().says("stopped before its trials were done");
    repo.edit(&format!("{}/shard.json", runs[2].folder()), r#""format":1"#, r#""format":2"#);
    merge(&repo, &runs).is_invalid().says("needs a newer forge-harness");
}

#[cfg(unix)]
#[test]
fn shards_with_no_snapshot_are_judged_against_one_base() {
    let repo = Repo::with_cases(STORED, CASES);
    crate::commit(repo.edit("Cargo.toml", "stored-suite", "base-of-shards"), "first");
    crate::commit(&repo, "second");
    repo.share_builds(".git/forge-harness/base/shared");
    repo.write(".cargo/config.toml", "[env]\nSCRIPT_CANDIDATE = 'c=no'");
    let start =
        |which, against| shard(&repo, which).candidate("c=no").env("FORGE_AGAINST", against);
    let runs = ["1/2", "2/2"].map(|which| start(which, "").spawn()).map(|run| run.wait());
    let merged = merge(&repo, &runs);
    merged.rejects().reports("/regressions", ["quiz::asks::c"]).reports("/base/status", "ran");
    merged.says("changes outside git");

    let other = start("2/2", "HEAD~").run();
    merge(&repo, [&runs[0], &other]).is_invalid().says("differ in their base");
}

#[test]
fn a_foreign_shard_is_told_by_content_and_not_by_its_machine() {
    let machine = || {
        let repo = Repo::new(STORED);
        repo.cases(CASES).record("").write("agent.py", "one").write("AGENT.md", "Be brief.");
        for words in ["init --quiet", "add agent.py", "commit --quiet --message=first"] {
            git(&repo, words);
        }
        repo
    };
    let here = machine();
    let first = shard(&here, "1/2").run();
    let merged_with = |edit: &dyn Fn(&Repo) -> &Repo, which| {
        let there = machine();
        let second = shard(edit(&there), which).run();
        cli(here.root(), "merge").arg(first.folder()).arg(there.path(&second.folder())).run()
    };
    merged_with(&|repo| repo, "2/2").holds().omits("outside git");
    merged_with(&|repo| repo, "2/3").is_invalid().says("differ in their number of shards");
    merged_with(&|repo| repo.write("agent.py", "two"), "2/2").is_invalid().says("their sources");
    merged_with(&|repo| repo.write("AGENT.md", "Be long."), "2/2").is_invalid().says("their spec");
    merged_with(&|repo| repo.cases("a b"), "2/2").is_invalid().says("their cases");
    merged_with(&|repo| repo.write("forge.toml", "rounds = 1"), "2/2")
        .is_invalid()
        .says("their settings");
    merged_with(&|repo| repo.edit(&repo.snapshot(), " steady", ""), "2/2")
        .is_invalid()
        .says("their snapshot");
}

#[test]
fn the_snapshots_rules_hold_across_shards() {
    let repo = Repo::new(STORED);
    let recorded = repo.cases("a b c").record("").read(&repo.snapshot());
    let merged = |cases, candidate| {
        merge(&repo, &shards(repo.cases(cases), 4, |it| it.candidate(candidate)))
    };
    merged("a b c new", "").holds().reports("/changes/added", ["quiz::asks::new"]);
    merged("a b c new", "new=no").rejects().says("1 must_pass case broken");
    merged("a b:check=contains", "").is_invalid().says("1 removed, 1 edited");
    assert_eq!(repo.read(&repo.snapshot()), recorded);
    assert_eq!(fs::read_dir(repo.path("tests/snapshots")).unwrap().count(), 1);
}

#[test]
fn shards_that_pass_nothing_are_no_tie() {
    let repo = Repo::new(LIVE);
    let broken = |shard: Command| shard.baseline("*=no").candidate("*=no");
    merge(&repo, &shards(repo.cases(CASES), 2, broken)).is_invalid().says("allow_no_passes");
    repo.write("forge.toml", "allow_no_passes = true");
    merge(&repo, &shards(&repo, 2, broken)).holds();
}

#[test]
fn a_merge_that_cannot_start_leaves_no_earlier_report_standing() {
    let repo = Repo::new(LIVE);
    repo.cases("a").test("").env("FORGE_REPORT", "kept.json").run().exits(0);
    cli(repo.root(), "merge tests").env("FORGE_REPORT", "kept.json").run().exits(2);
    assert!(repo.read("kept.json").contains(r#""verdict":"invalid""#));
}
