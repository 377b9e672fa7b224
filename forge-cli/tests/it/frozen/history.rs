//! A loop's folder, and what enters a history from disk or over the wire.

use std::fs;

use forge_harness_tests::{Command, Repo, Suite, scratch};

use super::{frozen, restore};
use crate::{
    cli, git,
    team::serve::{Served, TOKEN, client::Client},
};

/// The repository in which the loop ran, with the loop's folder.
fn improved() -> Repo {
    let repo = Repo::empty();
    let suite = Suite::new("improved").features(&["http", "proxy", "tools"]);
    suite.write(repo.root(), "frozen-loop");
    git(&repo, "init --quiet --initial-branch unborn");
    fs::copy(frozen("loop.bundle"), repo.path(".git/bundle")).unwrap();
    git(&repo, "fetch --quiet .git/bundle main:main better:better");
    git(&repo, "checkout --quiet --force main");
    restore("loop", &repo.path(".git/forge-improve/loops"));
    repo
}

fn only_name_in(folder: &str) -> String {
    let entry = fs::read_dir(frozen(folder)).unwrap().next().unwrap().unwrap();
    entry.file_name().into_string().unwrap()
}

fn improve(command: Command, spec: &str) -> Command {
    let target = scratch().ancestors().nth(2).unwrap().to_owned();
    let command =
        command.args("improve --target-dir").arg(target).env("CARGO_TARGET_DIR", "target");
    command.arg("--proposer-command").arg(format!("printf '{spec}'"))
}

#[test]
fn the_loop_resumes_on_top_of_its_commit() {
    let repo = improved();
    let committed = git(&repo, "rev-parse better");
    let spec = "know art\\nknow law\\nknow maths\\nknow music\\n";
    let run = improve(cli(repo.root(), ""), spec).args("--resume --iterations 3").run();
    run.exits(0).says("3/3 committed").omits("2/3").says("2 committed");
    run.says("visible: 62.5% to 100.0%");
    assert_eq!(git(&repo, "rev-parse better~"), committed);
}

#[test]
fn a_commit_that_waited_for_its_held_out_check_is_decided_again() {
    let repo = improved();
    // As the loop was left when it stopped just before that check.
    let history = format!(".git/forge-improve/loops/{}/history.json", only_name_in("loop"));
    // Packages of one name share one binary.
    for file in [&history, "Cargo.toml"] {
        repo.edit(file, "frozen-loop", "frozen-unchecked");
    }
    git(repo.edit(&history, r#""held": 2"#, r#""held": 0"#), "branch --force better main");
    let run = improve(cli(repo.root(), ""), "").arg("--resume").run();
    run.exits(0).omits("1/2").says("2/2 committed");
    assert!(git(&repo, "show better:AGENT.md").ends_with("know maths"));
}

#[test]
fn runs_and_loops_enter_the_history() {
    let repo = improved();
    restore("recorded", &repo.path(".forge/runs"));
    restore("rejected", &repo.path(".forge/runs"));
    let history = |words: &str| cli(repo.root(), "history").args(words).run();
    history("--runs").exits(0).says("hold").says("reject");
    history("rows::locked").exits(0).says("first bad").says("passed 0/");
    history("--loops").exits(0).says("better");
    let iterations = history(&format!("--loop {}", only_name_in("loop")));
    iterations.exits(0).says("did not help").says("+Try harder.").says("+know maths");
}

#[test]
fn the_server_takes_the_uploads() {
    let served = Served::new();
    let port = served.url("").rsplit(':').next().unwrap().parse().unwrap();
    let client = Client::new(port);
    let upload = |kind: &str| {
        let body = fs::read(frozen(&format!("upload/{kind}.json.gz"))).unwrap();
        let path = format!("/api/{kind}s");
        let added = client.post(&path).token(TOKEN).bytes(body).send().is(200).json();
        assert_eq!(added["status"], "new");
        format!("{path}/{}", added["key"])
    };
    let run = upload("run");
    let report = served.get(&format!("{run}/report.json"));
    assert_eq!(report["run"], only_name_in("rejected"));
    assert_eq!(report["regressions"][0], "rows::locked");
    let page = client.get(&format!("{run}/report.html")).token(TOKEN).send();
    assert!(page.is(200).body.contains("Set busy_timeout."));
    let iterations = served.get(&format!("{}/iterations", upload("loop")))["items"].take();
    assert_eq!(iterations.as_array().unwrap().len(), 2);
    assert!(iterations[1].to_string().contains("+know maths"), "{iterations}");
}
