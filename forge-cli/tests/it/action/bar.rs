//! A pull request can't lower its own bar.

use std::fs;

use super::{Event, Hosted};

#[test]
fn a_lowered_or_deleted_snapshot_changes_nothing() {
    let mut hosted = Hosted::recorded("a b");
    let snapshot = hosted.repo.snapshot();
    fs::remove_file(hosted.repo.path(&snapshot)).unwrap();
    hosted.candidate("b=no").set("INSTA_UPDATE", "always");
    hosted.pull_request().is("reject").shows("deletes the snapshot");
    assert!(!hosted.repo.has(&snapshot));

    hosted.repo.record("b=no").test("").candidate("b=no").run().holds();
    let ended = hosted.pull_request();
    ended.is("reject").shows("lowers the stored score of quiz::asks::b from 1.000 to 0.000");
    hosted.job(Event::MergeGroup, &[("reuse", "false")]).is("reject").shows("1 regression");
    let ended = hosted.job(Event::PullRequest, &[("record", "true")]);
    ended.is("invalid").shows("can't set its own bar");
}

#[test]
fn settings_are_the_base_branchs_and_no_variable_overrides_them() {
    let mut hosted = Hosted::recorded("a b");
    hosted.repo.write("forge.toml", "allow_regressions = 5\nconcurrency = 2\n");
    let ended = hosted.candidate("b=no").pull_request();
    ended.is("reject").shows("changes concurrency from its default to 2\n");
    ended.shows("changes allow_regressions from its default to 5, which applies only once merged");

    hosted.merge();
    hosted.pull_request().is("hold");
    assert!(hosted.has_run());
    let ended = hosted.set("FORGE_ALLOW_REGRESSIONS", "9").pull_request();
    ended.is("invalid").shows("FORGE_ALLOW_REGRESSIONS is set");
    assert!(!hosted.has_run());
}

#[test]
fn an_accept_entry_is_honoured_and_shown_first() {
    let mut hosted = Hosted::recorded("a b");
    let summary = hosted.candidate("b=no").pull_request().summary;
    let entry = summary.split("```").nth(1).unwrap().strip_prefix("toml").unwrap();
    hosted
        .repo
        .write("forge.toml", entry.replace("say why this is worth it", "Shorter on purpose."));
    // Recording moves the pull request's snapshot on, and the entry still holds against the base's.
    hosted.repo.record("b=no");
    let ended = hosted.pull_request();
    ended.is("hold").shows("accepts that quiz::asks::b falls to 0: Shorter on purpose.");
    let comment = hosted.api.comment();
    assert!(
        comment.find("[!IMPORTANT]").unwrap() < comment.find("**Score:**").unwrap(),
        "{comment}"
    );
}

#[test]
fn case_edits_count_once_reviewed_and_keep_their_old_score() {
    let mut hosted = Hosted::recorded("a b c");
    hosted.repo.cases("a b:check=contains d");
    hosted.pull_request().is("invalid").shows("1 removed, 1 edited").shows("forge-harness accept");
    let artifact = hosted.storage.path("artifacts/forge-harness/stored-suite.stored");
    crate::cli(hosted.repo.root(), "accept").arg(artifact).run().exits(0);
    hosted.pull_request().is("hold").shows("removes quiz::asks::c").shows("edits quiz::asks::b");

    fs::remove_file(hosted.repo.path(&hosted.repo.snapshot())).unwrap();
    hosted.repo.record("b=no d=no");
    let ended = hosted.candidate("b=no d=no").pull_request();
    ended
        .is("reject")
        .shows("**Why:** 1 regression\n")
        .shows("adds quiz::asks::d as a case that may fail");
}

/// Gives the default branch `older` too, or in place of the suite. It is never built.
fn with_older_suite(hosted: &mut Hosted, replace: bool) {
    let (manifest, snapshot) = (hosted.repo.read("Cargo.toml"), hosted.repo.snapshot());
    let older = "name = \"older\"\npath = \"tests/stored.rs\"\nharness = false\n";
    match replace {
        true => hosted.repo.edit("Cargo.toml", "name = \"stored\"\nharness = false\n", older),
        false => hosted.repo.write("Cargo.toml", format!("{manifest}[[test]]\n{older}")),
    };
    let older = hosted.repo.path("tests/snapshots/older.snap");
    fs::copy(hosted.repo.path(&snapshot), &older).unwrap();
    if replace {
        fs::remove_file(hosted.repo.path(&snapshot)).unwrap();
    }
    hosted.merge();
    hosted.repo.write("Cargo.toml", manifest);
    fs::remove_file(older).unwrap();
}

