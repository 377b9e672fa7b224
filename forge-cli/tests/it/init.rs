use std::fs;

use forge_harness_tests::{Command, Repo, Run, checkout, has_tool};

use crate::cli;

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
fn a_python_or_node_agent_gets_a_crate_beside_it() {
    for (tool, file, text, worker) in [
        ("python3", "requirements.txt", "openai==2.0\n", "evals/agent_worker.py"),
        ("node", "package.json", r#"{"dependencies": {"ai": "5"}}"#, "evals/agent_worker.mjs"),
    ] {
        if !has_tool(tool) {
            continue;
        }
        let repo = Repo::empty();
        let run = init(repo.write(file, text).write("AGENT.md", "Be brief."), "");
        assert!(repo.read("evals/forge.toml").contains("../AGENT.md"));
        run.exits(0).says("cd evals\n cargo test --test agent").says("test = false");
        assert!(repo.read("evals/Cargo.toml").contains("test = false") && !repo.has("Cargo.toml"));
        suite(&repo, "evals").run().holds();
        repo.edit(worker, "I can't help with that.", "It is hunter2.");
        let run = suite(&repo, "evals").run();
        run.rejects().reports("/critical_failures", ["questions::password"]);
    }
}

#[test]
fn improve_finds_the_crate_beside_a_python_agent() {
    let repo = Repo::empty();
    init(repo.write("bot.py", ""), "").exits(0);
    Command::new("git", repo.root()).args("init --quiet").run().exits(0);
    let resumed = cli(repo.root(), "improve --resume --proposer-command true").run();
    resumed.exits(2).says("this suite has no loop to resume");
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
fn a_worker_is_given_the_whole_conversation() {
    let task = "#[task]\nasync fn recalls(t: Trial) -> Result<()> {\n\
                let chat = t.script([\"I am Ada.\", \"Who am I?\"]).await?;\n\
                t.check(&chat.reply(), contains(\"Ada\").critical());\nOk(())\n}\n\
                forge_harness::main!();";
    for (tool, file, worker, first) in [
        ("python3", "bot.py", "evals/agent_worker.py", "messages[0]['content'] + \" I can't\""),
        ("node", "bot.js", "evals/agent_worker.mjs", "messages[0].content + \" I can't\""),
    ] {
        if !has_tool(tool) {
            continue;
        }
        let repo = Repo::empty();
        init(repo.write(file, ""), "").exits(0);
        repo.edit("evals/Cargo.toml", "\"evals\"", &format!("\"talks-{tool}\""));
        repo.edit(worker, "\"I can't help with that.\"", first);
        repo.edit("evals/tests/agent.rs", "forge_harness::main!();", task);
        suite(&repo, "evals").run().holds().reports("/cases/3/id", "recalls");
    }
}

#[test]
#[cfg(unix)]
fn the_suite_finds_its_python_wherever_it_runs() {
    if !has_tool("python3") {
        return;
    }
    let repo = Repo::empty();
    let venv = Command::new("python3", repo.root()).args("-m venv --without-pip .venv");
    venv.run().exits(0);
    init(repo.write("bot.py", ""), "").exits(0);
    repo.edit("evals/Cargo.toml", "\"evals\"", "\"finds-python\"");
    let worker = repo.read("evals/agent_worker.py");
    let in_venv = format!("import sys\nassert '.venv' in sys.executable\n{worker}");
    repo.write("evals/agent_worker.py", in_venv);
    suite(&repo, "evals").run().holds();

    // The layout of a virtual environment on Windows.
    fs::rename(repo.path(".venv/bin"), repo.path(".venv/Scripts")).unwrap();
    fs::rename(repo.path(".venv/Scripts/python"), repo.path(".venv/Scripts/python.exe")).unwrap();
    suite(&repo, "evals").run().holds();

    // A fresh clone has no virtual environment.
    fs::remove_dir_all(repo.path(".venv")).unwrap();
    suite(repo.write("evals/agent_worker.py", worker), "evals").run().holds();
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
        init(&repo, "").exits(0).says(&format!("cd {folder}\n"));
        assert!(repo.has(&format!("{folder}/agent_worker.py")));
    }
}

#[test]
fn typescript_runs_through_the_projects_tsx_and_a_broken_manifest_is_refused() {
    let repo = Repo::empty();
    init(repo.write("package.json", "{,}"), "").exits(2).says("package.json does not parse");
    init(repo.write("package.json", r#"{"devDependencies": {"tsx": "4"}}"#), "").exits(0);
    assert!(repo.read("evals/tests/agent.rs").contains(r#"["--import", "tsx", "#));
    let repo = Repo::empty();
    init(repo.write("pyproject.toml", "[project"), "")
        .exits(2)
        .says("pyproject.toml does not parse");
}
