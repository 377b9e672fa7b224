//! A folder in which the suite and the command run.

use std::{
    env,
    ffi::OsStr,
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

use super::{
    Programs,
    cases::{self, Row},
};
use crate::usage::{Running, Usage};

/// Where a client is pointed that should make no call.
const NO_MODEL: &str = "http://127.0.0.1:9/v1";

pub(super) struct Repo<'a> {
    pub programs: &'a Programs,
    /// The package folder.
    pub root: PathBuf,
    pub measured: Vec<(String, Usage)>,
    /// What the next command has to exit with.
    exit_code: i32,
}

impl<'a> Repo<'a> {
    /// A package in `workspace`, with the name that nextest expects its folder to have.
    pub fn new(programs: &'a Programs, workspace: &Path) -> Result<Self> {
        let root = workspace.join("benchmarks");
        fs::create_dir_all(root.join("cases"))?;
        fs::write(workspace.join("Cargo.toml"), "[workspace]\n")?;
        fs::write(root.join("Cargo.toml"), "[package]\n")?;
        Ok(Self { programs, root, measured: Vec::new(), exit_code: 0 })
    }

    pub fn cases(&self, file: &str, rows: impl Iterator<Item = Row>) -> Result<()> {
        cases::write(&self.root.join("cases").join(file), rows)
    }

    pub fn varied_cases(&self, count: usize) -> Result<()> {
        self.cases("rows.jsonl", (0..count).map(Row::varied))
    }

    /// A program that sees none of the caller's settings or keys.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        let kept = ["PATH", "HOME"].map(|name| (name, env::var_os(name).unwrap_or_default()));
        command.env_clear().envs(kept).current_dir(&self.root).stdin(Stdio::null());
        command.env("CARGO_MANIFEST_DIR", &self.root).env("OPENAI_BASE_URL", NO_MODEL);
        command
    }

    /// The suite, with one trial a case and side.
    pub fn suite(&self) -> Command {
        let mut suite = self.program(&self.programs.suite);
        suite.env("FORGE_RERUNS", "off").env("FORGE_CACHE", "off");
        suite
    }

    /// `forge-harness` with these words.
    pub fn command(&self, words: &str) -> Command {
        let mut command = self.program(&self.programs.command);
        command.args(words.split(' '));
        command
    }

    /// The folder of the newest run.
    pub fn last_run(&self) -> Result<PathBuf> {
        let runs = fs::read_dir(self.root.join(".forge/runs"))?.flatten();
        runs.map(|entry| entry.path()).max().context("there is no run")
    }

    /// Has the next command end in a reject.
    pub fn rejected(&mut self) -> &mut Self {
        self.exit_code = 101;
        self
    }

    /// Runs a command, which has to end as expected: a quick failure would look like speed.
    pub fn run(&mut self, command: &mut Command) -> Result<Usage> {
        let mut log = File::options().append(true).create(true).open(self.root.join("commands"))?;
        writeln!(log, "{command:?}")?;
        let path = self.root.join("printed");
        let printed = File::create(&path)?;
        let usage = Usage::of(command.stdout(printed.try_clone()?).stderr(printed))?;
        ensure!(
            usage.status.code() == Some(std::mem::take(&mut self.exit_code)),
            "{command:?} ended with {}:\n{}",
            usage.status,
            fs::read_to_string(path)?
        );
        Ok(usage)
    }

    /// Runs a command for a line of the table.
    pub fn time(&mut self, name: &str, command: &mut Command) -> Result<()> {
        let usage = self.run(command)?;
        self.measured.push((name.into(), usage));
        Ok(())
    }

    /// A model that repeats the question.
    pub fn model(&self) -> Result<Server> {
        Server::start(self.program(&self.programs.stand_in).arg("model"))
    }
}

/// A process that serves a model's protocol until it is stopped or dropped.
pub(super) struct Server {
    pub url: String,
    running: Option<Running>,
}

impl Server {
    pub fn start(command: &mut Command) -> Result<Self> {
        let mut running = Running::start(command.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
        let printed = running.child.stdout.take().context("no pipe")?;
        let mut server = Self { url: String::new(), running: Some(running) };
        let line = BufReader::new(printed).lines().next().transpose()?.unwrap_or_default();
        server.url =
            line.strip_prefix("OPENAI_BASE_URL=").context("a server did not start")?.into();
        Ok(server)
    }

    pub fn stop(&mut self) -> Result<Usage> {
        let mut running = self.running.take().context("the server has stopped")?;
        running.child.kill()?;
        Ok(running.wait()?)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}
