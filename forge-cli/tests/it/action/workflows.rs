//! The workflows that `init` writes.

use forge_harness_tests::{Command, Repo, checkout};
use serde_json::{Value, json};

use super::runner::Action;
use crate::{cli, commit, git};

fn read(repo: &Repo, name: &str) -> Value {
    serde_saphyr::from_str(&repo.read(&format!(".github/workflows/{name}.yml"))).unwrap()
}

/// The check, the check in shards, and the weekly job.
fn written(repo: &Repo) -> [Value; 3] {
    for words in ["init", "init --name large --shards 3"] {
        cli(repo.root(), words).args("--git https://git.example/harness").run().exits(0);
    }
    ["agent", "large", "agent-drift"].map(|name| read(repo, name))
}

fn jobs(workflow: &Value) -> impl Iterator<Item = &Value> {
    workflow["jobs"].as_object().unwrap().values()
}

fn steps(job: &Value) -> impl Iterator<Item = &Value> {
    job["steps"].as_array().unwrap().iter()
}

#[test]
fn the_check_runs_on_a_new_base_and_is_never_skipped() {
    for workflow in &written(&Repo::empty())[..2] {
        let types = json!(["opened", "synchronize", "reopened", "edited"]);
        assert_eq!(workflow["on"]["pull_request"]["types"], types);
        assert_eq!(workflow["permissions"]["actions"], "read");
        assert_eq!(workflow["permissions"]["pull-requests"], "read");
        let verdict = &workflow["jobs"]["verdict"];
        assert_eq!(verdict["steps"][0]["with"]["fetch-depth"], 0);
        let condition = if verdict["needs"].is_null() { Value::Null } else { json!("always()") };
        assert_eq!(verdict["if"], condition);
    }
}

#[test]
fn no_job_both_runs_a_suite_and_holds_a_token_that_may_write() {
    for workflow in written(&Repo::empty()) {
        for job in jobs(&workflow) {
            let uses = |step: &&Value| step["uses"] == "./.github/actions/forge-harness";
            let judges = steps(job).filter(uses).any(|step| step["with"]["publish"] != true);
            let permissions = job.get("permissions").unwrap_or(&workflow["permissions"]);
            let writes = permissions.to_string().contains("write");
            assert!(!(judges && (writes || job.to_string().contains("server-token"))), "{job:#}");
            assert!(!(writes && job.to_string().contains("API_KEY")), "{job:#}");
            assert!(steps(job).all(|step| !step["env"].to_string().contains("secrets.")));
        }
    }
}

#[test]
fn actions_are_pinned_and_jobs_are_bounded() {
    let mut used = Vec::from_iter(Action::read().runs.steps.into_iter().filter_map(|it| it.uses));
    for workflow in written(&Repo::empty()) {
        assert!(workflow["on"].get("workflow_dispatch").is_some());
        for job in jobs(&workflow) {
            assert!(job["timeout-minutes"].is_number(), "{job:#}");
            used.extend(steps(job).filter_map(|step| Some(step["uses"].as_str()?.into())));
        }
    }
    for action in used.iter().filter(|action| !action.starts_with("./")) {
        assert_eq!(action.split_once('@').unwrap().1.len(), 40, "{action}");
    }
}

#[test]
fn pushes_are_judged_on_the_default_branch_whatever_its_name() {
    for (setup, expected) in [
        (&["branch --move trunk", "switch --quiet --create topic"][..], "trunk"),
        (&["branch --move ours"], "ours"),
        (&["switch --quiet --create topic"], "main"),
        (
            &[
                "update-ref refs/remotes/origin/live HEAD",
                "symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/live",
            ],
            "live",
        ),
    ] {
        let repo = Repo::empty();
        commit(&repo, "first");
        setup.iter().for_each(|words| drop(git(&repo, words)));
        assert_eq!(written(&repo)[0]["on"]["push"]["branches"], json!([expected]));
    }
}

#[test]
fn each_job_that_runs_the_agent_installs_what_it_needs() {
    let package = "[project]\nname = 'bot'\n[build-system]\n";
    for (files, command) in [
        (&[("requirements.txt", "")][..], "pip install -r requirements.txt"),
        (&[("pyproject.toml", package)], "pip install -e ."),
        (&[("pyproject.toml", "[project]\nname = 'bot'")], "--system -r pyproject.toml"),
        (&[("pyproject.toml", package), ("uv.lock", "")], "uv sync --locked"),
        (&[("pyproject.toml", package), ("poetry.lock", "")], "poetry install"),
        (&[("package.json", "{}")], "npm install"),
        (&[("package.json", "{}"), ("package-lock.json", "")], "npm ci"),
        (&[("package.json", "{}"), ("pnpm-lock.yaml", "")], "pnpm install --frozen-lockfile"),
    ] {
        let repo = Repo::empty();
        commit(&repo, "first");
        files.iter().for_each(|(name, text)| _ = repo.write(&format!("bot/{name}"), text));
        cli(&repo.path("bot"), "init --shards 2").run().exits(0);
        for (workflow, job) in [("agent", "shard"), ("agent-drift", "record")] {
            let job = &read(&repo, workflow)["jobs"][job];
            let installs = |step: &Value| {
                step["run"].to_string().contains(command) && step["working-directory"] == "bot"
            };
            assert!(steps(job).any(installs), "{command}\n{job:#}");
        }
    }
}

#[test]
fn a_command_from_a_clone_names_its_remote_and_no_path_or_login() {
    for (remote, url) in [
        ("git@github.com:owner/harness.git", "https://github.com/owner/harness.git"),
        ("https://me:hunter2@git.example/harness", "https://git.example/harness"),
    ] {
        let repo = Repo::empty();
        let init = cli(repo.root(), "init").env("GIT_CONFIG_COUNT", "1");
        let init = init.env("GIT_CONFIG_KEY_0", "remote.origin.url");
        init.env("GIT_CONFIG_VALUE_0", remote).run().exits(0);
        assert!(repo.read("Cargo.toml").contains(&format!("git = \"{url}\", rev = ")));
        let grep = Command::new("grep", repo.root()).args("-rF -e hunter2 -e");
        grep.arg(checkout()).arg(".").run().exits(1);
    }
}

#[test]
fn the_checkout_needs_no_symbolic_links() {
    // Git for Windows writes a link as a text file that holds its target.
    let files = Command::new("git", checkout()).args("ls-files --stage").run();
    assert!(!files.exits(0).stdout.lines().any(|file| file.starts_with("120000")));
}
