//! `forge-harness memory`. `.ci/mcp` runs the tests that are ignored here.

mod entries;
mod fixes;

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

async fn with_a_run() -> TestHistory {
    let history = TestHistory::new();
    history.database.add([sample::of_run(sample::run(0, "abc123", "a=1/1"))]).await;
    history
}

#[tokio::test]
async fn without_the_model_history_works_and_memory_says_what_to_run() {
    let history = with_a_run().await;
    let run = |words| offline(history.cli(words), &history.repo).run();
    run("history").exits(0).says("abc123");
    assert!(!history.repo.has("no-models"));
    run("memory locks").exits(2).says("run `forge-harness models pull embedder` once while online");
    run("memory locks --limit 101").exits(2).says("at most 100");
    let blank = offline(history.cli("memory"), &history.repo).arg(" ");
    blank.run().exits(2).says("1 to 4000 characters");
}

#[tokio::test]
async fn without_pgvector_history_works_and_memory_says_what_to_install() {
    let history = with_a_run().await;
    if !history.database.is_postgres() {
        return eprintln!("skipped: .ci/postgres runs this");
    }
    let run = |words| offline(history.cli(words), &history.repo).run();
    let set = |setting: &str| {
        history.database.execute(&format!(
            "DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET {setting}', current_database()); END $$"
        ));
    };
    // The server has the extension, so this database is given a catalogue without it.
    history.database.execute(
        "CREATE VIEW pg_available_extensions AS \
         SELECT * FROM pg_catalog.pg_available_extensions WHERE name <> 'vector'",
    );
    set("search_path = public, pg_catalog");
    run("history").exits(0).says("abc123");
    run("memory locks").exits(2).says("lacks pgvector 0.8");

    history.database.execute(
        "DROP VIEW public.pg_available_extensions; GRANT ALL ON SCHEMA public TO pg_monitor; \
         GRANT ALL ON ALL TABLES IN SCHEMA public TO pg_monitor",
    );
    set("role = pg_monitor");
    run("memory locks").exits(2).says("have a superuser run `CREATE EXTENSION vector`");
}
