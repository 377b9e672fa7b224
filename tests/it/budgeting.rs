//! A run that can't fit its budget stops before it has spent it.

use std::time::Duration;

use forge_harness::agent::mock::{Answer, Mock, Received};
use forge_harness_tests::{Command, Repo};

use crate::{paying::numbered, resuming::PROMPTED};

/// A recording whose calls count as remote. The mock is the HTTP proxy, so they all go to it.
fn recording(repo: &Repo, cases: usize, mock: &Mock) -> Command {
    numbered(repo, cases);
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
    let (repo, mock) = (Repo::new(PROMPTED), noisy());
    let run = recording(&repo, 250, &mock).run();
    run.is_invalid().says("`budget.calls`").says("2500");
    assert!((1..=100).contains(&mock.requests().len()), "{}", mock.requests().len());
}

#[test]
fn a_recording_that_just_fits_is_made_with_no_call_to_spare() {
    let (repo, mock) = (Repo::new(PROMPTED), noisy());
    recording(&repo, 30, &mock).env("FORGE_BUDGET_CALLS", "300").run().holds();
    assert_eq!(mock.requests().len(), 300);
    std::fs::remove_file(repo.path(&repo.snapshot())).unwrap();
    recording(&repo, 30, &mock).env("FORGE_BUDGET_CALLS", "250").run().is_invalid();
    assert!(mock.requests().len() <= 300 + 100, "{}", mock.requests().len());
}

#[test]
fn a_steady_agent_is_recorded_where_a_noisy_one_would_not_fit() {
    let (repo, mock) = (Repo::new(PROMPTED), Mock::with(|_| "right"));
    recording(&repo, 250, &mock).run().holds().reports("/spend/remote_calls", 750);
}

#[test]
fn fixed_rounds_that_cannot_fit_stop_early_too() {
    let (repo, mock) = (Repo::new(PROMPTED), noisy());
    let run = recording(&repo, 250, &mock).env("INSTA_UPDATE", "no").env("FORGE_ROUNDS", "9");
    run.env("FORGE_RECORD_TRIALS", "1").run().is_invalid().says("`budget.calls`");
    assert!(mock.requests().len() <= 100, "{}", mock.requests().len());
}
