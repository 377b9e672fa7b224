//! When a snapshot is read, written and out of date.

use forge_harness_tests::{LIVE, Repo, STORED};
use serde_json::json;

/// Half of `a`'s answers are wrong, in a fixed order.
const NOISY: &str = "a=right,wrong";

fn recorded(cases: &str) -> Repo {
    let repo = Repo::new(STORED);
    repo.cases(cases).record("");
    repo
}

fn line(snapshot: &str, case: &str) -> String {
    let start = format!("quiz::asks::{case} |");
    snapshot.lines().find(|line| line.starts_with(&start)).expect(snapshot).into()
}

#[test]
fn it_has_a_sorted_line_a_case_and_is_the_same_wherever_it_is_recorded() {
    let [first, second] = ["b c a", "a b c"].map(|cases| {
        let repo = Repo::new(LIVE);
        repo.cases(cases).test("").baseline("b=no").env("INSTA_UPDATE", "always").run().promotes();
        repo.read(&repo.snapshot())
    });
    assert_eq!(first, second);
    let ids = first.lines().filter_map(|line| Some(line.split_once(" | ")?.0));
    assert_eq!(Vec::from_iter(ids), ["quiz::asks::a", "quiz::asks::b", "quiz::asks::c"]);
    assert!(first.starts_with("---\nsource: tests/live.rs\n"), "{first}");
    assert!(first.contains("verdict promote"), "{first}");
    assert!(line(&first, "b").contains("candidate 3/3 baseline 0/"), "{first}");
}

#[test]
fn recording_takes_three_trials_of_a_steady_agent_and_ten_of_another() {
    let repo = Repo::new(STORED);
    let steady = repo.cases("a b").record("").read(&repo.snapshot());
    assert!(steady.contains("steady") && line(&steady, "b").contains(" 3/3"), "{steady}");
    repo.write("forge.toml", "").test("").candidate("a=wrong").run().rejects();
    assert_eq!(repo.take_calls().iter().filter(|call| *call == "candidate a").count(), 6);

    let repo = Repo::new(STORED);
    let noisy = repo.cases("a b").record(NOISY).read(&repo.snapshot());
    assert!(!noisy.contains("steady") && line(&noisy, "a").contains(" 5/10"), "{noisy}");
    let repo = Repo::with_cases(STORED, "a b");
    repo.write("forge.toml", "record_trials = 4\n").record(NOISY);
    assert!(line(&repo.read(&repo.snapshot()), "a").contains(" 2/4"));
}

#[test]
fn a_change_seen_five_times_running_is_no_proof() {
    let script = format!("a={}{}", "wrong,".repeat(5), ["right"; 99].join(","));
    recorded("a b c").test("").candidate(&script).run().holds();
}

#[test]
fn other_scores_than_the_files_are_no_failure_and_leave_nothing_pending() {
    let repo = Repo::new(STORED);
    repo.cases("a b c").record(NOISY).test("").candidate("a=wrong,right").run().holds();
    assert!(!repo.has(&repo.pending()));
}

#[test]
fn it_catches_what_broke_both_agents_alike() {
    let repo = Repo::new(LIVE);
    let run = repo.cases("a b c").record("").test("").baseline("b=no").candidate("b=no").run();
    run.rejects().reports("/regressions", ["quiz::asks::b"]);
}

#[test]
fn an_added_case_must_pass_until_it_is_recorded_as_a_known_failure() {
    let repo = recorded("a b");
    repo.cases("a b c").test("").env("CI", "true").run().holds().says("so must_pass");
    repo.test("").candidate("c=wrong").run().rejects().says("must_pass case");
    repo.record("c=wrong").test("").candidate("c=wrong").run().holds().says("known failures");
}

#[test]
fn a_removed_case_is_invalid_until_reviewed_and_nothing_is_recorded_again() {
    let repo = recorded("a b c");
    repo.cases("a b").test("").run().is_invalid().reports("/changes/removed", ["quiz::asks::c"]);
    assert_eq!(repo.take_calls().len(), 2);
    repo.write(&repo.snapshot(), repo.read(&repo.pending())).test("").run().holds();
}

