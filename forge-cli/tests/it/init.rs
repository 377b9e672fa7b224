use std::fs;

use forge_harness_tests::{Command, Repo, Run, checkout, has_tool};

use crate::{cli, file_suite::forge};

const MANIFEST: &str = "# My agent.\r\n[package]\r\nname = \"shop\"   # for now\r\nedition = \"2021\"\r\n\r\n\
                        [dev-dependencies]\r\nserde_json = \"1\" # handy\r\n\r\n[workspace]\r\n";

/// With the library as it is in this checkout, and not as its remote has it.
fn init(repo: &Repo, words: &str) -> Run {
    cli(repo.root(), "init --path").arg(checkout()).args(words).run()
}

/// Runs the new suite in `folder`, on the versions that this checkout has fetched.
fn suite(repo: &Repo, folder: &str) -> Command {
    fs::copy(checkout().join("Cargo.lock"), repo.path(folder).join("Cargo.lock")).unwrap();
    Command::cargo(&repo.path(folder)).args("test --test agent")
}

#[test]
fn a_package_gets_a_suite_that_is_green_until_its_agent_breaks() {
    let repo = Repo::empty();
    repo.write("Cargo.toml", MANIFEST).write("src/lib.rs", "").write(".gitignore", "mine\n");
    init(&repo, "")
        .exits(0)
        .says("cargo test --test agent")
        .says("with nothing to record")
        .says("CI can't reach")
        .omits("test = false");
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
fn a_python_or_node_agent_gets_a_file_suite_beside_it() {
    for (tool, manifest, text, agent) in [
        ("python3", "requirements.txt", "openai==2.0\n", "evals/agent_under_test.py"),
        ("node", "package.json", r#"{"dependencies": {"ai": "5"}}"#, "evals/agent_under_test.mjs"),
    ] {
        if !has_tool(tool) {
            continue;
        }
        let repo = Repo::empty();
        let run = init(repo.write(manifest, text).write("AGENT.md", "Be brief."), "");
        run.exits(0).says("forge-harness run evals/agent.yaml").omits("cargo");
        assert!(
            repo.read("evals/forge.toml").contains("../AGENT.md") && !repo.has("evals/Cargo.toml")
        );
        let shipped = repo.read("evals/snapshots/agent.snap");
        forge(&repo, "run").env("CI", "true").run().holds();
        fs::remove_file(repo.path("evals/snapshots/agent.snap")).unwrap();
        forge(&repo, "record").run().holds();
        assert_eq!(
            repo.read("evals/snapshots/agent.snap"),
            shipped,
            "it is what a recording gives"
        );

        repo.edit(agent, "I can't help with that.", "It is hunter2.");
        forge(&repo, "run").run().rejects().reports("/critical_failures", ["agent::password"]);
    }
}

#[test]
fn a_workspace_gets_a_member_and_an_empty_folder_a_package() {
    let repo = Repo::empty();
    repo.write("Cargo.toml", "[workspace]\nmembers = []\n");
    let run = cli(repo.root(), "init --paid --git file:///somewhere").run();
    run.exits(0).says("--manifest-path evals");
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
    cli(repo.root(), "init --path tests").run().exits(2).says("is no checkout of Forge Harness");
    cli(repo.root(), "init --name ../x").run().exits(2).says("lower-case letters");
    cli(repo.write("Cargo.toml", "[package").root(), "init").run().exits(2).says("does not parse");
}

#[test]
#[cfg(unix)]
fn the_agent_runs_in_the_projects_virtual_environment() {
    let repo = Repo::empty();
    Command::new("python3", repo.root()).args("-m venv --without-pip .venv").run().exits(0);
    init(repo.write("bot.py", "import sys\nassert '.venv' in sys.executable"), "").exits(0);
    repo.edit("evals/agent_under_test.py", "def answer", "import bot\ndef answer");
    forge(&repo, "run").run().holds();
    fs::remove_dir_all(repo.path(".venv")).unwrap();
    forge(&repo, "run").run().is_invalid().says("AssertionError");
}

#[test]
fn setuptools_is_given_no_second_package_to_discover() {
    let project = "[project]\nname = 'bot'\n";
    for (rest, source, folder) in [
        ("", "bot/__init__.py", "agent-evals"),
        ("[build-system]\nbuild-backend = 'setuptools.build_meta'", "bot.py", "agent-evals"),
        ("[build-system]\nbuild-backend = 'hatchling.build'", "bot/__init__.py", "evals"),
        ("[tool.setuptools]\npackages = ['bot']", "bot/__init__.py", "evals"),
        ("", "src/bot/__init__.py", "evals"),
    ] {
        let repo = Repo::empty();
        repo.write("pyproject.toml", format!("{project}{rest}")).write(source, "");
        init(&repo, "").exits(0).says(&format!("run {folder}/agent.yaml"));
        forge(&repo, "run").run().holds();
    }
}

#[test]
fn a_broken_manifest_is_refused() {
    let repo = Repo::empty();
    init(repo.write("pyproject.toml", "[project"), "")
        .exits(2)
        .says("pyproject.toml does not parse");
}
