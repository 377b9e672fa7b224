//! What 0.1.0 stored, opened as its users open it. `tests/frozen/README.md` says what each file is.

mod figures;
#[cfg(all(unix, feature = "team"))]
mod history;
mod runs;

use std::{
    fs,
    path::{Path, PathBuf},
};

use forge_harness::agent::mock::{Answer, Mock};
use forge_harness_tests::{Command, Repo, Suite, checkout};
use serde_json::json;
use walkdir::WalkDir;

const FROZEN: Suite = Suite::new("frozen").features(&["http", "proxy", "tools"]);

fn frozen(path: &str) -> PathBuf {
    checkout().join("tests/frozen/0.1.0").join(path)
}

/// Copies what a frozen folder holds.
fn restore(folder: &str, to: &Path) {
    let from = frozen(folder);
    for entry in WalkDir::new(&from).into_iter().map(Result::unwrap) {
        let copy = to.join(entry.path().strip_prefix(&from).unwrap());
        match entry.file_type().is_dir() {
            true => fs::create_dir_all(copy).unwrap(),
            false => fs::write(copy, fs::read(entry.path()).unwrap()).unwrap(),
        }
    }
}

/// The suite with its data and its snapshot.
fn package() -> Repo {
    let repo = Repo::new(FROZEN);
    restore("package", repo.root());
    repo
}

/// The candidate's models, the judge and the simulated user.
fn models() -> Mock {
    Mock::with(|request| {
        let answer = match (request.json()["model"].as_str(), request.tool_results().pop()) {
            (Some("judge"), _) => {
                Answer::text(r#"{"reason": "Fine.", "pass": true, "score": 0.9}"#)
            }
            (Some("user"), _) => Answer::text(r#"{"status": "goal_met", "message": "It did."}"#),
            (_, None) => Answer::tool_call("look_up", json!({"word": "oslo"})),
            (_, Some(found)) => Answer::text(format!("It is {found}.")),
        };
        answer.usage(20, 5)
    })
}

/// The suite, with all its models at `origin`.
fn suite(repo: &Repo, origin: &str) -> Command {
    repo.test("").env("OPENAI_BASE_URL", format!("{origin}/v1")).env("ANTHROPIC_BASE_URL", origin)
}