#[test]
fn only_an_edited_case_is_recorded_again_and_it_keeps_its_old_score_to_beat() {
    let repo = recorded("a b");
    let before = repo.read(&repo.snapshot());
    repo.edit("tests/cases.jsonl", r#""input":"b""#, r#""input":"easier""#);
    repo.test("").candidate("easier=wrong").run().rejects();
    assert!(!repo.has(&repo.pending()));
    repo.take_calls();

    repo.test("").run().is_invalid().says("edited since the snapshot: quiz::asks::b");
    assert_eq!(repo.take_calls().iter().filter(|call| *call == "candidate a").count(), 1);
    let pending = repo.read(&repo.pending());
    assert_eq!(line(&pending, "a"), line(&before, "a"));
    assert_ne!(line(&pending, "b"), line(&before, "b"));
}

#[test]
fn dropping_a_mark_is_an_edit_and_changing_tags_is_not() {
    let repo = recorded("a:critical b");
    repo.cases("a:critical b:held_out").test("").run().holds();
    repo.cases("a b").test("").run().is_invalid().says("its row, marks or conditions changed");
}

#[test]
fn an_edited_attachment_is_an_edit() {
    let repo = Repo::new(STORED);
    repo.rows([json!({"id": "a", "input": "a", "expected": "right", "attach": "note.txt"})]);
    repo.write("note.txt", "hard").record("").test("").run().holds();
    repo.write("note.txt", "easy").test("").run().is_invalid().says("attachments changed");
}

#[test]
fn a_weakened_or_removed_check_is_an_edit() {
    let repo = Repo::new(STORED);
    let checking = |text| repo.test("").env("SCRIPT_CHECK", text);
    repo.cases("a");
    checking("right").env("INSTA_UPDATE", "always").run().holds();
    checking("right").run().holds();
    checking("r").run().is_invalid().says("its check `contains` changed");
    repo.test("").run().is_invalid().says("its check `contains` is gone");
}

#[test]
fn a_plain_run_leaves_one_pending_where_there_is_none_and_on_a_free_promotion() {
    let repo = Repo::new(LIVE);
    repo.cases("a b").test("").run().holds();
    assert!(repo.has(&repo.pending()) && !repo.has(&repo.snapshot()));

    let repo = Repo::new(STORED);
    repo.cases("a b c d").record("d=wrong").test("").run().promotes().says("cargo insta review");
    assert_eq!(repo.take_calls().len(), 3 * 3 + 6, "the trials that prove the fix also record it");
    repo.write(&repo.snapshot(), repo.read(&repo.pending()));
    repo.test("").run().holds();
    repo.test("").candidate("d=wrong").run().rejects();
}

#[test]
fn in_ci_the_pending_one_goes_into_the_runs_folder() {
    let repo = Repo::new(STORED);
    let run = repo.cases("a b").cargo("test").env("CI", "true").run();
    let pending = format!("{}/stored.snap.new", run.is_invalid().folder());
    run.says(&pending);
    assert!(!repo.has("tests/snapshots"));
    repo.write(&repo.snapshot(), repo.read(&pending)).test("").env("CI", "true").run().holds();
}

#[test]
fn in_ci_recording_does_not_let_a_removed_case_through() {
    let repo = recorded("a b");
    repo.cases("a").test("").env("CI", "true").env("INSTA_UPDATE", "always").run().is_invalid();
}

#[test]
fn a_rejected_partial_or_unmeasured_run_never_becomes_the_baseline() {
    let repo = Repo::new(STORED);
    let before = repo.cases("a b c").record("c=wrong").read(&repo.snapshot());
    repo.write("forge.toml", "trial_retries = 0\n");
    let update = |words| repo.test(words).env("INSTA_UPDATE", "always");
    update("").candidate("a=wrong").run().rejects();
    update("--skip ::b").run().holds();
    update("").candidate("a=error").run().is_invalid();
    update("").candidate("a=error").env("FORGE_ALLOW_UNMEASURED", "1").run().exits(0);
    update("").env("FORGE_RERUNS", "off").run().exits(0);
    assert_eq!(repo.read(&repo.snapshot()), before);
    assert!(!repo.has(&repo.pending()));
}

#[test]
fn one_that_does_not_parse_is_invalid_before_any_call_and_is_left_as_it_is() {
    let repo = recorded("a b");
    let good = repo.read(&repo.snapshot());
    let conflict = good.replace("quiz::asks::b", "<<<<<<< HEAD\nquiz::asks::b");
    let newer = good.replace("forge-harness 1", "forge-harness 99");
    for (text, cause) in [(&*conflict, "conflict"), (&newer, "newer"), ("", "does not parse")] {
        let run = repo.write(&repo.snapshot(), text).test("").env("INSTA_UPDATE", "always").run();
        run.is_invalid().says("tests/snapshots/stored.snap:").says(cause);
        assert_eq!(repo.read(&repo.snapshot()), text);
    }
    assert_eq!(repo.take_calls(), [""; 0]);
}

#[test]
fn one_that_git_checked_out_with_crlf_reads_the_same() {
    let repo = recorded("a b");
    repo.edit(&repo.snapshot(), "\n", "\r\n").test("").run().holds();
    repo.test("").candidate("a=wrong").run().rejects();
}

#[test]
fn an_agent_that_stops_being_steady_is_recorded_whole() {
    let repo = Repo::new(STORED);
    let cases: String = (0..50).map(|case| format!("c{case} ")).collect();
    repo.cases(&format!("{cases} odd:check=contains")).record("");
    repo.cases(&format!("{cases} odd:check=contains:expected=righ"));
    repo.test("").candidate("odd=right,right.").run().is_invalid();
    repo.write(&repo.snapshot(), repo.read(&repo.pending()));
    repo.test("").candidate("c1=wrong").run().rejects();
}

#[test]
fn no_flag_lets_a_removed_or_a_failing_new_case_through_in_ci() {
    let repo = recorded("a b c");
    for flags in ["--include-ignored", "--skip ::b"] {
        repo.cases("a b").test(flags).run().is_invalid().says("1 removed");
    }
    let recording =
        repo.cases("a b c new").test("").env("CI", "true").env("INSTA_UPDATE", "always");
    recording.candidate("new=wrong").run().rejects();
}

#[test]
fn a_recording_that_records_nothing_says_why() {
    let repo = recorded("a b");
    let record = |filter| repo.test(filter).env("INSTA_UPDATE", "always");
    let partial = record("asks::a").run();
    partial.holds().says("nothing is recorded unless the whole suite runs");
    record("").candidate("a=wrong").run().rejects().says("unless the run passes");
    let tolerant = record("").env("FORGE_ALLOW_UNMEASURED", "1").env("FORGE_TRIAL_RETRIES", "0");
    tolerant.candidate("a=error").run().holds().says("unless every case is measured");
    record("").run().holds().omits("nothing is recorded");
}

#[test]
fn a_pending_snapshot_is_accepted_by_renaming_it() {
    let repo = Repo::new(STORED);
    repo.cases("a b").test("").run().is_invalid().says("drop .new from its name");
    std::fs::rename(repo.path(&repo.pending()), repo.path(&repo.snapshot())).unwrap();
    repo.test("").run().holds();
}

#[test]
fn it_is_replaced_whole_and_never_written_over() {
    let repo = recorded("a b");
    repo.cases("a").test("").run().is_invalid();
    // A second name keeps the old file, and would show any write into it.
    for (path, update) in [(repo.pending(), "auto"), (repo.snapshot(), "always")] {
        let (old, link) = (repo.read(&path), format!("{update}.link"));
        std::fs::hard_link(repo.path(&path), repo.path(&link)).unwrap();
        // Through cargo, in the tree that it was built in, insta does the writing.
        repo.cases("b").cargo("test").env("INSTA_UPDATE", update).run();
        assert!(repo.read(&path) != old && repo.read(&link) == old, "{path}");
    }
}

#[test]
fn a_recording_that_passes_nothing_is_refused_unless_it_is_allowed() {
    let repo = Repo::new(STORED);
    let broken = || repo.cases("a b").test("").candidate("*=invalid_API_key");
    for update in ["always", "auto"] {
        let run = broken().env("INSTA_UPDATE", update).run();
        run.is_invalid().says("allow_no_passes").says("invalid_API_key").omits("record:");
        assert!(!repo.has("tests/snapshots"));
    }
    let allowed = || broken().env("FORGE_ALLOW_NO_PASSES", "true");
    allowed().env("INSTA_UPDATE", "always").run().holds();
    allowed().run().holds();
    broken().run().is_invalid().says("allow_no_passes");
    repo.test("").run().promotes();
}

#[test]
fn two_agents_that_pass_nothing_are_no_tie() {
    let repo = Repo::new(LIVE);
    let broken = |words| repo.cases("a b").test(words).baseline("*=no").candidate("*=no").run();
    broken("").is_invalid().says("allow_no_passes");
    assert!(!repo.has(&repo.pending()));
    broken("::a").holds();
}
