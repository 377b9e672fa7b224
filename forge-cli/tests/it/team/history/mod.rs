mod command;
mod indexing;
mod opening;
mod queries;

use forge_harness_tests::{Command, Repo};
use serde_json::Value;

use crate::{cli, team::TestDatabase};

/// `forge-harness history` with these words.
fn history(repo: &Repo, database: &TestDatabase, words: &str) -> Command {
    cli(repo.root(), "history").args(words).env("FORGE_DATABASE_URL", database.url())
}

#[track_caller]
fn json(command: Command) -> Value {
    serde_json::from_str(&command.arg("--json").run().exits(0).stdout).unwrap()
}

/// One field of each item.
fn each(items: &Value, pointer: &str) -> Value {
    items.as_array().unwrap().iter().map(|item| item.pointer(pointer).unwrap().clone()).collect()
}
