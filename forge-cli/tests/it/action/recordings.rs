//! The default branch's recordings, which pull requests replay.

use std::fs;

use forge_harness::agent::mock::Mock;

use super::{Event, Hosted};
use crate::{KEY, told};

fn hosted(model: &Mock) -> Hosted {
    let repo = told(model, "a b c");
    fs::remove_dir_all(repo.path(".forge")).unwrap();
    let mut hosted = Hosted::new(repo);
    hosted.set("OPENAI_BASE_URL", &model.url()).set("OPENAI_API_KEY", KEY);
    hosted
}

#[test]
fn a_change_that_reaches_nothing_costs_nothing_and_what_is_merged_runs_live() {
    let model = crate::forgetful_model();
    let mut hosted = hosted(&model);
    hosted.repo.write("early.txt", "");
    hosted.pull_request().is("hold").shows("there is no recording of the base");
    hosted.merge();
    hosted.job(Event::Push, &[]).is("hold");
    let paid = model.requests().len();

    for (event, key) in [(Event::PullRequest, KEY), (Event::MergeGroup, KEY), (Event::Fork, "")] {
        hosted.repo.write("notes.txt", hosted.runs.to_string());
        hosted.set("OPENAI_API_KEY", key);
        hosted.job(event, &[]).is("hold").shows("the change reaches no case");
    }
    assert_eq!(model.requests().len(), paid);

    // A mask counts only once it is merged, or it could hide the change that brings it.
    hosted
        .repo
        .write("AGENT.md", "Forget b.")
        .write("forge.toml", "mask = ['Forget b.|Be brief.']");
    hosted.job(Event::Fork, &[]).is("invalid").shows("+ Forget b.");
    hosted.set("OPENAI_API_KEY", KEY).pull_request().is("reject");

    hosted.repo.write("AGENT.md", "Be brief.").write("forge.toml", "");
    hosted.merge();
    let paid = model.requests().len();
    hosted.job(Event::Push, &[]).is("hold");
    // One live trial a case. The others that a recording needs are carried over.
    assert_eq!(model.requests().len(), paid + 3);
}

#[test]
fn each_shard_replays_its_own_cases() {
    let model = crate::forgetful_model();
    let mut hosted = hosted(&model);
    let sharded = |hosted: &mut Hosted, event| {
        for shard in ["1/2", "2/2"] {
            hosted.job(event, &[("shard", shard)]).is("shard");
        }
        hosted.job(event, &[("merge", "true")])
    };
    sharded(&mut hosted, Event::Push).is("hold");
    let paid = model.requests().len();
    hosted.repo.write("notes.txt", "");
    sharded(&mut hosted, Event::PullRequest).is("hold").shows("3 of 3 cases replay");
    assert_eq!(model.requests().len(), paid);
}
