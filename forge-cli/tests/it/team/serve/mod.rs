//! `forge-harness serve`, as its binary and over HTTP.

mod access;
mod api;
pub mod client;
mod live;
mod memory;
mod page;
mod reviews;

use std::path::Path;

use client::Client;
use forge_harness_gate::Verdict;
use forge_harness_team::upload::{LoopUpload, RunUpload, Upload};
use forge_harness_tests::{Command, Repo, Running};
use serde_json::Value;

use super::{TestDatabase, sample};

pub const TOKEN: &str = "0123456789abcdef0123456789abcdef-canary";

/// A server on a free port. It is killed when dropped.
pub struct Served {
    process: Running,
    /// What it printed when it started.
    output: String,
    port: u16,
    client: Client,
    /// The database and the folder that it runs on, kept until it is dropped.
    own: Option<(TestDatabase, Repo)>,
}

/// The command with these options, on `database` and with [`TOKEN`].
fn serve(folder: &Path, database: &TestDatabase, options: &str) -> Command {
    let command = crate::cli(folder, "serve").args(options);
    command.env("FORGE_DATABASE_URL", database.url()).env("FORGE_TOKEN", TOKEN)
}

impl Served {
    /// A team's server: outside any repository, on an empty database.
    pub fn new() -> Self {
        Self::with(|command| command)
    }

    fn with(change: impl FnOnce(Command) -> Command) -> Self {
        let (database, folder) = (TestDatabase::new(), Repo::empty());
        let mut served = Self::start(change(serve(folder.root(), &database, "--port 0")));
        served.own = Some((database, folder));
        served
    }

    pub fn start(command: Command) -> Self {
        let mut process = command.spawn();
        let output = process.first_output();
        let port = output.lines().next().unwrap().rsplit(':').next().unwrap().parse().unwrap();
        Self { process, output, port, client: Client::new(port), own: None }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    /// The link that signs in, which it prints if it has no token.
    fn link(&self) -> &str {
        self.output.split_whitespace().find(|word| word.contains("#code=")).unwrap()
    }

    /// The JSON of a read that succeeds.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.client.get(path).token(TOKEN).send().is(200).json()
    }

    /// Runs another command on its database, and gives what that prints.
    #[track_caller]
    fn beside(&self, words: &str) -> String {
        let (database, folder) = self.own.as_ref().unwrap();
        let command = crate::cli(folder.root(), words).env("FORGE_DATABASE_URL", database.url());
        command.run().exits(0).stdout.trim().into()
    }

    /// `forge-harness push` to this server, run in `folder`.
    pub fn push_from(&self, folder: &Path) -> Command {
        crate::cli(folder, "push --server").arg(self.url("")).env("FORGE_TOKEN", TOKEN)
    }

    /// Returns the key of the run or the loop.
    #[track_caller]
    fn push(&self, path: &str, upload: &Upload) -> i64 {
        let request = self.client.post(path).token(TOKEN).bytes(upload.pack().unwrap());
        request.send().is(200).json()["key"].as_i64().unwrap()
    }

    #[track_caller]
    fn push_run(&self, run: RunUpload) -> i64 {
        self.push("/api/runs", &sample::of_run(run))
    }

    #[track_caller]
    fn push_loop(&self, improve: LoopUpload) -> i64 {
        self.push("/api/loops", &sample::of_loop(improve))
    }
}

/// A run that promoted, with regressions if `flagged`.
fn promotion(minute: i64, commit: &str, flagged: bool) -> RunUpload {
    let mut run = sample::run(minute, commit, "a=1/1");
    let report = &mut run.page.report;
    (report.verdict, report.needs_review) = (Verdict::Promote, flagged);
    report.reasons = vec!["the score rose".into()];
    run
}

/// The value at `pointer` in each item of a list.
fn each(list: &Value, pointer: &str) -> Vec<Value> {
    let items = list["items"].as_array().unwrap().iter();
    items.map(|item| item.pointer(pointer).cloned().unwrap_or_default()).collect()
}