#[test]
fn a_renamed_suite_keeps_its_bar() {
    let mut hosted = Hosted::recorded("a b");
    with_older_suite(&mut hosted, true);
    hosted.repo.record("b=no");
    let ended = hosted.candidate("b=no").pull_request();
    ended
        .is("reject")
        .shows("renames or moves the suite stored-suite/older to stored-suite/stored");
}

#[test]
fn no_suite_covers_for_one_that_is_gone_or_did_not_run() {
    let mut hosted = Hosted::recorded("a b");
    with_older_suite(&mut hosted, false);
    hosted.pull_request().is("invalid").shows("suite stored-suite/older is gone");
    assert!(!hosted.has_run());
    hosted.repo.write(".github/workflows/agent.yml", "");
    let retiring = hosted.job(Event::PullRequest, &[("retired", "older")]);
    retiring
        .is("hold")
        .shows("retires the suite stored-suite/older")
        .shows("edits .github/workflows/agent.yml");

    hosted.merge();
    let ended = hosted.job(Event::Push, &[("suites", "stored other")]);
    ended.is("invalid").shows("there is no suite other;");
    let manifest =
        hosted.repo.read("Cargo.toml") + "[[test]]\nname = \"broken\"\nharness = false\n";
    hosted
        .repo
        .write("Cargo.toml", manifest)
        .write("tests/broken.rs", "// forge_harness::main!();\n##[error]");
    let ended = hosted.pull_request();
    ended.is("invalid").shows("INVALID: broken").shows("did not build").shows("HOLD: stored");
    assert!(ended.log.contains("##[error]") && ended.commands().len() == 1, "{}", ended.log);
}

#[test]
fn a_copy_of_a_suite_cannot_stand_in_while_the_original_stays() {
    let mut hosted = Hosted::recorded("a b");
    let (manifest, snapshot) = (hosted.repo.read("Cargo.toml"), hosted.repo.snapshot());
    // It is the same suite, without the case that the change breaks.
    let repo = &hosted.candidate("b=no").repo;
    for file in ["stored.rs", "scripted/agent.rs", "scripted/quiz.rs"] {
        let text = repo.read(&format!("tests/{file}"));
        repo.write(&format!("copy/{file}"), text.replace("tests/cases", "copy/cases"));
    }
    let without = |file: &str, case: &str| -> String {
        repo.read(file).split_inclusive('\n').filter(|line| !line.contains(case)).collect()
    };
    repo.write("copy/cases.jsonl", without("tests/cases.jsonl", "\"b\""));
    for name in ["stored", "new"] {
        repo.write(&format!("copy/snapshots/{name}.snap"), without(&snapshot, "asks::b"));
    }
    let declare = |hosted: &mut Hosted, target: &str| {
        let manifest = manifest.replace("name = \"stored\"", target);
        // Packages of one name share their binary with other tests.
        hosted.repo.write("Cargo.toml", manifest.replace("stored-suite", "redirected"));
        hosted.pull_request()
    };
    for target in
        ["name = 'stored'\npath = 'copy/stored.rs'", "name = 'new'\npath = 'copy/stored.rs'"]
    {
        declare(&mut hosted, target).is("invalid").shows("leaves tests/stored.rs as it was");
    }

    // Each of these reads as the usual path, and cargo would build something else.
    hosted.repo.write("copy/deep/file", "");
    std::os::unix::fs::symlink("copy/deep", hosted.repo.path("link")).unwrap();
    for path in ["link/../tests/stored.rs", "../tests/stored.rs", "/tests/stored.rs", "made.rs"] {
        let target = format!("name = 'stored'\npath = '{path}'");
        declare(&mut hosted, &target).is("invalid").shows("no committed suite");
    }
    assert!(!hosted.has_run());
    declare(&mut hosted, "name = 'stored'\npath = './tests/stored.rs'").is("reject");
}

#[test]
fn a_suite_cannot_move_to_a_package_without_its_settings() {
    let mut hosted = Hosted::recorded("a b");
    hosted.repo.write("forge.toml", "min_score = 0.9");
    hosted.merge();
    let moved = "[package]\nname = 'moved'\n[[test]]\nname = 'stored'\nharness = false\n\
                 path = '../tests/stored.rs'\n";
    hosted.repo.write("moved/Cargo.toml", moved).write("Cargo.toml", "[workspace]\n");
    hosted.pull_request().is("invalid").shows("leaves forge.toml as it was");
}
