//! A renamed task or case keeps its line, and an unread column is no edit.

use forge_harness_tests::{Repo, STORED, Suite};
use serde_json::json;

const RENAMED: Suite = Suite::new("renamed");
/// A known failure among the tasks without rows, and one among those over the same rows.
const FAILURES: &str = "thanks=no loose_row=no";

/// Makes the snapshot that of a time when these things had other names. Gives it as it was.
fn formerly(repo: &Repo, names: &[(&str, &str)]) -> String {
    let recorded = repo.read(&repo.snapshot());
    for (now, then) in names {
        repo.edit(&repo.snapshot(), now, then);
    }
    recorded
}

/// Moves the snapshot to where `FORGE_BASE=base` finds the base branch's.
fn move_to_base_branch(repo: &Repo) {
    repo.write("base/base.snap", repo.read(&repo.snapshot()));
    std::fs::remove_file(repo.path(&repo.snapshot())).unwrap();
}

#[test]
fn a_renamed_task_is_judged_by_its_old_lines_and_offered_the_new_ids_for_nothing() {
    let repo = Repo::with_cases(STORED, "a b c");
    let recorded = formerly(repo.record("c=no"), &[("::asks::", "::old::")]);
    let run = repo.test("").candidate("c=no").run();
    run.holds().says("quiz::asks::a (was quiz::old::a)").says("known failures: quiz::asks::c");
    assert_eq!(repo.take_calls().len(), 3);
    assert_eq!(repo.read(&repo.pending()), recorded);

    for filter in ["", "::b"] {
        let run = repo.test(filter).candidate("b=no c=no").env("INSTA_UPDATE", "always").run();
        run.rejects().reports("/regressions", ["quiz::asks::b"]);
    }
    repo.test("--skip ::b").candidate("c=no").run().holds();
}

#[test]
fn a_row_keeps_its_line_under_a_new_id_and_a_copy_of_it_is_new() {
    let repo = Repo::with_cases(STORED, "a b");
    repo.record("b=no").cases("a c:input=b d:input=a");
    let run = repo.test("").candidate("b=no").run();
    run.holds().reports("/changes/renamed", json!([["quiz::asks::b", "quiz::asks::c"]]));
    run.reports("/changes/added", ["quiz::asks::d"]);
    assert!(!repo.read(&repo.pending()).contains("::d |"));
}

#[test]
fn a_rename_with_an_edit_keeps_the_bar_and_needs_a_review() {
    let repo = Repo::with_cases(STORED, "a b");
    formerly(repo.record(""), &[("::asks::", "::old::")]);
    repo.cases("a b:input=easier").test("").run().is_invalid().says("0 removed, 1 edited");
    repo.test("").candidate("easier=no").env("FORGE_RECORD", "changed").run().rejects();
}

#[test]
fn what_tasks_ask_and_check_tells_them_apart_when_their_digests_are_alike() {
    let repo = Repo::with_cases(RENAMED, "x");
    let names = [("greets |", "b |"), ("thanks |", "a |"), ("strict::", "c::"), ("loose::", "d::")];
    let recorded = formerly(repo.record(FAILURES), &names);
    repo.test("").candidate(FAILURES).run().holds().says("greets (was b), thanks (was a)");
    assert_eq!(repo.take_calls().len(), 5);
    assert_eq!(repo.read(&repo.pending()), recorded);
    repo.test("").candidate(FAILURES).env("FORGE_RESCORE", "last").run().holds();
    repo.test("--skip thanks").candidate(FAILURES).run().holds();
    for broken in ["hello=no", "hello=failure", "strict_row=no"] {
        repo.test("").candidate(&format!("{broken} {FAILURES}")).run().rejects().says("regression");
    }
}

#[test]
fn a_task_that_asks_something_else_does_not_inherit_a_line() {
    let repo = Repo::with_cases(RENAMED, "x");
    let snapshot = repo.record("").read(&repo.snapshot());
    let line = snapshot.lines().find(|line| line.starts_with("greets")).unwrap();
    let question = line.rsplit(' ').next().unwrap();
    formerly(&repo, &[("greets |", "gone |"), (question, "@000000000001")]);
    let run = repo.test("").run();
    run.is_invalid().reports("/changes/removed", ["gone"]).reports("/changes/added", ["greets"]);
}

#[test]
fn a_new_id_is_an_edit_where_the_task_reads_it() {
    let repo = Repo::with_cases(RENAMED, "hard");
    repo.record("").cases("easy").test("").run().is_invalid().says("its row's id changed");
}

#[test]
fn renaming_and_recording_afresh_takes_nothing_off_the_base_branchs_bar() {
    let repo = Repo::with_cases(RENAMED, "x");
    let names = [("greets |", "b |"), ("strict::", "c::"), ("loose::", "d::"), ("orders::", "e::")];
    formerly(repo.record(""), &names);
    move_to_base_branch(&repo);
    let held = |script| {
        repo.test("").candidate(script).env("FORGE_BASE", "base").env("FORGE_AGAINST", "").run()
    };
    let script = "hello=no strict_row=no x=no";
    repo.record(script);
    held(script).rejects().says("3 regressions").says("lowers the stored score of greets");
    held("").holds().says("renames b to greets").omits("removes").omits("may fail");
}

#[test]
fn lines_that_nothing_tells_apart_need_a_review_and_the_base_branch_keeps_the_higher() {
    let repo = Repo::with_cases(RENAMED, "x");
    let snapshot = repo.record("").read(&repo.snapshot());
    let line = snapshot.lines().find(|line| line.starts_with("greets")).unwrap();
    let twins = [line.replace("greets", "a"), line.replace("greets", "b").replace("3/3", "0/3")];
    repo.edit(&repo.snapshot(), line, &twins.join("\n"));
    repo.test("").run().is_invalid().reports("/changes/removed", ["a", "b"]);
    move_to_base_branch(&repo);
    repo.record("hello=no")
        .test("")
        .candidate("hello=no")
        .env("FORGE_BASE", "base")
        .env("FORGE_AGAINST", "")
        .run()
        .rejects();
}

#[test]
fn an_unread_column_is_no_edit_with_or_without_ids() {
    let rows = |note| {
        let without_id = json!({"input": "b", "expected": "right", "note": note});
        [json!({"id": "a", "input": "a", "expected": "right", "note": note}), without_id]
    };
    let repo = Repo::new(STORED);
    repo.rows(rows("old")).record("b=no").rows(rows("new"));
    repo.test("").candidate("b=no").run().holds().reports("/changes/edited", json!([]));
    assert_eq!(repo.take_calls().len(), 2);
}
