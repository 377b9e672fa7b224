//! `action.yml`, step by step, with stand-ins for GitHub's runner, caches, artifacts and API.

#![cfg(unix)]

mod api;
mod bar;
mod base;
mod editing;
mod files;
mod lint;
mod privileges;
mod recordings;
mod reporting;
mod reuse;
mod runner;
mod workflows;

use std::fs;

use api::{Api, READ_ONLY_TOKEN, TOKEN};
use forge_harness_tests::{Command, Repo, STORED};
use runner::{Ended, Job, Storage, Words};
use serde_json::{Value, json};

/// A repository on GitHub. `repo` is both its author's working tree and each job's workspace.
struct Hosted {
    repo: Repo,
    api: Api,
    storage: Storage,
    /// The default branch's commit.
    main: String,
    /// The base branch that events name. GitHub's API always says `default`.
    base: &'static str,
    /// The workflow's `env`.
    variables: Words,
    runs: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Event {
    Push,
    PullRequest,
    /// The pull request's title is edited.
    Retitle,
    /// Its base becomes the default branch, and GitHub's merge is still the one into `main`.
    Retarget,
    /// It is closed and opened again, and the checkout has all history.
    Reopen,
    Fork,
    MergeGroup,
}

impl Hosted {
    /// One whose default branch has the files of `repo`.
    fn new(repo: Repo) -> Self {
        repo.write(".gitignore", "calls.log\n");
        let (api, storage) = (Api::start(), Storage::new());
        let (main, variables) = Default::default();
        let mut hosted = Self { repo, api, storage, main, base: "default", variables, runs: 0 };
        // A base is slow to build, so unless a test gives it a place, the snapshot decides alone.
        hosted.set("FORGE_BASE_DIR", "/dev/null/nowhere").git("init --quiet");
        hosted.merge();
        hosted
    }

    /// One with a snapshot in which these cases pass.
    fn recorded(cases: &str) -> Self {
        let repo = Repo::new(STORED);
        repo.cases(cases).record("");
        Self::new(repo)
    }

    /// Runs git on GitHub's copy.
    fn git(&self, words: &str) -> String {
        let git = Command::new("git", self.repo.root()).env("GIT_DIR", self.storage.path("origin"));
        let git = git
            .env("GIT_WORK_TREE", self.repo.root())
            .args("-c user.name=test -c user.email=test@example.com");
        git.args(words).run().exits(0).stdout.trim().into()
    }

    fn commit(&self, parents: &[&str]) -> String {
        self.git("add --all");
        let parents: String = parents.iter().map(|parent| format!(" -p {parent}")).collect();
        self.git(&format!("commit-tree -m run-{}{parents} {}", self.runs, self.git("write-tree")))
    }

    /// Makes the working tree the default branch.
    fn merge(&mut self) {
        self.main = self.commit(&[]);
        self.git(&format!("update-ref refs/heads/default {}", self.main));
    }

    fn set(&mut self, variable: &str, value: &str) -> &mut Self {
        self.variables.insert(variable.into(), value.into());
        self
    }

    fn candidate(&mut self, script: &str) -> &mut Self {
        self.set("SCRIPT_CANDIDATE", script)
    }

    fn pull_request(&mut self) -> Ended {
        self.job(Event::PullRequest, &[])
    }

    /// Runs the action on a shallow checkout of the working tree.
    fn job(&mut self, event: Event, inputs: &[(&str, &str)]) -> Ended {
        self.runs += 1;
        let (name, commit, payload) = self.event(event);
        self.git(&format!("update-ref refs/heads/checked {commit}"));
        let _ = fs::remove_dir_all(self.repo.path(".git"));
        let origin = format!("remote add origin file://{}", self.storage.path("origin").display());
        let fetch = match event {
            Event::Reopen => "fetch --quiet origin",
            _ => "fetch --quiet --depth=1 origin checked",
        };
        for words in ["init --quiet", &origin, fetch, "reset --quiet origin/checked"] {
            Command::new("git", self.repo.root()).args(words).run().exits(0);
        }
        fs::write(self.storage.path("event.json"), payload.to_string()).unwrap();
        let mut variables = self.variables.clone();
        let github = [
            ("CI", "true"),
            ("GITHUB_ACTIONS", "true"),
            ("GITHUB_API_URL", &self.api.url),
            ("GITHUB_EVENT_NAME", name),
            ("GITHUB_EVENT_PATH", &self.storage.path("event.json").display().to_string()),
            ("GITHUB_REPOSITORY", "owner/bot"),
            ("GITHUB_RUN_ID", &self.runs.to_string()),
            ("GITHUB_SERVER_URL", "http://127.0.0.1"),
            ("NO_PROXY", "127.0.0.1"),
        ];
        variables.extend(github.map(|(name, value)| (name.into(), value.into())));
        variables.entry("GITHUB_RUN_ATTEMPT".into()).or_insert("1".into());
        let token = if event == Event::Fork { READ_ONLY_TOKEN } else { TOKEN };
        self.api.list_run(self.runs, None);
        let ended = Job::new(&mut self.storage, self.repo.root(), variables, token).run(inputs);
        self.api.list_run(self.runs, Some(if ended.code == 0 { "success" } else { "failure" }));
        ended
    }

    /// Its name, the commit that is checked out, and its payload.
    fn event(&self, event: Event) -> (&'static str, String, Value) {
        let head = self.commit(&[&self.main]);
        let from = match event {
            Event::Push => return ("push", self.main.clone(), json!({})),
            Event::MergeGroup => {
                return ("merge_group", head, json!({"merge_group": {"base_sha": self.main}}));
            }
            Event::PullRequest | Event::Retitle | Event::Retarget | Event::Reopen => "owner/bot",
            Event::Fork => "outsider/bot",
        };
        let pull = json!({
            "number": 7,
            "title": "$(touch hacked) ::error::",
            // Stale, as GitHub's may be.
            "base": {"sha": "0".repeat(40), "ref": self.base, "repo": {"full_name": "owner/bot"}},
            "head": {"sha": head, "ref": "change", "repo": {"full_name": from}},
        });
        let (action, changes) = match event {
            Event::Retitle => ("edited", json!({"title": {"from": "Draft"}})),
            Event::Retarget => ("edited", json!({"base": {"ref": {"from": "lax"}}})),
            Event::Reopen => ("reopened", Value::Null),
            _ => ("synchronize", Value::Null),
        };
        let payload = json!({"action": action, "changes": changes, "pull_request": pull});
        ("pull_request", self.commit(&[&self.main, &head]), payload)
    }

    fn has_run(&self) -> bool {
        !self.repo.take_calls().is_empty()
    }
}

impl Ended {
    /// Asserts the output, and the exit code that goes with it.
    #[track_caller]
    fn is(&self, verdict: &str) -> &Self {
        let code = match verdict {
            "reject" => 101,
            "invalid" => 2,
            _ => 0,
        };
        assert_eq!((&*self.verdict, self.code), (verdict, code), "{}\n{}", self.log, self.summary);
        self
    }

    /// Asserts that the summary has `text`, in code spans or not.
    #[track_caller]
    fn shows(&self, text: &str) -> &Self {
        let summary = &self.summary;
        assert!(summary.replace('`', "").contains(text), "expected {text:?}\n{summary}");
        self
    }
}
