//! `forge-harness worker` and `jobs`, with real git, cargo and signals, and local bare remotes.

mod compose;
mod crashes;
mod guards;
mod queueing;

use std::{
    fs::{self, File},
    io,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use forge_harness_tests::{Command, Repo, Run, Running, Suite, checkout, scratch};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::TestDatabase;

const IMPROVED: Suite = Suite::new("improved").features(&["http", "proxy", "tools"]);
const SPEC: &str = "know art\nknow law\n";

/// Logs a step, and blocks in the first that matches `hold`. While blocked, it keeps `alive` open.
const STEP: &str = r#"#!/bin/sh
cd "$AROUND"
echo "$WORKER $1" >>steps
read -r pattern <hold
case "$1" in $pattern) mkdir held 2>/dev/null || exit 0 ;; *) exit 0 ;; esac
echo "$WORKER" >holder.new && mv holder.new holder
exec 3>alive
n=0; while grep -qsx "$WORKER" holder && test $((n += 1)) -lt 18000; do sleep 0.05; done
echo "let go" >&3
"#;

/// A proposer that adds maths to the spec, and then music.
const PROPOSE: &str = r#"#!/bin/sh
env >"$AROUND/proposer.env"
if grep -q 'know maths'; then topics='maths music'; else topics=maths; fi
"$AROUND/step" "propose $topics"
printf 'know %s\n' art law $topics
"#;

/// A database, an agent's repository in `agent/` with the remotes `a.git` and `b.git`, and workers
/// that each have a folder of their own, as on different machines.
struct Fleet {
    around: Repo,
    database: TestDatabase,
}

/// A process that is blocked in a step.
struct Held {
    worker: String,
    alive: File,
}

impl Held {
    /// Waits for it to be killed, and fails if it is released instead.
    fn dies(self) {
        assert_eq!(io::read_to_string(self.alive).unwrap(), "", "it outlived its worker");
    }

    fn goes_on(self) {
        assert_eq!(io::read_to_string(self.alive).unwrap(), "let go\n");
    }
}

impl Fleet {
    /// Its workers list the repo `a`, and have this lease.
    fn new(lease: &str) -> Self {
        let fleet = Self { around: Repo::empty(), database: TestDatabase::new() };
        let (around, agent) = (&fleet.around, fleet.around.path("agent"));
        IMPROVED.write(&agent, "fleet-agent");
        // A source that is the same old file in every clone is compiled only once.
        fs::remove_file(agent.join("tests/improved.rs")).unwrap();
        symlink(checkout().join("tests/suites/improved.rs"), agent.join("tests/improved.rs"))
            .unwrap();
        let row = |(topic, n): (&str, u32)| {
            let (input, expected) = (format!("{topic} {n}"), format!("SECRET{n}"));
            let row = json!({"id": n, "input": input, "expected": expected, "held_out": n == 15});
            format!("{row}\n")
        };
        let rows =
            ["art", "maths", "maths", "music", "music", "law"].into_iter().zip(10..).map(row);
        around.write("agent/tests/cases.jsonl", rows.collect::<String>());
        around.write("agent/AGENT.md", SPEC).write("steps", "").write("hold", "nothing\n");
        fleet.script("step", STEP);
        fleet.script("propose", PROPOSE);
        fleet.git("-C agent init --quiet --initial-branch main");
        fleet.commit();
        for repo in ["a", "b"] {
            fleet.git(&format!("clone --quiet --bare agent {repo}.git"));
            for (hook, step) in [("pre-receive", "pushing"), ("post-receive", "pushed")] {
                let script =
                    format!("#!/bin/sh\nread old new name\n\"$AROUND/step\" \"{step} $name\"");
                fleet.script(&format!("{repo}.git/hooks/{hook}"), &script);
            }
        }
        around.write("worker.toml", format!("lease = '{lease}'\n"));
        fleet.list("a", "");
        fleet
    }

    /// Adds a repo to the workers' configuration, with these further settings.
    fn list(&self, repo: &str, more: &str) {
        let proposer = r#"proposer_command = '"$AROUND/propose"'"#;
        let before = self.around.read("worker.toml");
        let added = format!("[repos.{repo}]\nurl = '{repo}.git'\n{proposer}\n{more}\n");
        self.around.write("worker.toml", before + &added);
    }

