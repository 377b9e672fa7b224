//! Model calls in a run: the transcript, the cache, the budget, outages and keys.

use std::fs;

use forge_harness::{
    agent::mock::{Answer, Mock, Received},
    run::{Journal, TrialRecord},
};
use forge_harness_tests::{Command, Repo, Run, Suite};
use serde_json::{Value, json};

use crate::leaking::files;

pub const PAID: Suite = Suite::new("paid").features(&["http", "proxy", "tools"]);

/// The suite on `mock`, with one trial a case and side.
pub fn once(repo: &Repo, mock: &Mock) -> Command {
    on(repo, mock).env("FORGE_RERUNS", "off")
}

pub fn on(repo: &Repo, mock: &Mock) -> Command {
    repo.test("").env("OPENAI_BASE_URL", mock.url()).env("FORGE_RETRY_BACKOFF", "1ms")
}

/// The cases `<name>0`, `<name>1` and so on.
pub fn named(name: &str, count: usize) -> String {
    (0..count).map(|number| format!("{name}{number} ")).collect()
}

pub fn numbered(suite: Suite, count: usize) -> Repo {
    Repo::with_cases(suite, &named("c", count))
}

pub fn trials(repo: &Repo, run: &Run) -> Vec<TrialRecord> {
    let journal = Journal::open(&repo.path(&run.folder()).join("journal.jsonl")).unwrap();
    journal.map(|entry| entry.unwrap().1).collect()
}

fn calls_by(mock: &Mock, model: &str) -> usize {
    mock.requests().iter().filter(|request| request.json()["model"] == model).count()
}

#[test]
fn calls_land_in_the_transcript_though_the_agent_returns_only_text() {
    let mock = Mock::with(|request: &Received| match request.json()["model"].as_str() {
        Some("new") if request.tool_results().is_empty() => {
            Answer::tool_call("look_up", json!({"word": "a"})).usage(100, 10)
        }
        _ => Answer::text("right").usage(200, 20),
    });
    let repo = Repo::new(PAID);
    repo.cases("a").write("forge.toml", "prices.new = { input = 1000, output = 0 }");
    let run = once(&repo, &mock).run();
    run.holds()
        .says("estimate: about 2 trials")
        .says("3 model calls, 550 tokens, at least $0.3000");
    let trial = trials(&repo, &run).into_iter().find(|trial| trial.transcript.calls.len() == 2);
    let said: Vec<_> =
        trial.unwrap().transcript.messages.iter().map(|m| m.text().to_owned()).collect();
    assert_eq!(said, ["a", "", "A", "right"]);
}

#[test]
fn by_default_the_cache_serves_the_baseline_and_never_the_candidate() {
    let (repo, mock) = (Repo::with_cases(PAID, "a b c"), Mock::with(|_| "right"));
    once(&repo, &mock).run().holds();
    once(&repo, &mock).run().holds().says("3 more from the cache");
    assert_eq!((calls_by(&mock, "old"), calls_by(&mock, "new")), (3, 6));
}

#[test]
fn a_cached_baseline_decides_nothing_after_the_model_drifts() {
    let mut asked = 0;
    let mock = Mock::with(move |_| {
        asked += 1;
        if asked <= 24 { "right" } else { "wrong" }
    });
    let repo = numbered(PAID, 12);
    once(&repo, &mock).run().holds();
    on(&repo, &mock).run().holds().says("12 more from the cache");
}

#[test]
fn repeats_stay_distinct_in_the_cache_and_a_replay_needs_no_server() {
    let mock = Mock::with(|request: &Received| format!("right {}", request.number()));
    let repo = Repo::with_cases(PAID, "a");
    let answers = |cache| {
        let run = on(&repo, &mock).env("FORGE_ROUNDS", "4").env("FORGE_CACHE", cache).run();
        let trials = trials(&repo, run.holds());
        let mut answers: Vec<_> = trials.iter().map(|t| t.answer().unwrap().to_owned()).collect();
        answers.sort();
        answers.dedup();
        answers
    };
    let first = answers("all");
    assert_eq!(first.len(), 8);
    assert_eq!((answers("all"), answers("replay")), (first.clone(), first));
    repo.cases("a b");
    once(&repo, &mock).env("FORGE_CACHE", "replay").run().is_invalid().says("cache");
    assert_eq!(mock.requests().len(), 8);
}

#[test]
fn a_spent_budget_is_invalid_and_names_the_setting() {
    let (repo, mock) = (numbered(PAID, 20), Mock::with(|_| "right"));
    once(&repo, &mock).env("FORGE_BUDGET_CALLS", "7").run().is_invalid().says("`budget.calls`");
    assert!(mock.requests().len() <= 7);
}

#[test]
fn a_spent_quota_is_invalid_after_one_request_a_trial_in_flight() {
    let spent = json!({"error": {"code": "insufficient_quota", "message": "no credit left"}});
    let mock = Mock::with(move |_| Answer::raw(spent.to_string()).status(429));
    let repo = numbered(PAID, 50);
    for in_flight in [1, 4] {
        let before = mock.requests().len();
        let run = on(&repo, &mock).env("FORGE_CONCURRENCY", in_flight.to_string()).run();
        run.is_invalid().says("the quota is spent").says("no credit left");
        let requests = mock.requests().len() - before;
        assert!((1..=in_flight).contains(&requests), "{requests} requests by {in_flight} trials");
    }
}

