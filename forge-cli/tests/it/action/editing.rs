//! A pull request's base, title or description is edited.

use std::fs;

use super::{Event, Hosted};

#[test]
fn a_new_base_sets_the_bar_even_if_githubs_merge_is_the_old_one() {
    let mut hosted = Hosted::recorded("a b");
    fs::remove_file(hosted.repo.path(&hosted.repo.snapshot())).unwrap();
    hosted.repo.record("b=no");
    // A branch off the default one, on which the case fails.
    hosted.main = hosted.commit(&[&hosted.main]);
    hosted.candidate("b=no").pull_request().is("hold");
    hosted.job(Event::Retarget, &[]).is("reject").shows("lowers the stored score");
}

#[test]
fn a_new_title_repeats_the_last_result_and_runs_nothing() {
    let mut hosted = Hosted::recorded("a b");
    hosted.set("FORGE_TRIAL_RETRIES", "0");
    for (script, code) in [("b=error", 101), ("b=no", 101), ("", 0)] {
        let first = hosted.candidate(script).job(Event::PullRequest, &[("reuse", "false")]);
        assert!(hosted.has_run() && (first.code == 0) == (code == 0), "{}", first.log);
        let (run, comment) = (hosted.runs, hosted.api.comment());
        // No kept verdict would fit: the base branch has moved on.
        hosted.repo.write("notes.txt", script);
        hosted.merge();
        let edited = hosted.candidate("").job(Event::Retitle, &[]);
        assert_eq!((edited.code, &*edited.verdict), (code, "unchanged"), "{}", edited.log);
        edited.shows(&format!("/actions/runs/{run})"));
        assert!(!hosted.has_run() && hosted.api.comment() == comment);
    }
}

#[test]
fn a_new_title_is_judged_where_there_is_no_result_to_repeat() {
    let mut hosted = Hosted::recorded("a b");
    let afresh = [("reuse", "false")];
    hosted.job(Event::Retitle, &afresh).is("hold");
    // As GitHub cancels a run that waits, when a later one joins its queue.
    hosted.runs += 1;
    hosted.api.list_run(hosted.runs, Some("cancelled"));
    hosted.candidate("b=no").job(Event::Retitle, &afresh).is("reject");

    let refused = hosted.candidate("").job(Event::Retitle, &[("token", "one-that-may-not-read")]);
    refused.is("invalid").shows("permission to read actions");
    hosted.set("GITHUB_RUN_ATTEMPT", "2").job(Event::Retitle, &afresh).is("hold");
}
