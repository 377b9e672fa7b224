//! `forge-harness improve`, with scripted proposers and real git and cargo.

mod crashes;
mod decisions;
mod limits;
mod proposers;
mod real;
mod tampering;

use std::path::PathBuf;

use forge_harness_tests::{Command, Repo, Suite, scratch};
use serde_json::{Value, json};

const IMPROVED: Suite = Suite::new("improved").features(&["http", "proxy", "tools"]);
const SPEC: &str = "know art\nknow law\n<!-- forge:keep -->\nBe kind.\n<!-- forge:end -->\n";

/// A committed package in `agent/`, beside what its tests need.
pub struct Agent {
    around: Repo,
}

impl Agent {
    /// Each test needs a `package` name of its own, since all build into one target folder.
    pub fn new(package: &str) -> Self {
        let topics = ["art", "maths", "maths", "music", "law", "maths"];
        let rows = topics.iter().zip(10..).map(|(topic, n)| {
            let (held_out, expected) = (n >= 14, format!("SECRET{n}"));
            let input = format!("{topic} {n} is {}", if held_out { "SECRET" } else { "asked" });
            json!({"id": n, "input": input, "expected": expected, "held_out": held_out}).to_string()
        });
        Self::of(IMPROVED, package, SPEC, &rows.collect::<Vec<_>>())
    }

    fn of(suite: Suite, package: &str, spec: &str, rows: &[String]) -> Self {
        let agent = Self { around: Repo::empty() };
        suite.write(&agent.root(), package);
        agent.write("tests/cases.jsonl", &rows.join("\n"));
        agent.write("AGENT.md", spec).write(".gitignore", "Cargo.lock\n.env\n.venv\n");
        agent.git("init --quiet --initial-branch main");
        agent.commit();
        agent
    }

    pub fn root(&self) -> PathBuf {
        self.around.path("agent")
    }

    fn write(&self, path: &str, text: &str) -> &Self {
        self.around.write(&format!("agent/{path}"), text);
        self
    }

    fn commit(&self) {
        self.git("add --all");
        self.git("-c user.name=test -c user.email=test@localhost commit --quiet -m Start");
    }

    #[track_caller]
    fn git(&self, words: &str) -> String {
        let git = Command::new("git", &self.root()).env("GIT_CONFIG_GLOBAL", "/dev/null");
        let run = git.env("GIT_OPTIONAL_LOCKS", "0").args(words).run();
        run.exits(0);
        run.stdout
    }

    /// The command, building into the folder that holds the harness already.
    fn improve(&self, words: &str) -> Command {
        let shared = scratch().ancestors().nth(2).unwrap().to_owned();
        let improve = crate::cli(&self.root(), "improve --target-dir").arg(shared).args(words);
        let improve = improve.env("CARGO_TARGET_DIR", self.root().join("target"));
        improve.env("GIT_CONFIG_GLOBAL", "/dev/null")
    }

    /// A loop whose proposer gives these specs in turn, and keeps its requests.
    pub fn propose(&self, words: &str, specs: &[String]) -> Command {
        for (number, spec) in specs.iter().enumerate() {
            self.around.write(&format!("specs/{number}"), spec);
        }
        self.around.write("requests/.keep", "");
        let proposer = "n=$(ls ../requests | wc -l); cat >../requests/$((n)); cat ../specs/$((n))";
        self.improve(words).arg("--proposer-command").arg(proposer)
    }

    fn request(&self, number: usize) -> Value {
        serde_json::from_str(&self.around.read(&format!("requests/{number}"))).unwrap()
    }

    fn commits(&self, branch: &str) -> usize {
        self.git(&format!("rev-list main..{branch}")).lines().count()
    }

    /// All of the user's that a loop must leave alone.
    fn state(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let files = walkdir::WalkDir::new(self.root()).sort_by_file_name().into_iter();
        let files = files.filter_entry(|it| it.file_name() != ".git").map(|it| it.unwrap());
        let of_git = ["index", "HEAD", "config", "refs/heads/main"];
        (files.map(|it| it.into_path()))
            .chain(of_git.map(|name| self.root().join(".git").join(name)))
            .map(|path| (path.clone(), std::fs::read(path).unwrap_or_default()))
            .collect()
    }
}

pub fn with(lines: &str) -> String {
    format!("{SPEC}{lines}\n")
}