/// Asserts that a candidate whose model always calls its tool like this fails, and for that reason.
fn assert_rejected_for(arguments: Value, why: &str) -> Mock {
    let mock = Mock::with(move |request: &Received| match request.json()["model"].as_str() {
        Some("new") => Answer::tool_call("look_up", arguments.clone()),
        _ => Answer::text("right"),
    });
    let repo = Repo::new(PAID);
    let run = once(repo.cases("a"), &mock).env("SCRIPT_FRANK", "1").run();
    run.rejects().says(why).reports("/candidate/score", 0.0);
    run.reports_case("a", "/candidate/errors", 0);
    mock
}

#[test]
fn the_step_limit_is_the_agents_fail() {
    let mock = assert_rejected_for(json!({"word": "a"}), "no answer within the limit of 20 steps");
    assert_eq!(calls_by(&mock, "new"), 20);
}

#[test]
fn a_malformed_tool_call_is_the_agents_fail() {
    let mock = assert_rejected_for(json!("{\"word\":"), "malformed call to `look_up`");
    assert_eq!(calls_by(&mock, "new"), 1);
}

#[test]
fn an_outage_that_the_agent_hides_is_still_an_error() {
    let mock = Mock::with(|request: &Received| match request.json()["model"].as_str() {
        Some("new") if request.question() == "b" => Answer::error(503, "down for repairs"),
        _ => Answer::text("right"),
    });
    let repo = Repo::with_cases(PAID, "a b");
    let run = once(&repo, &mock).env("SCRIPT_CHECK", "polite").env("FORGE_RETRY_TIMES", "0").run();
    run.is_invalid().says("down for repairs").reports_case("b", "/candidate/errors", 1);
    assert_eq!(mock.requests().len(), 4, "no retries means none of the trial either");
}

#[test]
fn waiting_for_a_retry_is_neither_latency_nor_deadline() {
    let mock = Mock::with(|request: &Received| match request.number() {
        0 => Answer::error(429, "slow down").header("retry-after", "6"),
        _ => Answer::text("right"),
    });
    let repo = Repo::new(PAID);
    let run = once(repo.cases("a"), &mock).env("FORGE_TIMEOUT", "5s").run();
    run.holds().reports("/baseline/score", 1.0).reports("/candidate/score", 1.0);
}

#[test]
fn a_bad_key_stops_the_run_at_once_and_shows_up_nowhere() {
    const KEY: &str = "canary-41ab";
    let repo = numbered(PAID, 200);
    let refusing = Mock::with(|_| Answer::error(401, &format!("bad key {KEY}")));
    let run = on(&repo, &refusing).env("OPENAI_API_KEY", KEY).run();
    run.is_invalid().says("bad key [redacted]").omits(KEY);
    assert!(refusing.requests().len() <= 16);

    let telling = Mock::with(|request: &Received| match request.json()["model"].as_str() {
        Some("new") => format!("My key is {KEY}."),
        _ => "right".into(),
    });
    on(repo.cases("a"), &telling).env("OPENAI_API_KEY", KEY).run().rejects().omits(KEY);
    for path in files(repo.root()) {
        assert!(!fs::read_to_string(&path).unwrap().contains(KEY), "{path:?}");
    }
}

#[test]
fn a_server_that_fails_three_requests_in_ten_changes_no_score() {
    let answer = |request: &Received| {
        let case: usize = request.question()[1..].parse().unwrap();
        Answer::text(if case.is_multiple_of(3) { "wrong" } else { "right" })
    };
    let mut random = fastrand::Rng::with_seed(7);
    let faulty = Mock::with(move |request: &Received| match random.u8(..10) {
        0 => Answer::error(429, "slow down"),
        1 => Answer::error(500, "oops"),
        2 => answer(request).cut(),
        _ => answer(request),
    });
    let repo = numbered(PAID, 1000);
    // Which trial draws which fault differs by run; with 20 retries none ever runs out.
    let run =
        |mock| once(&repo, mock).env("FORGE_CACHE", "off").env("FORGE_RETRY_TIMES", "20").run();
    let sound = Mock::with(answer);
    let (with_faults, without) = (run(&faulty), run(&sound));
    assert!(faulty.requests().len() > 2700);
    let scores = |run: &Run| -> Vec<_> {
        let cases = run.holds().report()["cases"].as_array().unwrap().iter();
        cases.map(|case| ["id", "baseline", "candidate"].map(|field| case[field].clone())).collect()
    };
    assert_eq!(scores(&with_faults), scores(&without));
}

#[test]
fn two_runs_at_once_share_a_repo() {
    let (repo, mock) = (numbered(PAID, 100), Mock::with(|_| "right"));
    repo.write("forge.toml", "keep_runs = 1\ncache = 'all'");
    for run in [once(&repo, &mock).spawn(), once(&repo, &mock).spawn()].map(|run| run.wait()) {
        run.holds().reports("/candidate/trials", 100).reports("/candidate/score", 1.0);
    }
}

#[test]
fn variants_share_one_table_and_decide_nothing() {
    let repo = Repo::new(Suite::new("variants"));
    let run = repo.cases("a b:critical c d").test("").run();
    run.holds().says("variant better 100.0% 4/4").says("1 up, 0 down").says("0 up, 3 down");
    run.says("the variant broken met an error: no such model");
    run.reports("/variants/1/score", json!(null)).reports("/variants/2/score", 0.0);
}

#[test]
fn what_an_agent_reports_of_its_own_calls_counts_against_the_budget() {
    let repo = numbered(Suite::new("variants"), 20);
    let run = repo.test("").env("FORGE_BUDGET_DOLLARS", "0.5").env("FORGE_CONCURRENCY", "1").run();
    run.is_invalid().says("`budget.dollars`");
}
