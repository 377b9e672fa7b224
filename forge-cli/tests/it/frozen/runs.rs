//! The snapshot, the call cache, and the folders of runs and shards.

use std::fs;

use forge_harness_store::{journal::Journal, report::Report};
use forge_harness_tests::{Repo, Run};
use serde_json::Value;

use super::{frozen, models, package, restore, suite};
use crate::cli;

const CASES: usize = 21;
/// The prompt of the case that the rejected run failed.
const BROKEN: &str = "Set busy_timeout.";

fn with_runs(folder: &str) -> Repo {
    let repo = package();
    restore(folder, &repo.path(".forge/runs"));
    repo
}

/// An edited or removed case would make the run invalid. One row has a key that its type does not
/// read, and is offered a digest without it.
#[track_caller]
fn assert_unchanged(repo: &Repo, run: &Run) {
    assert_eq!(run.holds().ids().len(), CASES);
    let offered = repo.read(&repo.snapshot()).replace("@34f9b8dc78d7", "@dd8cefd4445f");
    assert_eq!(repo.read(&repo.pending()), offered);
}

#[test]
fn the_snapshot_holds_with_every_id_and_digest_unchanged() {
    let (repo, models) = (package(), models());
    let run = || suite(&repo, &models.origin());
    assert_unchanged(&repo, &run().run());

    // Both agents break alike, so only the snapshot can tell.
    let broken = run().env("SCRIPT_BROKEN", BROKEN).run();
    broken.rejects().reports("/regressions", ["rows::locked"]);
    repo.edit("tests/data/rows.jsonl", r#""busy_timeout", "#, r#""timeout", "#);
    run().run().is_invalid().says("rows::locked").says("edited");
}

#[test]
fn an_accepted_trade_off_still_covers_its_case() {
    let (repo, models) = (package(), models());
    repo.write("forge.toml", fs::read(frozen("accept.toml")).unwrap());
    suite(&repo, &models.origin()).env("SCRIPT_BROKEN", BROKEN).run().holds();
}

#[test]
fn the_call_cache_replays_every_call() {
    let repo = package();
    restore("cache", &repo.path(".forge/cache"));
    // The address is part of each key. A replay sends nothing there.
    let origin = fs::read_to_string(frozen("cache-origin.txt")).unwrap();
    let run = suite(&repo, origin.trim()).env("FORGE_CACHE", "replay").run();
    assert_unchanged(&repo, &run);
    run.says("from the cache");
    cli(repo.root(), "show scorers::judged").run().exits(0).says("Fine.");
}

#[test]
fn the_pending_snapshot_is_accepted() {
    let (repo, models) = (with_runs("recorded"), models());
    fs::remove_file(repo.path(&repo.snapshot())).unwrap();
    cli(repo.root(), "accept").run().exits(0).says("frozen.snap");
    assert_unchanged(&repo, &suite(&repo, &models.origin()).run());
}

#[test]
fn the_journal_is_rescored_without_an_agent() {
    let (repo, models) = (with_runs("rejected"), models());
    let run = suite(&repo, &models.origin()).env("FORGE_RESCORE", "last").run();
    assert_eq!(run.rejects().reports("/regressions", ["rows::locked"]).ids().len(), CASES);
    let asked: Vec<_> = models.requests().iter().map(|it| it.json()["model"].clone()).collect();
    assert!(!asked.contains(&"small".into()) && !asked.contains(&"large".into()), "{asked:?}");
}

#[test]
fn a_run_is_shown_and_reported_in_every_format() {
    let repo = with_runs("rejected");
    let command = |words: &str| cli(repo.root(), words).run();
    command("report --exit-code").exits(101).says("REJECT").says("1 regression");
    for format in ["text", "markdown", "html", "junit", "github"] {
        command(&format!("report -f {format}")).exits(0).says("locked").says("busy_timeout");
    }
    command("show rows::locked").exits(0).says(BROKEN).says("No idea.");
    command("show scorers::calls").exits(0).says("look_up").says("oslo");
    command("show scorers::own").exits(0).says("note.txt").says("ends a sentence");

    let run = fs::read_dir(frozen("rejected")).unwrap().next().unwrap().unwrap().path();
    let stored = serde_json::from_slice(&fs::read(run.join("report.json")).unwrap()).unwrap();
    let printed = serde_json::from_str(&command("report -f json").stdout).unwrap();
    assert_keeps(&printed, &stored, "");
    assert_eq!(Report::read(&run.join("report.json")).unwrap().cases.len(), CASES);
    let journal = run.join("journal.jsonl");
    let trials = Journal::open(&journal).unwrap().map(Result::unwrap).count();
    assert_eq!(trials + 1, fs::read_to_string(journal).unwrap().lines().count());
}

/// Asserts that `now` has every value of `then`. It may have more fields, and another format.
fn assert_keeps(now: &Value, then: &Value, path: &str) {
    match then {
        Value::Object(fields) => {
            for (name, value) in fields.iter().filter(|(name, _)| *name != "format") {
                assert_keeps(&now[name], value, &format!("{path}/{name}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{path}");
            for (index, item) in items.iter().enumerate() {
                assert_keeps(&now[index], item, &format!("{path}/{index}"));
            }
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

#[test]
fn two_runs_are_compared() {
    let repo = with_runs("rejected");
    let earlier = fs::read_dir(frozen("recorded")).unwrap().next().unwrap().unwrap().path();
    cli(repo.root(), "compare").arg(earlier).run().exits(0).says("rows::locked");
}

#[test]
fn shards_are_merged() {
    let repo = Repo::empty();
    restore("shards", &repo.path("shards"));
    assert_eq!(cli(repo.root(), "merge shards").run().holds().ids().len(), CASES);
    cli(repo.root(), "show rows::7").run().exits(0).says("Restart it.");
}
