//! `forge-harness memory`. `.ci/mcp` runs the tests that are ignored here.

mod entries;
mod fixes;
mod quality;
pub mod transcripts;
mod unavailable;

use std::env;

use forge_harness_tests::{Command, Repo, Suite};
use serde_json::Value;

use super::{TestDatabase, sample};
use crate::cli;

pub const SECRETIVE: Suite = Suite::new("secretive").features(&["http", "proxy", "tools"]);
const CACHE: &str = "FORGE_CLASSIFIER_CACHE_DIR";

/// With the cache of models that the tests were given.
pub fn with_model(command: Command) -> Command {
    command.env(CACHE, env::var_os(CACHE).expect("run this through .ci/mcp"))
}

/// With no model, and no way to get one.
pub fn offline(command: Command, repo: &Repo) -> Command {
    command.env(CACHE, repo.path("no-models")).env("HF_HUB_OFFLINE", "1")
}

/// A database, and a folder to run commands in.
struct TestHistory {
    repo: Repo,
    database: TestDatabase,
}

impl TestHistory {
    fn new() -> Self {
        Self { repo: Repo::empty(), database: TestDatabase::new() }
    }

    fn cli(&self, words: &str) -> Command {
        let command = cli(self.repo.root(), words).env("FORGE_REPO", sample::REPO);
        command.env("FORGE_DATABASE_URL", self.database.url())
    }

    fn memory(&self, words: &str) -> Command {
        with_model(self.cli("memory").args(words))
    }

    #[track_caller]
    fn search(&self, query: &str, words: &str) -> Vec<Value> {
        let run = self.memory(words).arg("--json").arg(query).run();
        let mut found: Value = serde_json::from_str(&run.exits(0).stdout).unwrap();
        serde_json::from_value(found["hits"].take()).unwrap()
    }
}
