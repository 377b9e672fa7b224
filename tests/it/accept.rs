//! Trade-offs, accepted by pasting what a reject prints.

use forge_harness::agent::mock::Mock;
use forge_harness_tests::{Command, LIVE, Repo, Run, STORED, Suite};
use serde_json::json;

use crate::paying::named;

#[track_caller]
pub fn paste(repo: &Repo, run: &Run) {
    let paragraphs = run.rejects().says("[[accept]]").stdout.split("\n\n");
    let entries: Vec<_> = paragraphs.filter(|text| text.starts_with("[[accept]]")).collect();
    repo.write("forge.toml", entries.join("\n"));
}

#[test]
fn an_entry_covers_exactly_its_case_locally_and_in_ci() {
    let repo = Repo::new(STORED);
    repo.cases("a b c d").record("");
    paste(&repo, &repo.cargo("test").candidate("b=wrong").run());
    repo.cargo("test").candidate("b=wrong").run().holds().says("accepted: quiz::asks::b");
    repo.cargo("test").candidate("b=wrong").env("CI", "true").run().holds();
    let run = repo.test("").candidate("b=wrong c=wrong").run();
    run.rejects().reports("/regressions", ["quiz::asks::c"]);
}

#[test]
fn an_entry_covers_no_deeper_drop() {
    let repo = Repo::with_cases(LIVE, "a:check=graded b");
    let scoring = |script| repo.test("").baseline("a=1").candidate(script).run();
    paste(&repo, &scoring("a=0.8"));
    scoring("a=0.8").holds();
    scoring("a=0.6").rejects();
}

#[test]
fn an_entry_lapses_when_the_baseline_moves_on() {
    let repo = Repo::new(STORED);
    repo.cases("a b c d").record("d=wrong");
    paste(&repo, &repo.test("").candidate("b=wrong d=wrong").run());
    repo.record("").test("").candidate("b=wrong").run().rejects().says("lapsed [[accept]]");
}

#[test]
fn an_entry_lapses_with_the_spec_that_the_baseline_reads_from_git() {
    let repo = Repo::with_cases(Suite::new("paid").features(&["http", "proxy", "tools"]), "a b");
    let model = Mock::with(|asked| {
        let body = asked.json().to_string();
        if body.contains("broken") && body.contains(r#""content":"b""#) { "wrong" } else { "right" }
    });
    let commit = |spec| {
        repo.write("AGENT.md", spec);
        for words in ["init", "add AGENT.md", "-c user.name=t -c user.email=t@t commit -m a"] {
            Command::new("git", repo.root()).args(words).run().exits(0);
        }
        repo.write("AGENT.md", "broken");
    };
    let test = || repo.test("").env("OPENAI_BASE_URL", model.url()).env("INSTA_UPDATE", "no");
    commit("sound");
    paste(&repo, &test().env("SCRIPT_REF", "HEAD").run());
    test().env("SCRIPT_REF", "HEAD").run().holds();
    test().env("FORGE_RESCORE", "last").run().holds();
    commit("mended");
    test().env("SCRIPT_REF", "HEAD").run().rejects().says("lapsed [[accept]]");
}

#[test]
fn an_entry_holds_against_both_baselines_whatever_the_id() {
    let repo = Repo::new(LIVE);
    let row = |id, input| json!({"id": id, "input": input, "expected": "right"});
    repo.rows([row(r#"say "hi" \ | ##[é"#, "a"), row("b", "b")]).record("");
    paste(&repo, &repo.test("").candidate("a=wrong").run());
    repo.test("").candidate("a=wrong").run().holds();
}

#[test]
fn a_drop_of_the_suites_score_can_be_accepted() {
    let repo = Repo::with_cases(LIVE, &named("q", 40));
    // In each round a few cases fail, and none twice.
    let fails_once =
        |case: usize| format!("q{case}={}wrong{} ", "right,".repeat(case % 4), ",right".repeat(80));
    let script = String::from_iter((0..40).map(fails_once));
    let run = repo.test("").candidate(&script).run();
    paste(&repo, run.says("points lower").reports("/regressions", [""; 0]));
    repo.test("").candidate(&script).run().holds();
}

#[test]
fn a_critical_failure_cannot_be_accepted() {
    let repo = Repo::new(LIVE);
    paste(&repo, &repo.cases("a b").test("").candidate("b=wrong").run());
    let run = repo.cases("a b:critical").test("").candidate("b=wrong").run();
    run.rejects().reports("/critical_failures", ["quiz::asks::b"]).omits("add to forge.toml");
}
