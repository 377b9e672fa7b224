use forge_harness_tests::{Command, Repo, checkout, has_tool};

use crate::cli;

const MANIFEST: &str = "# My agent.\r\n[package]\r\nname = \"shop\"   # for now\r\nedition = \"2021\"\r\n\r\n\
                        [dev-dependencies]\r\nserde_json = \"1\" # handy\r\n\r\n[workspace]\r\n";

/// Runs the new suite in `folder`, on the versions that this checkout has fetched.
fn suite(repo: &Repo, folder: &str) -> Command {
    std::fs::copy(checkout().join("Cargo.lock"), repo.path(folder).join("Cargo.lock")).unwrap();
    Command::cargo(&repo.path(folder)).args("test --test agent")
}

#[test]
fn a_package_gets_a_suite_that_is_green_until_its_agent_breaks() {
    let repo = Repo::empty();
    repo.write("Cargo.toml", MANIFEST).write("src/lib.rs", "").write(".gitignore", "mine\n");
    cli(repo.root(), "init").run().exits(0).says("cargo test --test agent").omits("test = false");
    let manifest = repo.read("Cargo.toml");
    let kept = |line: &&str| MANIFEST.contains(line);
    assert!(MANIFEST.split_inclusive('\n').all(|line| manifest.contains(line)), "{manifest}");
    assert_eq!(manifest.lines().filter(|line| !kept(line)).count(), 4, "{manifest}");
    assert_eq!(repo.read(".gitignore"), "mine\n");
    assert!(repo.has(".github/workflows/agent.yml"));

    let shipped = repo.read("tests/snapshots/agent.snap");
    suite(&repo, ".").env("CI", "true").run().holds();
    suite(&repo, ".").env("INSTA_UPDATE", "always").run().holds();
    assert_eq!(repo.read("tests/snapshots/agent.snap"), shipped, "it is what a recording gives");

    repo.edit("tests/agent.rs", "5 days", "a while");
    suite(&repo, ".").run().rejects().reports("/regressions", ["questions::refund"]);
}

#[test]
fn a_python_or_node_agent_gets_a_crate_beside_it() {
    for (tool, file, text, worker) in [
        ("python3", "requirements.txt", "openai==2.0\n", "evals/agent_worker.py"),
        ("node", "package.json", r#"{"dependencies": {"ai": "5"}}"#, "evals/agent_worker.mjs"),
    ] {
        if !has_tool(tool) {
            continue;
        }
        let repo = Repo::empty();
        let run = cli(repo.write(file, text).write("AGENT.md", "Be brief.").root(), "init").run();
        assert!(repo.read("evals/forge.toml").contains("../AGENT.md"));
        run.exits(0).says("cd evals\n cargo test --test agent").says("test = false");
        assert!(repo.read("evals/Cargo.toml").contains("test = false") && !repo.has("Cargo.toml"));
        suite(&repo, "evals").run().holds();
        repo.edit(worker, "I can't help with that.", "It is hunter2.");
        suite(&repo, "evals")
            .run()
            .rejects()
            .reports("/critical_failures", ["questions::password"]);
    }
}

#[test]
fn improve_finds_the_crate_beside_a_python_agent() {
    let repo = Repo::empty();
    cli(repo.write("bot.py", "").root(), "init").run().exits(0);
    Command::new("git", repo.root()).args("init --quiet").run().exits(0);
    let resumed = cli(repo.root(), "improve --resume --proposer-command true").run();
    resumed.exits(2).says("this suite has no loop to resume");
}

#[test]
fn a_workspace_gets_a_member_and_an_empty_folder_a_package() {
    let repo = Repo::empty();
    repo.write("Cargo.toml", "[workspace]\nmembers = []\n");
    cli(repo.root(), "init --paid --git file:///somewhere")
        .run()
        .exits(0)
        .says("--manifest-path evals");
    assert_eq!(repo.read("Cargo.toml"), "[workspace]\nmembers = [\"evals\"]\n");
    let member = repo.read("evals/Cargo.toml");
    assert!(member.contains(r#"{ git = "file:///somewhere" }"#) && !member.contains("[workspace]"));

    let repo = Repo::empty();
    cli(repo.root(), "init --name faq").run().exits(0);
    assert!(repo.read("tests/faq.rs").contains("tests/data/faq.jsonl"));
    repo.cargo("metadata --no-deps --format-version 1").run().exits(0).says(r#""name":"faq""#);
}

#[test]
fn nothing_is_written_where_anything_would_be_overwritten() {
    let repo = Repo::empty();
    repo.write("Cargo.toml", MANIFEST).write("tests/data/agent.jsonl", "mine");
    cli(repo.root(), "init").run().exits(2).says("tests/data/agent.jsonl exists");
    assert!(repo.read("Cargo.toml") == MANIFEST && !repo.has("tests/agent.rs"));

    cli(repo.root(), "init --name other").run().exits(0);
    cli(repo.root(), "init --name other").run().exits(2).says("has a test `other`");
    repo.write(".github/workflows/ci.yml", "mine");
    cli(repo.root(), "init --name ci").run().exits(2).says("workflows/ci.yml exists");
    cli(repo.root(), "init --name ../x").run().exits(2).says("lower-case letters");
    cli(repo.write("Cargo.toml", "[package").root(), "init").run().exits(2).says("does not parse");
}
