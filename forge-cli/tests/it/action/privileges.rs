//! Which step gets a key, and which job a token that may write.

use std::fs;

use forge_harness::agent::mock::{Answer, Mock, Received};
use forge_harness_tests::{Command, Repo, Suite};
use serde_json::{Value, json};

use super::{Event, Hosted, runner::Action};
use crate::push::{NEW, Scripted};

const KEY: &str = "sk-made-up-0123456789abcdef";
const PUBLISH: (&str, &str) = ("publish", "true");

impl Hosted {
    /// Asserts that no file in these parts of the storage has `text`.
    #[track_caller]
    fn stores_nowhere(&self, text: &str, parts: &str) {
        let grep = Command::new("grep", &self.storage.path("")).args("-rlF").arg(text);
        grep.args(parts).run().exits(1);
    }
}

#[test]
fn a_key_in_the_environment_reaches_no_build() {
    let mut hosted = Hosted::recorded("a b");
    hosted.set("OPENAI_API_KEY", KEY).set("CARGO_REGISTRIES_OURS_TOKEN", "a-registrys-token-1");
    hosted.repo.write("answer.txt", KEY);
    let ended = hosted.candidate("b=read:answer.txt").pull_request();
    assert!(!ended.is("reject").log.contains(KEY));
    hosted.stores_nowhere(KEY, "builds.env artifacts caches");
    let builds = fs::read_to_string(hosted.storage.path("builds.env")).unwrap();
    assert_eq!(builds.matches("a-registrys-token-1").count(), 2, "the command's and the suite's");
}

#[test]
fn the_secrets_input_reaches_the_suite_alone() {
    let model = Mock::with(|_: &Received| Answer::text("right"));
    let repo = Repo::new(Suite::new("paid").features(&["http", "proxy", "tools"]));
    repo.cases("a b");
    let mut hosted = Hosted::new(repo);
    let secrets = |key| format!("OPENAI_BASE_URL={}\r\n\n  OPENAI_API_KEY={key}\n", model.url());
    hosted.job(Event::Push, &[("secrets", &secrets(KEY))]).is("hold");
    assert!(model.requests().len() >= 4);
    hosted.stores_nowhere(KEY, "builds.env artifacts caches temp");
    hosted.job(Event::Fork, &[("secrets", &secrets(""))]).is("hold").shows("no model was called");

    let malformed = hosted.job(Event::Push, &[("secrets", &format!("A=b\n{KEY}"))]);
    assert!(malformed.log.contains("line 2 of `secrets`") && !malformed.log.contains(KEY));
    for step in Action::read().runs.steps {
        let is_ours = step.run.is_some_and(|script| script.starts_with("forge-harness action "));
        assert!(is_ours || !step.env.contains_key("INPUT_SECRETS"));
    }
}

#[test]
fn the_publishing_job_runs_nothing_that_the_judging_job_could_leave() {
    let server = Scripted::start(&[NEW]);
    let mut hosted = Hosted::recorded("a b");
    hosted.repo.write("forge.toml", "allow_regressions = 5").write(".github/new.yml", "");
    let judged = hosted.candidate("b=no").job(Event::PullRequest, &[("comment", "false")]);
    assert!(judged.is("reject").code != 0 && hosted.has_run());
    assert!(hosted.api.comments("Bot").is_empty());

    let caches = hosted.storage.caches.clone();
    let inputs = [PUBLISH, ("server", &*server.url), ("server-token", "secret")];
    let published = hosted.job(Event::PullRequest, &inputs);
    assert_eq!((published.code, &*published.verdict), (0, "reject"), "{}", published.log);
    assert!(published.log.contains("installing") && !published.log.contains("== Restore"));
    assert!(!hosted.has_run() && hosted.storage.caches == caches);
    let (report, _link) = judged.summary.split_once("[Download").unwrap();
    assert!(report.contains("edits .github/new.yml") && hosted.api.comment().contains(report));
    assert_eq!(server.uploads().len(), 1);
}

#[test]
fn a_forged_or_missing_artifact_is_published_as_text() {
    let mut hosted = Hosted::recorded("a");
    hosted.pull_request().is("hold");
    let artifact = hosted.storage.path("artifacts/forge-harness");
    let contents = artifact.join("contents.json");
    let mut forged: Value = serde_json::from_slice(&fs::read(&contents).unwrap()).unwrap();
    forged["judged"]["notices"] = json!(["<img> @everyone\n::error::forged"]);
    fs::write(&contents, forged.to_string()).unwrap();
    let published = hosted.job(Event::PullRequest, &[PUBLISH]);
    assert!(published.commands().is_empty(), "{}", published.log);
    let comment = hosted.api.comment();
    assert!(comment.contains("forged") && !comment.contains(" @everyone"), "{comment}");

    fs::rename(artifact.join("stored-suite.stored"), hosted.storage.path("outside")).unwrap();
    forged["judged"]["suites"][0]["slug"] = json!(hosted.storage.path("outside"));
    fs::write(&contents, forged.to_string()).unwrap();
    hosted.job(Event::PullRequest, &[PUBLISH]);
    assert!(!hosted.api.comment().contains("HOLD"));

    fs::remove_dir_all(artifact).unwrap();
    assert_eq!(hosted.job(Event::PullRequest, &[PUBLISH]).code, 0);
    assert!(hosted.api.comment().contains("No report was uploaded"));
}
