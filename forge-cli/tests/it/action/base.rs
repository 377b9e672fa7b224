//! The base branch's agent, as the live baseline of a shallow checkout.

use std::fs;

use forge_harness_tests::{Repo, STORED};

use super::{Event, Hosted};
use crate::share_base_builds;

const KEY: &str = "sk-made-up-0123456789abcdef";

impl Hosted {
    /// One with no snapshot, whose agent's answer to `b` is in a file.
    fn unrecorded(package: &str) -> Self {
        let repo = Repo::empty();
        STORED.write(repo.root(), package);
        repo.cases("a b c d").write("b.txt", "right").cargo("test --no-run").run().exits(0);
        let mut hosted = Self::new(repo);
        let builds = hosted.storage.path("base-builds");
        share_base_builds(&builds);
        hosted.set("FORGE_BASE_DIR", builds.to_str().unwrap()).candidate("b=read:b.txt");
        hosted
    }

    /// Adds the working tree to the default branch's history.
    fn push(&mut self) {
        self.main = self.commit(&[&self.main]);
        self.git(&format!("update-ref refs/heads/default {}", self.main));
    }
}

#[test]
fn with_no_snapshot_changes_shards_and_pushes_get_a_verdict() {
    let mut hosted = Hosted::unrecorded("action-unrecorded");
    let base = format!("{:.7}", hosted.main);
    hosted.pull_request().is("hold").shows(&base);
    hosted.repo.write("b.txt", "wrong");
    hosted.pull_request().is("reject").shows("1 regression");
    hosted.job(Event::MergeGroup, &[("reuse", "false")]).is("reject");
    for shard in ["1/2", "2/2"] {
        let ended = hosted.job(Event::PullRequest, &[("shard", shard), ("reuse", "false")]);
        assert_eq!(ended.verdict, "shard", "{}", ended.log);
    }
    let merged = hosted.job(Event::PullRequest, &[("merge", "true")]);
    merged.is("reject").shows("1 regression").shows(&base);

    hosted.push();
    hosted.job(Event::Push, &[("reuse", "false")]).is("reject").shows(&base);
    // The files are those of the rejected pull request, and the base is another.
    hosted.pull_request().is("hold");
}

#[test]
fn a_change_can_not_switch_its_base_off() {
    let mut hosted = Hosted::unrecorded("action-switch");
    hosted.repo.write("forge.toml", "against = 'default'");
    hosted.merge();
    hosted
        .repo
        .write("b.txt", "wrong")
        .write("forge.toml", "against = 'off'\nbase_setup = 'false'");
    let record = hosted.repo.cargo("test").candidate("b=wrong").env("INSTA_UPDATE", "always");
    record.run().exits(0);
    hosted.pull_request().is("reject").shows("changes against from").shows("only once merged");
    hosted.set("FORGE_AGAINST", "off").pull_request().is("invalid").shows("FORGE_AGAINST is set");

    hosted.set("FORGE_AGAINST", "").set("FORGE_BASE_DIR", "b.txt/nowhere");
    hosted.pull_request().is("invalid").shows("the base branch has no snapshot");
    hosted.job(Event::PullRequest, &[("retired", "stored")]).is("hold").shows("can't be used");
}

#[test]
fn a_base_that_a_doubt_needs_is_built_without_keys() {
    let mut hosted = Hosted::unrecorded("action-keys");
    let seen = hosted.storage.path("setup.env");
    let setup = format!("base_setup = 'env > {}; false'", seen.display());
    hosted.repo.cargo("test").env("INSTA_UPDATE", "always").run().exits(0);
    hosted.repo.write("forge.toml", setup);
    hosted.merge();
    hosted.set("OPENAI_API_KEY", KEY).repo.write("b.txt", "wrong");
    let secrets = ("secrets", "ODDLY_NAMED=made-up-too");
    hosted.job(Event::PullRequest, &[secrets]).is("reject").shows("failed: exit status: 1");
    let seen = fs::read_to_string(seen).unwrap();
    assert!(seen.contains("RUNNER_TEMP") && !seen.contains(KEY) && !seen.contains("made-up-too"));

    // A fork without keys has the replies for the snapshot alone.
    let fork = hosted.set("OPENAI_API_KEY", "").job(Event::Fork, &[]);
    assert!(!fork.is("reject").summary.contains("base_setup"), "{}", fork.summary);
}

#[test]
fn the_scheduled_job_raises_the_alarm_or_the_bar_and_never_lowers_it() {
    let repo = Repo::new(STORED);
    repo.cases("a b c").record("c=no");
    let mut hosted = Hosted::new(repo);
    let (file, record) = (hosted.repo.snapshot(), [("record", "true")]);
    let before = hosted.repo.read(&file);
    let summary =
        hosted.candidate("b=no c=no").job(Event::Push, &record).is("reject").summary.clone();
    assert_eq!(hosted.repo.read(&file), before);

    let entry = summary.split("```").nth(1).unwrap().strip_prefix("toml").unwrap();
    hosted.repo.write("forge.toml", entry.replace("say why this is worth it", "On purpose."));
    hosted.merge();
    hosted.job(Event::Push, &record).is("invalid").shows("would lower the bar of quiz::asks::b");
    assert_eq!(hosted.repo.read(&file), before);

    hosted.candidate("").job(Event::Push, &record).is("promote");
    assert!(!hosted.repo.read(&file).contains(" 0/3"));
}
