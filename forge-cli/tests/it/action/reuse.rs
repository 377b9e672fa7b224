//! Verdicts and model calls that earlier runs left, and shards.

use std::fs;

use forge_harness::agent::mock::{Answer, Mock, Received};
use forge_harness_tests::{Repo, STORED, Suite};
use serde_json::json;

use super::{Event, Hosted};

#[test]
fn a_docs_only_change_costs_nothing_unless_something_reads_the_docs() {
    let mut hosted = Hosted::recorded("a b");
    hosted.job(Event::Push, &[]).is("hold");
    assert!(hosted.has_run());
    hosted
        .repo
        .write("README.md", "Hello.")
        .write("docs/guide.md", "Hello.")
        .write("site/index.html", "");
    hosted
        .job(Event::PullRequest, &[("ignore", "site/**")])
        .is("hold")
        .shows("the verdict of run 1");
    assert!(!hosted.has_run());

    let edits =
        [("AGENT.md", "Be brief."), ("agent.py", "index('docs')"), ("docs/guide.md", "Bye.")];
    for (path, text) in edits {
        hosted.repo.write(path, text);
        hosted.pull_request().is("hold");
        assert!(hosted.has_run(), "{path}");
    }
    hosted.set("AGENT_MODEL", "larger").pull_request().is("hold");
    assert!(hosted.has_run());
}

#[test]
fn a_reject_is_not_rolled_again_and_an_invalid_run_is() {
    let mut hosted = Hosted::recorded("a b");
    hosted.set("FORGE_TRIAL_RETRIES", "0").candidate("b=error").pull_request().is("invalid");
    hosted.candidate("*=panic").pull_request().is("reject").shows("gave no reply");
    hosted.candidate("b=no").pull_request().is("reject");
    assert!(hosted.has_run());
    hosted.candidate("").pull_request().is("reject").shows("the verdict of run 3");
    assert!(!hosted.has_run());
    hosted.job(Event::PullRequest, &[("reuse", "false")]).is("hold");
}

#[test]
fn shards_are_merged_and_their_verdict_is_reused() {
    let mut hosted = Hosted::recorded("a b c d e f");
    let shard = |hosted: &mut Hosted, which| hosted.job(Event::PullRequest, &[("shard", which)]);
    let merge = |hosted: &mut Hosted| hosted.job(Event::PullRequest, &[("merge", "true")]);
    hosted.repo.write("forge.toml", "allow_regressions = 1");
    merge(&mut hosted).is("invalid").shows("no shard of this suite has finished");
    let first = shard(hosted.candidate("b=no"), "1/2");
    merge(&mut hosted).is("invalid").shows("shard 2/2 is missing");
    let second = shard(&mut hosted, "2/2");
    assert_eq!([first.verdict, second.verdict], ["shard"; 2]);
    assert_eq!(first.code + second.code, 101);
    let merged = merge(&mut hosted);
    assert_eq!(merged.is("reject").summary.matches("allow_regressions").count(), 1);
    assert!(hosted.has_run() && hosted.api.comment().contains("1 regression"));

    fs::remove_dir_all(hosted.storage.path("artifacts")).unwrap();
    for which in ["1/2", "2/2"] {
        shard(hosted.candidate(""), which).is("shard");
    }
    merge(&mut hosted).is("reject").shows("nothing ran");
    assert!(!hosted.has_run());
}

#[test]
fn a_fork_with_no_key_replays_or_fails() {
    let model = Mock::with(|_: &Received| Answer::text("right"));
    let repo = Repo::new(Suite::new("paid").features(&["http", "proxy", "tools"]));
    repo.cases("a b").write("forge.toml", "allow_unmeasured = 1");
    let mut hosted = Hosted::new(repo);
    hosted.set("OPENAI_BASE_URL", &model.url()).set("OPENAI_API_KEY", "a-key-for-the-mock");
    hosted.job(Event::Push, &[]).is("hold");
    let paid = model.requests().len();
    assert!(paid >= 4);

    hosted.set("OPENAI_API_KEY", "").repo.write("notes.txt", "No prompt changes.");
    hosted.job(Event::Fork, &[]).is("hold").shows("replayed from the cache");
    hosted.repo.cases("a b unseen");
    hosted.job(Event::Fork, &[]).is("invalid");
    assert_eq!(model.requests().len(), paid);
}

#[test]
fn local_models_are_kept_once() {
    let mut hosted = Hosted::recorded("a");
    let seed = hosted.storage.path("caches/forge-models.earlier");
    fs::create_dir_all(&seed).unwrap();
    fs::write(seed.join("model.onnx"), "weights").unwrap();
    hosted.storage.caches.push("forge-models.earlier".into());
    for _ in 0..2 {
        hosted.pull_request().is("hold");
    }
    let kept = hosted.storage.caches.iter().filter(|key| key.starts_with("forge-models."));
    let [_, key] = Vec::from_iter(kept)[..] else { panic!("{:?}", hosted.storage.caches) };
    assert!(hosted.storage.path(&format!("caches/{key}/model.onnx")).is_file());
}

#[test]
#[cfg(unix)]
fn files_behind_links_count_as_settings_and_as_inputs() {
    let mut hosted = Hosted::recorded("a b");
    hosted.repo.write("shared.toml", "min_score = 0.5").write("docs/faq.md", "Hello.");
    for (target, link) in [("shared.toml", "forge.toml"), ("docs/faq.md", "faq.md")] {
        std::os::unix::fs::symlink(target, hosted.repo.path(link)).unwrap();
    }
    hosted.job(Event::Push, &[]).is("hold");
    assert!(hosted.has_run());
    hosted.repo.write("docs/faq.md", "Bye.");
    hosted.pull_request().is("hold");
    assert!(hosted.has_run());
}

#[test]
fn a_reject_stands_whatever_words_are_in_its_reasons() {
    let repo = Repo::new(STORED);
    let row = |id| json!({"id": id, "input": id, "expected": "right", "tags": ["gave no reply"]});
    repo.rows(["a", "b"].map(row)).record("");
    repo.write("forge.toml", "[min_tag_score]\n'gave no reply' = 1.0");
    let mut hosted = Hosted::new(repo);
    hosted.candidate("b=no").pull_request().is("reject").shows("gave no reply");
    hosted.candidate("").pull_request().is("reject").shows("the verdict of run 1");
}
