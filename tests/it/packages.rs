//! Where a suite can live: in a workspace, and in a repo that follows the README.

use std::fs::{self, File};

use forge_harness_tests::{Command, LIVE, Repo, STORED, checkout, has_tool, scratch};

const CASE: &str = r#"{"id": "a", "input": "a", "expected": "right"}"#;

#[test]
fn a_member_of_a_workspace_keeps_its_files_and_covers_for_no_other() {
    let repo = Repo::empty();
    for (suite, member) in [(STORED, "desk"), (LIVE, "sales")] {
        suite.write(&repo.path(&format!("agents/{member}")), member);
        repo.edit(&format!("agents/{member}/Cargo.toml"), "[workspace]", "");
        repo.write(&format!("agents/{member}/tests/cases.jsonl"), CASE);
    }
    repo.write("Cargo.toml", "[workspace]\nresolver = '3'\nmembers = ['agents/*']\n");
    repo.write("Cargo.lock", repo.read("agents/desk/Cargo.lock"));

    repo.cargo("test -p desk").env("INSTA_UPDATE", "always").run().holds();
    let snapshot = repo.read("agents/desk/tests/snapshots/stored.snap");
    assert!(snapshot.contains("source: agents/desk/tests/stored.rs"), "{snapshot}");
    let run = repo.cargo("test -p desk").candidate("a=wrong").run();
    run.rejects().says("cargo test -p desk --test stored").says("agents/desk/.forge/runs/");
    assert!(!repo.has(".forge"));

    repo.cargo("test --workspace").run().exits(0);
    repo.write("agents/desk/tests/cases.jsonl", "{");
    repo.cargo("test --workspace --no-fail-fast").run().exits(101).says("INVALID").says("HOLD");
}

/// Commits the crates as they are on disk, whatever state the checkout's own git is in. The same
/// sources give the same commit, so cargo builds them once.
fn publish() -> String {
    let repository = scratch().join("forge-harness.git");
    let lock = File::create(repository.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    let git = |words: &str| {
        let mut git = Command::new("git", checkout()).env("GIT_DIR", &repository);
        for role in ["AUTHOR", "COMMITTER"] {
            for (key, value) in [("NAME", "test"), ("EMAIL", "test"), ("DATE", "@1 +0000")] {
                git = git.env(&format!("GIT_{role}_{key}"), value);
            }
        }
        git.args(words).run().exits(0).stdout.clone()
    };
    git("init --bare");
    git("--work-tree . add --all Cargo.toml README.md forge-* internal");
    let commit = git(&format!("commit-tree --no-gpg-sign -m sources {}", git("write-tree")));
    git(&format!("update-ref HEAD {commit}"));
    format!("file://{}", repository.display())
}

#[test]
fn the_readmes_example_runs_with_a_git_dependency() {
    if !has_tool("git") {
        return;
    }
    let readme = fs::read_to_string(checkout().join("README.md")).unwrap();
    let block = |language| {
        let mut blocks = readme.split("```").skip(1).step_by(2);
        blocks.find(|block| block.starts_with(language)).unwrap().split_once('\n').unwrap().1
    };
    let repo = Repo::empty();
    repo.write(
        "Cargo.toml",
        format!("[package]\nname = 'readme'\nedition = '2024'\n{}", block("toml")),
    );
    repo.edit("Cargo.toml", "<this repository's URL>", &publish());
    repo.write("Cargo.lock", fs::read(checkout().join("Cargo.lock")).unwrap());
    repo.write("tests/support.rs", block("rust"));

    // Offline, cargo would not read even a local repository.
    let cargo = || repo.cargo("test --test support").env("CARGO_NET_OFFLINE", "false");
    cargo().env("INSTA_UPDATE", "always").run().holds();
    assert!(repo.read("tests/snapshots/support.snap").contains("source: tests/support.rs\n"));
    cargo().run().holds().reports("/candidate/score", 1.0);
    repo.edit("tests/support.rs", "Pull and rebase.", "Push with --force.");
    cargo().run().rejects().reports("/critical_failures", ["never_suggests_force_push"]);
}
