//! `measure`.

use forge_harness::agent::mock::Mock;
use forge_harness_tests::{Command, LIVE, Repo, STORED, Suite};
use serde_json::{Value, json};

use crate::{cli, commit};

fn measure(repo: &Repo, words: &str) -> Command {
    cli(repo.root(), "measure").args(words)
}

fn numbered(count: usize) -> String {
    (0..count).map(|case| format!("c{case} ")).collect()
}

#[test]
fn only_the_candidate_runs_and_nothing_is_left_to_accept() {
    let repo = Repo::with_cases(LIVE, "a b c d:critical");
    commit(&repo, "suite");
    let run = measure(&repo, "").candidate("a=print d=wrong").env("INSTA_UPDATE", "always").run();
    run.exits(0).says("75.0% (95% interval: ").says("3 a case; 9 of 12 passed").omits("chatter");
    assert!(repo.take_calls().iter().all(|call| call.starts_with("candidate")));
    assert!(!repo.has(".forge") && !repo.has("tests/snapshots"));
    cli(repo.root(), "accept").run().exits(2);

    let one = measure(&repo, "asks::a --trials 1").run();
    one.exits(0).says("100.0% (95% interval: 5.5% to 100.0%)");
    measure(&repo, "nothing").run().exits(2).says("no case is selected");
    measure(&repo, "").env("FORGE_TAGS", "smoke").run().exits(2).says("no case has the tag");
    measure(&repo, "--sample 0").run().exits(2).says("--sample");
}

#[test]
fn a_sample_can_be_drawn_again_from_its_seed() {
    let repo = Repo::with_cases(STORED, &numbered(40));
    let sample = |words: &str| -> Value {
        let run = measure(&repo, "--json --sample 5").args(words).candidate("c1*=wrong").run();
        serde_json::from_str(&run.exits(0).stdout).unwrap()
    };
    let first = sample("");
    assert_eq!((repo.take_calls().len(), &first["selected"]), (5, &json!(40)));
    assert_eq!(sample(&format!("--seed {}", first["seed"])), first);
    let [one, other] = ["--seed 1", "--seed 2 --trials 20"].map(sample);
    assert_ne!(one["cases"][0]["id"], other["cases"][0]["id"]);
    // More trials of the same few cases say little of the others.
    let bound = |end: &str| other["estimate"][end].as_f64().unwrap();
    assert!(bound("high") - bound("low") > 0.4, "{other}");
}

#[test]
fn an_error_is_shown_and_is_no_failure() {
    let repo = Repo::with_cases(STORED, "a b");
    let with = |script| measure(&repo, "").env("FORGE_TRIAL_RETRIES", "0").candidate(script).run();
    let some = with("a=right,error,right");
    some.exits(0).says("100.0% (95%").says("1 ended in an error").says("the service is down");
    with("a=error").exits(2).says("100.0% (95%").says("unmeasured quiz::asks::a");
    with("*=error").exits(2).says("none, as no trial was scored");
    with("*=panic").exits(0).says("0.0% (95%").says("0 of 6 passed");
    with("*=exit").exits(2).says("stopped before any trial");
}

#[test]
fn it_keeps_to_the_budget_and_never_replays() {
    let repo =
        Repo::with_cases(Suite::new("paid").features(&["http", "proxy", "tools"]), &numbered(20));
    let mock = Mock::with(|_| "right");
    let paid = || measure(&repo, "").env("OPENAI_BASE_URL", mock.url());
    let run = paid().env("FORGE_BUDGET_CALLS", "7").env("FORGE_CONCURRENCY", "1").run();
    run.exits(2).says("`budget.calls`").says("7 of 7 passed").says("7 model calls");
    assert_eq!(mock.requests().len(), 7);
    paid().env("FORGE_CACHE", "replay").run().exits(2).says("needs fresh replies");
    paid().env("FORGE_CACHE", "all").run().exits(0).says("60 model calls");
    assert_eq!(mock.requests().len(), 67);
}
