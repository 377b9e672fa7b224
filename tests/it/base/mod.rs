//! The base: the agent at a git revision, as the live baseline.

mod checkout;
mod desk;
mod drifting;
mod finding;
mod judging;
mod replaying;
mod serving;

use std::{fs, ops::Deref};

use forge_harness_tests::{Command, Repo, Run, Suite};
use serde_json::{Value, json};

const BASED: Suite = Suite::new("based").features(&["http", "proxy", "tools"]);
/// Where the base of a package without `base_setup` is kept.
const HOME: &str = ".git/forge-harness/base/shared";

const WORKER: &str = r#"import json, sys
for line in sys.stdin:
    print(json.dumps({"id": json.loads(line)["id"], "answer": "right"}))
"#;

/// A git repository whose working tree has the suite that is built already.
struct Project {
    repo: Repo,
    name: &'static str,
}

impl Deref for Project {
    type Target = Repo;

    fn deref(&self) -> &Repo {
        &self.repo
    }
}

impl Project {
    /// One with these cases and no commit. `name` is the test's own.
    fn new(name: &'static str, cases: &str) -> Self {
        let project = Self { repo: Repo::with_cases(BASED, cases), name };
        project.write("greeting.txt", "hello").write("AGENT.md", "right");
        project.write("worker.py", WORKER).write("agent.sh", "echo right");
        project.write(".gitignore", "calls.log\n").git_init();
        project.share_builds(HOME);
        project
    }

    /// Commits everything. The commit's package has a name of its own, so that its build does not
    /// replace another in the shared target folder.
    fn commit(&self) -> &Self {
        let name = format!("base-of-{}", self.name);
        self.edit("Cargo.toml", "based-suite", &name).git("add --all");
        self.git("commit --quiet --message commit");
        self.edit("Cargo.toml", &name, "based-suite");
        self
    }

    /// Commits everything to `main`, and starts a branch.
    fn branch(&self) -> &Self {
        self.commit().git("checkout --quiet -b change");
        self
    }

    /// Gives the scripted agent these rules, through the `[env]` of cargo's configuration.
    fn script(&self, rules: &str) -> &Self {
        self.write(".cargo/config.toml", format!("[env]\nSCRIPT_CANDIDATE = '{rules}'\n"));
        self
    }

    /// Starts the suite with the variable that cargo would give it.
    fn test(&self) -> Command {
        let config = fs::read_to_string(self.path(".cargo/config.toml")).unwrap_or_default();
        test(self).candidate(config.split('\'').nth(1).unwrap_or_default())
    }

    fn run(&self) -> Run {
        self.test().run()
    }

    /// Records a snapshot, with no base.
    fn record(&self, command: Command) {
        command.env("INSTA_UPDATE", "always").env("FORGE_AGAINST", "off").run().exits(0);
    }

    /// A revision as reports show it.
    fn shown(&self, name: &str) -> String {
        format!("{name} ({:.7})", self.git(&format!("rev-parse {name}")))
    }

    /// The base's trials of a case in a run.
    fn base_trials(&self, run: &Run, case: &str) -> Vec<Value> {
        let journal = self.read(&format!("{}/journal.jsonl", run.folder()));
        let trials = journal.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let id = json!(format!("asks::{case}"));
        trials.filter(|trial| trial["side"] == "baseline" && trial["case"] == id).collect()
    }
}

/// Starts a repo's suite with the default base.
fn test(repo: &Repo) -> Command {
    repo.test("").env("FORGE_AGAINST", "")
}

trait Git {
    fn git(&self, words: &str) -> String;

    fn git_init(&self) {
        self.git("init --quiet --initial-branch main");
    }
}

impl Git for Repo {
    #[track_caller]
    fn git(&self, words: &str) -> String {
        let settings = "-c user.name=T -c user.email=t@example.com -c commit.gpgsign=false";
        let ran = Command::new("git", self.root()).args(settings).args(words).run();
        ran.exits(0).stdout.trim_end().into()
    }
}
