//! The commands that read runs, and how they find one.

use std::fs;

use forge_harness_tests::{LIVE, Repo};
use serde_json::Value;

use crate::{cli, commit};

#[test]
fn a_run_is_found_by_id_by_last_and_by_path() {
    let repo = Repo::new(LIVE);
    let first = repo.cases("a").test("").candidate("a=older").run();
    repo.test("").candidate("a=newer").run();
    let (folder, id) = (first.folder(), first.report()["run"].as_str().unwrap());
    repo.write("copy.json", first.report().to_string());

    cli(&repo.path("tests"), "show a").run().exits(0).says("newer");
    cli(&repo.path("tests"), "show a --run").arg(id).run().exits(0).says("older");
    for name in [&id[..id.len() - 2], &folder, &format!("{folder}/report.json"), "copy.json"] {
        cli(repo.root(), "show a --run").arg(name).run().exits(0).says("older");
    }
    cli(repo.root(), "show a --run 2").run().exits(2).says("`2` starts 2 ids");
    cli(repo.root(), "show a --run nope").run().exits(2).says("no run `nope`");
    cli(repo.root(), "show a --run tests").run().exits(2).says("is no run's folder");
}

#[test]
fn last_stays_in_its_package_and_an_id_does_not() {
    let (repo, workspace) = (Repo::new(LIVE), Repo::empty());
    let run = repo.cases("a").test("").run();
    for manifest in ["Cargo.toml", "crates/one/Cargo.toml", "crates/two/Cargo.toml"] {
        workspace.write(manifest, "");
    }
    fs::rename(repo.path(".forge"), workspace.path("crates/one/.forge")).unwrap();

    cli(workspace.root(), "show a").run().exits(0);
    let (sibling, id) = (workspace.path("crates/two"), run.report()["run"].as_str().unwrap());
    cli(&sibling, "show a").run().exits(2).says("no finished run");
    cli(&sibling, "show a --run").arg(id).run().exits(0);
}

#[test]
fn a_pruned_run_is_found_by_its_id() {
    let repo = Repo::new(LIVE);
    repo.cases("a").write("forge.toml", "keep_runs = 1");
    let first = repo.test("").baseline("a=older").candidate("a=older").env("CI", "true").run();
    repo.test("").run().holds();
    assert!(!repo.has(&first.folder()));

    let command =
        |words| cli(repo.root(), words).arg(first.report()["run"].as_str().unwrap()).run();
    command("show a --run").exits(0).says("older");
    command("compare").exits(0).says("1 higher");
    command("accept").exits(2).says("was pruned");
}

#[test]
fn a_run_is_found_in_a_tracked_package_at_any_depth() {
    let (package, repo, deep) = (Repo::new(LIVE), Repo::empty(), "far/down/in/the/tree");
    let run = package.cases("a").test("").run();
    commit(repo.write(&format!("{deep}/Cargo.toml"), ""), "First");
    fs::rename(package.path(".forge"), repo.path(deep).join(".forge")).unwrap();
    cli(repo.root(), "report").arg(run.report()["run"].as_str().unwrap()).run().exits(0);
}

#[test]
fn show_prints_both_agents_trials_of_one_case() {
    let repo = Repo::new(LIVE);
    repo.cases("a ab abc").test("").candidate("ab=wrong").run().rejects();

    let shown = cli(repo.root(), "show ab").run();
    shown.exits(0).says("case quiz::asks::ab\n").omits("abc");
    shown.says("baseline, trial 1: pass").says("candidate, trial 2: fail");
    shown.says("user | ab").says("agent | wrong").says("FAILED | equals(\"right\")");

    cli(repo.root(), "show asks").run().exits(2).says("`asks` fits 3 cases");
    cli(repo.root(), "show y").run().exits(2).says("no case has `y`");
    cli(repo.root(), "show ab").closed_stdout().run().exits(0);
}

#[test]
fn compare_holds_two_candidates_against_each_other_on_shared_cases() {
    let repo = Repo::new(LIVE);
    let before = repo.cases("same lost won also gone").test("").candidate("won=no").run().folder();
    repo.cases("same lost won also").test("").candidate("lost=worse also=worse").run();

    let text = cli(repo.root(), "compare").arg(&before).run();
    text.exits(0).says("COMPARED 2 lower and 1 higher, of 4 cases").omits("HOLD");
    text.says("baseline: right\n candidate: worse").says("improved, not proven: quiz::asks::won");
    text.says("has them: 1").says("datasets differ");

    let json = cli(repo.root(), "compare -f json").arg(&before).run().stdout;
    let json: Value = serde_json::from_str(&json).unwrap();
    assert_eq!([&json["baseline"]["score"], &json["candidate"]["score"]], [0.75, 0.5]);
    assert_eq!([&json["difference"]["low"], &json["difference"]["high"]], [-1.0, 1.0]);

    cli(repo.root(), "compare -f junit").arg(&before).run().exits(2).says("has no verdict");
    repo.cases("other").test("").run();
    cli(repo.root(), "compare").arg(&before).run().exits(2).says("share no case");
}

#[test]
fn the_interval_of_a_handful_of_cases_is_students() {
    let repo = Repo::new(LIVE);
    let before = repo.cases("a b c d e f").test("").run().folder();
    repo.test("").candidate("a=wrong b=wrong c=wrong").run();
    let json = cli(repo.root(), "compare -f json").arg(&before).run().stdout;
    let high =
        serde_json::from_str::<Value>(&json).unwrap()["difference"]["high"].as_f64().unwrap();
    // The standard error is the root of 1/20, and t is 2.571 with 5 degrees of freedom.
    assert!((high - (-0.5 + 2.571 * 0.05_f64.sqrt())).abs() < 1e-3, "{high}");
}

#[test]
fn show_gives_what_was_sent_and_the_recorded_answer_against_a_snapshot() {
    let model = crate::forgetful_model();
    let repo = crate::told(&model, "a b");
    let test = repo.write("AGENT.md", "Forget b.").test("").env("OPENAI_BASE_URL", model.url());
    test.run().rejects();
    let shown = cli(repo.root(), "show b").run();
    shown
        .says(" baseline | right")
        .says("candidate | wrong")
        .says("messages[0].content: Forget b.");
    shown.says("change | request 1 differs in messages[0].content").says("- Be brief.");
    cli(repo.root(), "show asks::a").run().omits("Forget");
    cli(repo.root(), "show asks::a --requests").run().says("messages[0].content: Forget b.");
}
