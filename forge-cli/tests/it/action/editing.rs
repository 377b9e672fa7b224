//! A pull request's base, title or description is edited.

use std::fs;

use super::{Event, Hosted};

/// A pull request that fails a case, and has passed against a branch on which that case fails too.
fn passed_against_a_lax_branch() -> Hosted {
    let mut hosted = Hosted::recorded("a b");
    fs::remove_file(hosted.repo.path(&hosted.repo.snapshot())).unwrap();
    hosted.repo.record("b=no");
    hosted.main = hosted.commit(&[&hosted.main]);
    hosted.candidate("b=no").pull_request().is("hold");
    hosted
}

#[test]
fn a_new_base_sets_the_bar_even_if_githubs_merge_is_the_old_one() {
    let mut hosted = passed_against_a_lax_branch();
    hosted.job(Event::Retarget, &[]).is("reject").shows("lowers the stored score");
}

#[test]
fn reopening_does_not_bring_the_old_base_back() {
    passed_against_a_lax_branch().job(Event::Reopen, &[]).is("reject");
}

#[test]
fn a_run_from_before_the_base_changed_is_held_to_the_new_one() {
    let mut hosted = passed_against_a_lax_branch();
    hosted.base = "lax";
    hosted.job(Event::Retitle, &[]).is("reject");
    hosted.set("GITHUB_RUN_ATTEMPT", "2").pull_request().is("reject");
}

#[test]
fn a_new_title_repeats_the_run_that_ended_last_whichever_was_queued_first() {
    let mut hosted = Hosted::recorded("a b");
    hosted.pull_request().is("hold");
    hosted.api.list_run(10, Some("failure"));
    hosted.api.list_run(11, None);
    let edited = hosted.job(Event::Retitle, &[]);
    assert_eq!(edited.shows("/actions/runs/10)").code, 101);
}

#[test]
fn a_new_title_does_not_repeat_what_may_be_another_pull_requests_result() {
    let mut hosted = passed_against_a_lax_branch();
    hosted.api.open_twin();
    hosted.job(Event::Retitle, &[]).is("reject");
}

#[test]
fn a_new_title_is_judged_if_github_does_not_tell_the_last_result() {
    let mut hosted = Hosted::recorded("a b");
    let edited = hosted.job(Event::Retitle, &[("token", "one-that-may-not-read")]);
    assert!(edited.is("hold").log.contains("`actions: read`"), "{}", edited.log);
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
    // GitHub cancels a waiting run when a later one joins its queue.
    hosted.runs += 1;
    hosted.api.list_run(hosted.runs, Some("cancelled"));
    hosted.candidate("b=no").job(Event::Retitle, &afresh).is("reject");
    hosted.candidate("").set("GITHUB_RUN_ATTEMPT", "2").job(Event::Retitle, &afresh).is("hold");
}

#[test]
fn shards_that_ran_against_the_old_base_give_no_verdict() {
    let mut hosted = passed_against_a_lax_branch();
    hosted.base = "lax";
    // With this token they go by their event, as they did before the base changed.
    for shard in ["1/2", "2/2"] {
        let inputs = [("shard", shard), ("token", "one-that-may-not-read")];
        hosted.job(Event::PullRequest, &inputs).is("shard");
    }
    let merged =
        hosted.set("GITHUB_RUN_ATTEMPT", "2").job(Event::PullRequest, &[("merge", "true")]);
    merged.is("invalid").shows("re-run all jobs");
}
