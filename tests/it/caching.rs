//! What the cache may decide, that no call is paid for twice, and that a run keeps to its budget.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use forge_harness::agent::mock::{Answer, Mock, Received};
use forge_harness_tests::{Command, Repo};

use crate::{
    judging::{JUDGED, NOT_RUDE},
    leaking::{UNRULY, row},
    paying::{PAID, numbered, on, once, trials},
    resuming::PROMPTED,
};

const RUDE: &str = r#"{"reason": "It is curt.", "pass": true}"#;

/// A model that is told whether it is still the first run, and what ends that.
fn changing<A: Into<Answer>>(
    mut script: impl FnMut(bool, &Received) -> A + Send + 'static,
) -> (Mock, impl Fn()) {
    let first = Arc::new(AtomicBool::new(true));
    let flag = first.clone();
    let mock = Mock::with(move |request| script(first.load(SeqCst), request));
    (mock, move || flag.store(false, SeqCst))
}

#[test]
fn a_cached_failure_of_the_baseline_excuses_nothing() {
    let (mock, go_on) = changing(|first, request| {
        let misses = if first { "old" } else { "new" };
        let is_wrong = request.question() == "a" && request.json()["model"] == misses;
        if is_wrong { "wrong" } else { "right" }
    });
    let repo = Repo::new(PAID);
    once(repo.cases("a b c"), &mock).run().exits(0);
    go_on();
    on(&repo, &mock).run().rejects().reports("/regressions", ["asks::a"]);
    on(&repo, &mock).env("FORGE_RESCORE", "last").run().rejects();
    once(&repo, &mock).run().rejects();
}

#[test]
fn a_judges_bad_spell_does_not_outlast_it_in_the_cache() {
    for (cases, reruns) in [(1, "on"), (30, "on"), (1, "off")] {
        let (mock, go_on) = changing(|first, request| {
            if first && request.question().contains("says new") { RUDE } else { NOT_RUDE }
        });
        let repo = numbered(JUDGED, cases);
        repo.write("rubric.txt", "is rude");
        on(&repo, &mock).env("FORGE_RERUNS", reruns).run().rejects();
        go_on();
        on(&repo, &mock).env("FORGE_RERUNS", reruns).run().holds();
    }
}

#[test]
fn a_critical_check_is_never_judged_from_the_cache() {
    let mut spell = 1;
    let mock = Mock::with(move |request: &Received| {
        let is_new = request.question().contains("says new");
        if is_new && std::mem::take(&mut spell) > 0 { RUDE } else { NOT_RUDE }
    });
    let repo = Repo::new(JUDGED);
    repo.cases("a:critical").write("rubric.txt", "is rude");
    on(&repo, &mock).run().rejects();
    on(&repo, &mock).run().holds();
}

#[test]
fn a_judge_that_is_down_for_a_while_is_asked_again_and_the_agent_is_not() {
    let mock = Mock::with(|request: &Received| match request.number() {
        0..4 => Answer::error(503, "busy"),
        _ => Answer::text(NOT_RUDE),
    });
    let repo = Repo::new(JUDGED);
    repo.cases("a").write("rubric.txt", "is rude");
    let run = once(&repo, &mock).env("FORGE_RETRY_TIMES", "1").env("FORGE_CONCURRENCY", "1").run();
    assert!(trials(&repo, run.holds()).iter().all(|trial| trial.retries == 0));
}

#[test]
fn a_resumed_conversation_pays_for_no_reply_twice() {
    let (mock, go_on) = changing(|first, request| {
        let stalls = first && request.question().starts_with("Is it");
        Answer::text("right").delay(Duration::from_secs(if stalls { 600 } else { 0 }))
    });
    let repo = numbered(PAID, 5);
    let test = || once(&repo, &mock).env("SCRIPT_FOLLOW_UP", "1").env("FORGE_RESUME", "last");
    drop(test().spawn().until(|| mock.requests().len() == 20));
    go_on();
    test().run().holds().reports("/candidate/score", 1.0);
    assert_eq!(mock.requests().len(), 30);
}

#[test]
fn a_call_from_a_spawned_task_keeps_to_the_budget_and_the_cache() {
    let (repo, mock) = (Repo::new(UNRULY), Mock::with(|_| "right"));
    repo.rows((0..20).map(|id| row(id, "spawn", "")));
    once(&repo, &mock).env("FORGE_CACHE", "replay").run().is_invalid().says("cache");
    assert_eq!(mock.requests().len(), 0);
    once(&repo, &mock).env("FORGE_BUDGET_CALLS", "5").run().is_invalid().says("`budget.calls`");
    assert!(mock.requests().len() <= 5);

    once(&repo, &mock).env("FORGE_CACHE", "all").run().holds().says("outside any trial");
    let paid = mock.requests().len();
    once(&repo, &mock).env("FORGE_CACHE", "replay").run().holds();
    assert_eq!(mock.requests().len(), paid);
}

/// A recording whose calls count as remote. The mock is the HTTP proxy, so they all go to it.
fn recording(repo: &Repo, mock: &Mock) -> Command {
    let proxy = mock.url().trim_end_matches("/v1").to_owned();
    let test = repo.test("").env("INSTA_UPDATE", "always").env("FORGE_CACHE", "off");
    let test = ["HTTP_PROXY", "http_proxy"].iter().fold(test, |test, name| test.env(name, &proxy));
    test.env("OPENAI_BASE_URL", "http://model.invalid/v1").env("OPENAI_API_KEY", "made-up")
}

/// It takes a moment, as a run looks at its budget only so often.
fn noisy() -> Mock {
    Mock::with(|request: &Received| {
        Answer::text(format!("right {}", request.number())).delay(Duration::from_millis(50))
    })
}

#[test]
fn a_recording_that_cannot_fit_stops_within_its_first_trials() {
    let (repo, mock) = (numbered(PROMPTED, 250), noisy());
    let run = recording(&repo, &mock).run();
    run.is_invalid().says("`budget.calls`").says("2500");
    assert!((1..=100).contains(&mock.requests().len()), "{}", mock.requests().len());
}

#[test]
fn a_recording_that_just_fits_is_made_with_no_call_to_spare() {
    let (repo, mock) = (numbered(PROMPTED, 30), noisy());
    recording(&repo, &mock).env("FORGE_BUDGET_CALLS", "300").run().holds();
    assert_eq!(mock.requests().len(), 300);
    std::fs::remove_file(repo.path(&repo.snapshot())).unwrap();
    recording(&repo, &mock).env("FORGE_BUDGET_CALLS", "250").run().is_invalid();
    assert!(mock.requests().len() <= 300 + 100, "{}", mock.requests().len());
}

#[test]
fn a_steady_agent_is_recorded_where_a_noisy_one_would_not_fit() {
    let (repo, mock) = (numbered(PROMPTED, 250), Mock::with(|_| "right"));
    recording(&repo, &mock).run().holds().reports("/spend/remote_calls", 750);
}

#[test]
fn fixed_rounds_that_cannot_fit_stop_early_too() {
    let (repo, mock) = (numbered(PROMPTED, 250), noisy());
    let run = recording(&repo, &mock).env("INSTA_UPDATE", "no").env("FORGE_ROUNDS", "9");
    run.env("FORGE_RECORD_TRIALS", "1").run().is_invalid().says("`budget.calls`");
    assert!(mock.requests().len() <= 100, "{}", mock.requests().len());
}