    fn script(&self, path: &str, text: &str) {
        self.around.write(path, text);
        fs::set_permissions(self.around.path(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Sets the variables that every command here needs.
    fn equip(&self, command: Command) -> Command {
        (command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("AROUND", self.around.root()))
            .env("CARGO_TARGET_DIR", self.around.path("unused"))
            .env("SCRIPT_SHELL", r#"exec "$AROUND/step" "trial ${FORGE_PLAN#*/loops/}""#)
            .env("FORGE_CONCURRENCY", "1")
    }

    #[track_caller]
    fn git(&self, words: &str) -> String {
        let run = self.equip(Command::new("git", self.around.root())).args(words).run();
        run.exits(0).stdout.trim_end().into()
    }

    fn commit(&self) {
        self.git("-C agent add --all");
        self.git("-C agent -c user.name=test -c user.email=test@localhost commit --quiet -m Edit");
    }

    fn cli(&self, words: &str) -> Command {
        let command = self.equip(crate::cli(self.around.root(), words));
        command.env("FORGE_DATABASE_URL", self.database.url())
    }

    fn worker(&self, name: &str) -> Command {
        share_builds(&self.around.path(name).join("0"));
        self.cli(&format!("worker --name {name} --folder {name}")).env("WORKER", name)
    }

    /// Runs a worker until no job is left.
    #[track_caller]
    fn finish(&self, name: &str) -> Run {
        let run = self.worker(name).arg("--until-idle").run();
        run.exits(0);
        run
    }

    #[track_caller]
    fn add(&self, words: &str) -> String {
        let run = self.cli("jobs add").args(words).run();
        run.exits(0).stdout.trim().into()
    }

    #[track_caller]
    fn job(&self, id: &str) -> Value {
        let run = self.cli("jobs list --json --limit 99").run();
        let listed: Value = serde_json::from_str(&run.exits(0).stdout).unwrap();
        listed["jobs"].as_array().unwrap().iter().find(|job| job["id"] == id).unwrap().clone()
    }

    /// The job, which must be in this state after so many attempts.
    #[track_caller]
    fn expect(&self, id: &str, state: &str, attempts: u32) -> Value {
        let job = self.job(id);
        assert!(job["state"] == state && job["attempts"] == attempts, "{job:#}");
        job
    }

    #[track_caller]
    fn expect_failure(&self, id: &str, attempts: u32, reason: &str) {
        let job = self.expect(id, "failed", attempts);
        assert!(job["reason"].as_str().unwrap().contains(reason), "{job:#}");
    }

    /// The job's branch has one commit for each of these topics, and each was pushed once.
    #[track_caller]
    fn expect_branch(&self, repo: &str, id: &str, topics: &[&str]) {
        let (git, branch) = (|words| self.git(&format!("-C {repo}.git {words}")), branch(id));
        let learnt: String = topics.iter().map(|topic| format!("know {topic}\n")).collect();
        assert_eq!(git(format!("show {branch}:AGENT.md")) + "\n", SPEC.to_owned() + &learnt);
        assert_eq!(git(format!("rev-list main..{branch}")).lines().count(), topics.len());
        assert_eq!(self.steps(&format!("pushed refs/heads/{branch}")), topics.len());
        let job = self.job(id);
        assert_eq!(job["commit"], git(format!("rev-parse {branch}")));
        assert_eq!(job["loop"]["commits"], topics.len());
    }

    /// How many steps have this text in them.
    fn steps(&self, text: &str) -> usize {
        self.around.read("steps").lines().filter(|line| line.contains(text)).count()
    }

    /// Makes the next step that matches this shell pattern block.
    fn hold(&self, pattern: &str) {
        self.let_go();
        let _ = fs::remove_file(self.around.path("alive"));
        Command::new("mkfifo", self.around.root()).arg("alive").run().exits(0);
        self.around.write("hold", format!("{pattern}\n"));
    }

    fn let_go(&self) {
        self.around.write("hold", "nothing\n");
        let _ = fs::remove_file(self.around.path("holder"));
        let _ = fs::remove_dir(self.around.path("held"));
    }

    /// Waits for a step to block, while `worker` runs.
    #[track_caller]
    fn held(&self, worker: Running) -> (Running, Held) {
        let worker = worker.until(|| self.around.has("holder"));
        let alive = File::open(self.around.path("alive")).unwrap();
        (worker, Held { worker: self.around.read("holder").trim().into(), alive })
    }

    /// Starts a worker, and waits until it blocks in a step.
    #[track_caller]
    fn run_to(&self, name: &str, pattern: &str) -> (Running, Held) {
        self.hold(pattern);
        self.held(self.worker(name).spawn())
    }

    /// Starts a worker, and kills it alone with SIGKILL in a step.
    #[track_caller]
    fn kill_at(&self, name: &str, pattern: &str) {
        let (worker, held) = self.run_to(name, pattern);
        drop(worker);
        held.dies();
    }

    /// The name of apalis's table.
    fn table(&self) -> &str {
        if self.database.is_postgres() { "apalis.jobs" } else { "Jobs" }
    }
}

fn branch(id: &str) -> String {
    format!("forge/job-{id}")
}

fn pid(running: &Running) -> Pid {
    Pid::from_raw(running.id().try_into().unwrap()).unwrap()
}

fn signal(running: &Running, signal: Signal) {
    kill_process(pid(running), signal).unwrap();
}

/// Makes the worker in `folder` use the shared target folder, where the harness is already built.
fn share_builds(folder: &Path) {
    for repo in ["a", "b"].map(|repo| folder.join(repo)) {
        if !repo.exists() {
            fs::create_dir_all(&repo).unwrap();
            symlink(scratch().ancestors().nth(2).unwrap(), repo.join("target")).unwrap();
        }
    }
}
