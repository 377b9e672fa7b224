//! The bar moves only on purpose, and a recording pays only for what needs it.

use forge_harness_tests::{Command, Repo, STORED};

/// Every fifth case is right 7 times in 10, and the others nearly always.
const NOISY: &str = "n*=chance:0.7 s*=chance:0.98";

fn fifty_cases() -> String {
    (0..50).map(|case| format!("{}{case} ", if case % 5 == 0 { 'n' } else { 's' })).collect()
}

/// A run whose answers depend on the seed alone.
fn seeded(repo: &Repo, script: &str, seed: u32) -> Command {
    let run = repo.test("--test-threads 1").env("SCRIPT_SEED", seed.to_string());
    run.candidate(&format!("{script} {NOISY}"))
}

fn noisy() -> (Repo, String) {
    let repo = Repo::with_cases(STORED, &fifty_cases());
    seeded(&repo, "", 0).env("FORGE_RECORD", "all").run().holds();
    repo.take_calls();
    let snapshot = repo.read(&repo.snapshot());
    (repo, snapshot)
}

#[test]
fn an_unchanged_agent_is_recorded_the_same_and_reports_the_recorded_trials() {
    let (repo, before) = noisy();
    repo.edit(&repo.snapshot(), "verdict hold", "verdict promote");
    let run = seeded(&repo, "", 1).env("INSTA_UPDATE", "always").run();
    run.holds().says("the snapshot stays as it is");
    assert!(run.report()["candidate"]["trials"].as_u64() >= Some(500), "{run}");
    assert_eq!(repo.read(&repo.snapshot()), before.replace("verdict hold", "verdict promote"));
}

#[test]
fn neither_small_falls_nor_a_bad_spell_lower_a_line() {
    let (repo, before) = noisy();
    let mut script = String::new();
    for week in 0..8 {
        script += &format!("s{}=chance:0.6 s{}=chance:0.6 ", 5 * week + 1, 5 * week + 2);
        seeded(&repo, &script, week + 1).env("INSTA_UPDATE", "always").run();
    }
    let spell = format!("*=right{}", ",wrong".repeat(99));
    seeded(&repo, &spell, 0).env("INSTA_UPDATE", "always").run().rejects();
    assert_eq!(repo.read(&repo.snapshot()), before);
}

#[test]
fn an_added_case_costs_only_its_own_trials() {
    let (repo, before) = noisy();
    repo.cases(&format!("{} added", fifty_cases()));
    let run = seeded(&repo, "added=no", 1).run();
    run.rejects().says("record: FORGE_RECORD=new cargo test --test stored\n");
    run.says("forge-harness record --test stored --new\n");
    repo.take_calls();

    let record = || seeded(&repo, "added=no", 1).env("FORGE_RECORD", "new").run();
    record().holds().says("written:");
    assert_eq!(repo.take_calls(), ["candidate added"; 10]);
    let after = repo.read(&repo.snapshot());
    let (added, others): (Vec<_>, Vec<_>) = after.lines().partition(|it| it.contains("::added "));
    assert!(added[0].contains(" 0/10 ") && before.lines().eq(others), "{after}");
    record().exits(0).says("no case to record");
    assert!(repo.take_calls().is_empty());
}

#[test]
fn recording_the_changes_runs_the_other_cases_once() {
    let repo = Repo::with_cases(STORED, "a b c");
    repo.record("").cases("a b:input=edited new");
    repo.test("").candidate("new=no").env("FORGE_RECORD", "changed").run().holds();
    assert_eq!(repo.take_calls().iter().filter(|call| *call == "candidate a").count(), 1);
    repo.test("").candidate("new=no").run().holds().omits("the snapshot:");
}

#[test]
fn recording_selected_cases_keeps_every_other_line_even_of_a_removed_case() {
    let repo = Repo::with_cases(STORED, "a b c d");
    repo.record("b=no c=no").cases("a b c");
    repo.test("::b").env("FORGE_RECORD", "selected").run().holds();
    assert!(repo.take_calls().iter().all(|call| call == "candidate b"));
    let snapshot = repo.read(&repo.snapshot());
    for line in [" steady\n", "::b | candidate 3/3", "::c | candidate 0/3", "::d | candidate 3/3"] {
        assert!(snapshot.contains(line), "{snapshot}");
    }
}

#[test]
fn only_an_accept_entry_lowers_a_line_and_any_recording_uses_it_before_it_lapses() {
    let repo = Repo::with_cases(STORED, "a b");
    let worse = |filter| repo.test(filter).candidate("b=no");
    let before = repo.record("").read(&repo.snapshot());
    let rejected = worse("::b").env("FORGE_RECORD", "selected").run();
    crate::accept::paste(&repo, &rejected);
    assert_eq!(repo.read(&repo.snapshot()), before);
    repo.cases("a b new");
    worse("").env("FORGE_RECORD", "new").run().holds();
    assert!(repo.read(&repo.snapshot()).contains("::b | candidate 0/3"));
    worse("").run().holds().says("lapsed");
}

#[test]
fn a_regression_gets_no_advice_to_record_as_that_would_be_rejected_too() {
    let repo = Repo::with_cases(STORED, "a b");
    let run = repo.record("").cases("a b:input=edited new").test("").candidate("a=no").run();
    run.rejects().omits("record:").omits("forge-harness record");
}

#[test]
fn a_wrong_request_is_refused_before_any_call() {
    let repo = Repo::with_cases(STORED, "refund b");
    let record = |filter, scope| repo.test(filter).env("FORGE_RECORD", scope);
    record("::b refnud", "selected").run().is_invalid().says("did you mean `quiz::asks::refund`?");
    record("quiz::costly", "selected").run().is_invalid().says("is ignored");
    record("", "yes").run().is_invalid().says("expected all, new, changed or selected");
    record("", "new")
        .env("FORGE_BASE", ".")
        .env("FORGE_AGAINST", "")
        .run()
        .is_invalid()
        .says("unset FORGE_RECORD");
    record("", "new").env("FORGE_SHARD", "1/2").run().is_invalid().says("unset FORGE_RECORD");
    assert!(repo.take_calls().is_empty());
}

#[test]
fn in_ci_recording_a_new_case_does_not_let_its_failure_through() {
    let repo = Repo::with_cases(STORED, "a");
    let run = repo.record("").cases("a new").test("").candidate("new=no").env("CI", "true");
    run.env("FORGE_RECORD", "new").run().rejects();
}
