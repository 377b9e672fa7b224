//! The `forge-harness` command, run in throwaway repos.

mod action;
#[cfg(unix)]
mod bisect;
#[cfg_attr(not(feature = "team"), expect(dead_code, reason = "some of it is for the dashboard"))]
mod browser;
mod checkout;
mod file_suite;
mod formats;
mod frozen;
mod import;
#[cfg(unix)]
mod improve;
mod init;
mod measure;
mod merge;
mod models;
mod page;
mod proxy;
mod push;
mod recording;
mod runs;
mod snapshots;
#[cfg(feature = "team")]
mod team;

use std::path::Path;

use forge_harness::agent::mock::Mock;
use forge_harness_tests::{Command, Repo, Suite};

/// The command with these words, in `folder`.
fn cli(folder: &Path, words: &str) -> Command {
    Command::new(env!("CARGO_BIN_EXE_forge-harness"), folder).args(words)
}

/// Has the bases that are kept in `folder` share their dependencies with those of other tests. Each
/// such test needs a package name of its own.
#[cfg(unix)]
fn share_base_builds(folder: &Path) {
    let shared = forge_harness_tests::scratch().join("base-target");
    for folder in [&shared, &folder.join("shared")] {
        std::fs::create_dir_all(folder).unwrap();
    }
    std::os::unix::fs::symlink(shared, folder.join("shared/target")).unwrap();
}

/// What git prints for these words.
#[track_caller]
fn git(repo: &Repo, words: &str) -> String {
    let git = Command::new("git", repo.root()).env("GIT_CONFIG_GLOBAL", "/dev/null");
    let git = git.args("-c user.name=test -c user.email=test@localhost").args(words);
    git.run().exits(0).stdout.trim().into()
}

/// Commits all files, on `main` if the repo is new to git. Gives the commit.
#[track_caller]
fn commit(repo: &Repo, subject: &str) -> String {
    if !repo.has(".git") {
        git(repo.write(".gitignore", "calls.log\n"), "init --quiet --initial-branch main");
    }
    git(repo, "add --all");
    git(repo, &format!("commit --quiet --allow-empty -m {subject}"));
    git(repo, "rev-parse HEAD")
}

const KEY: &str = "a-key-for-the-mock";

/// A noisy model that is right about every case but those that its prompt says to forget.
fn forgetful_model() -> Mock {
    Mock::with(|request| {
        let forgets = request.system().contains(&format!("Forget {}.", request.question()));
        format!("{} {}", if forgets { "wrong" } else { "right" }, request.number())
    })
}

/// A repo whose agent is on `model`, with a snapshot of these cases and its recording.
fn told(model: &Mock, cases: &str) -> Repo {
    let repo = Repo::with_cases(Suite::new("told").features(&["http", "proxy", "tools"]), cases);
    let test = repo.write("AGENT.md", "Be brief.").test("").env("OPENAI_BASE_URL", model.url());
    test.env("INSTA_UPDATE", "always").run().holds();
    repo
}
