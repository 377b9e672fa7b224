//! `forge-harness mcp`, with real cargo. What is ignored here, `.ci/mcp` runs.

mod client;
mod leaks;
mod processes;
mod tools;

use client::Client;
use forge_harness_tests::{Command, Repo};
use serde_json::{Value, json};

use super::{
    TestDatabase,
    memory::{SECRETIVE, offline, with_model},
};
use crate::file_suite::{desk, forge};

const SPEC: &str = "know art\nknow law\n<!-- forge:keep -->\nBe kind.\n<!-- forge:end -->\n";

/// A recorded suite in which `art` passes, `sql` and `git` fail, and two cases are held out. Every
/// secret has `canary` in it.
struct Project {
    repo: Repo,
    database: TestDatabase,
}

fn row(id: &str, input: &str, held_out: bool) -> Value {
    json!({"id": id, "input": input, "expected": format!("CANARY{id}"), "held_out": held_out})
}

fn rows() -> Vec<Value> {
    vec![
        row("art", "art of painting with water colours", false),
        row("sql", "sqlite says that the database is locked", false),
        row("git", "git has rejected my push to main", false),
        row("canary_law", "law on keeping a canary at home", true),
        row("canary_song", "canary songs and how to learn them", true),
    ]
}

impl Project {
    fn new() -> Self {
        Self::in_repo(Repo::new(SECRETIVE))
    }

    fn in_repo(repo: Repo) -> Self {
        repo.rows(rows()).write("AGENT.md", SPEC);
        repo.cargo("test").env("INSTA_UPDATE", "always").run().holds();
        Self { repo, database: TestDatabase::new() }
    }

    fn command(&self, program: &str) -> Command {
        let command = Command::new(program, self.repo.root());
        command
            .env("FORGE_DATABASE_URL", self.database.url())
            .env("FORGE_REPO", super::sample::REPO)
    }

    fn client(&self) -> Client {
        Client::start(self.repo.root(), offline(self.command("env"), &self.repo))
    }

    fn client_with_model(&self) -> Client {
        Client::start(self.repo.root(), with_model(self.command("env")))
    }
}

#[test]
fn a_suite_that_is_a_file_is_run_and_enters_the_history() {
    let project = Project { repo: desk(), database: TestDatabase::new() };
    forge(&project.repo, "record").run().exits(0);
    project.repo.edit("evals/AGENT.md", "index", "hint");
    let mut client = project.client();
    assert_eq!(client.call("run_suite", json!({}))["verdict"], "reject");
    let history = project.command(env!("CARGO_BIN_EXE_forge-harness")).args("history --runs").run();
    history.exits(0).says("desk").says("reject");
}
