use std::fs;

use forge_harness_tests::{LIVE, Repo};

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
