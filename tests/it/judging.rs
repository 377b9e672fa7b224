//! Judges in a run: the snapshot, outages, and the pairwise comparison.

use forge_harness::agent::mock::{Answer, Mock, Received};
use forge_harness_tests::{Repo, Suite};
use serde_json::json;

use crate::paying::{numbered, on, once, trials};

pub const JUDGED: Suite = Suite::new("judged").features(&["http", "proxy", "tools"]);
pub const NOT_RUDE: &str = r#"{"reason": "It is civil.", "pass": false}"#;
const PAIRWISE: &str = "[pairwise]\nmodel = 'referee'\nrubric = 'Is fresh.'\n";

fn better(which: &str) -> Answer {
    Answer::text(json!({"reason": "It is fresher.", "better": which}).to_string())
}

/// A pairwise judge that prefers the candidate, wherever it stands.
fn fair(request: &Received) -> Answer {
    let at = |words| request.question().find(words).unwrap();
    better(if at("says new") < at("says old") { "first" } else { "second" })
}

#[test]
fn an_edited_rubric_or_another_judge_makes_the_snapshot_out_of_date() {
    let (mock, repo) = (Mock::with(|_| NOT_RUDE), Repo::new(JUDGED));
    repo.cases("a").write("rubric.txt", "is rude");
    on(&repo, &mock).env("INSTA_UPDATE", "always").run().exits(0);
    on(&repo, &Mock::with(|_| NOT_RUDE)).run().holds();

    let changed = "its check `not_rubric` changed";
    on(&repo, &mock).env("SCRIPT_JUDGE", "other").run().is_invalid().says(changed);
    repo.write("rubric.txt", "is very rude");
    on(&repo, &mock).run().is_invalid().says("the snapshot is out of date").says(changed);
}

#[test]
fn a_judge_sees_the_question_is_cached_and_is_not_the_agents_cost() {
    let (mock, repo) = (Mock::with(|_| NOT_RUDE), Repo::new(JUDGED));
    repo.cases("whereabouts").write("rubric.txt", "is rude");
    let run = once(&repo, &mock).run();
    for trial in trials(&repo, run.holds()) {
        assert_eq!((trial.transcript.calls.len(), trial.other_calls.len()), (0, 1));
        assert_eq!(trial.checks[1].1.why, "It is civil.");
    }
    once(&repo, &mock).run().holds();
    assert_eq!(mock.requests().len(), 2);
    assert!(mock.requests()[0].question().contains("whereabouts"));
}

#[test]
fn a_judge_that_is_down_or_gives_no_verdict_is_never_green_under_not() {
    let repo = Repo::new(JUDGED);
    repo.cases("a").write("rubric.txt", "is rude");
    once(&repo, &Mock::with(|_| Answer::error(500, "melted"))).run().is_invalid().says("melted");
    once(&repo, &Mock::with(|_| "Hmm.")).run().is_invalid().says("no usable answer in 3 attempts");
}

#[test]
fn a_pairwise_preference_is_reported_and_cached_and_promotes_nothing() {
    let (mock, repo) = (Mock::with(fair), Repo::new(JUDGED));
    repo.cases("a b same").write("forge.toml", PAIRWISE);
    let run = on(&repo, &mock).run();
    run.holds().says("candidate 2, baseline 0, ties 1; flip rate 0%").reports("/spend/calls", 4);
    run.reports("/pairwise/cases/0/preference", "candidate");
    run.reports("/pairwise/cases/2/preference", "identical");
    on(&repo, &mock).run().holds().reports("/pairwise/candidate", 2);
    assert_eq!(mock.requests().len(), 4);
    assert!(mock.requests()[0].system().contains("Is fresh."));
}

#[test]
fn a_pairwise_judge_that_always_picks_the_first_gives_ties_and_a_flip_rate() {
    let (mock, repo) = (Mock::with(|_| better("first")), Repo::with_cases(JUDGED, "a b c"));
    let run = once(&repo, &mock).env("FORGE_PAIRWISE", "{model = 'referee'}").run();
    run.holds().says("candidate 0, baseline 0, ties 3; flip rate 100%");
    run.reports("/pairwise/flips", 3).reports("/pairwise/flip_rate", 1.0);
}

#[test]
fn a_pairwise_judge_that_is_down_or_refuses_leaves_the_verdict_alone() {
    let repo = numbered(JUDGED, 40);
    repo.write("forge.toml", format!("concurrency = 2\nretry.times = 0\n{PAIRWISE}"));
    for status in [500, 401] {
        let mock = Mock::with(move |_| Answer::error(status, "melted"));
        once(&repo, &mock).run().holds().says("not judged 40").says("melted");
        assert!(mock.requests().len() < 12, "it was asked on and on");
    }
}

#[test]
fn pairwise_judging_keeps_to_the_budget() {
    let (mock, repo) = (Mock::with(fair), Repo::new(JUDGED));
    repo.cases("a b c")
        .write("forge.toml", format!("concurrency = 1\nbudget.calls = 3\n{PAIRWISE}"));
    once(&repo, &mock).run().holds().says("candidate 1, baseline 0, ties 0, not judged 2");
    assert_eq!(mock.requests().len(), 3);
}

#[cfg(unix)]
#[test]
fn ctrl_c_ends_pairwise_judging_and_is_no_pass() {
    let mock = Mock::with(|_| better("tie").delay(std::time::Duration::from_secs(600)));
    let repo = Repo::new(JUDGED);
    repo.cases("a").write("forge.toml", PAIRWISE);
    let running = once(&repo, &mock).spawn().until(|| !mock.requests().is_empty());
    running.interrupt().wait().is_invalid().reports("/pairwise/error", "the run was interrupted");
}
