use std::{
    net::TcpListener,
    thread,
    time::{Duration, Instant},
};

use forge_harness_agent::{
    __private::CallPurpose,
    Model, ProviderErrorKind as Kind,
    calls::Scope,
    mock::{Answer, Mock},
};
use serde_json::json;

use crate::{PROVIDERS, add, ask_in, body, delta, failure, kind, next_trial, trial, trial_with};

fn until(condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(20), "it never happened");
        thread::sleep(Duration::from_millis(2));
    }
}

#[test]
fn a_spent_quota_a_bad_key_or_an_unknown_model_stops_the_run_after_one_request() {
    let quota = body(json!({"error": {"code": "insufficient_quota", "message": "no"}})).status(429);
    for (answer, expected, word) in [
        (quota, Kind::Quota, "billing"),
        (Answer::error(401, "who?"), Kind::Auth, "key"),
        (Answer::error(404, "no such model"), Kind::NotFound, "no such model"),
    ] {
        let mock = Mock::new([answer, "ok".into()]);
        let scope = trial();
        let _swallowed = ask_in(&scope, &mock.agent());
        assert_eq!(scope.error().unwrap().kind(), expected);
        let error = ask_in(&next_trial(&scope), &mock.agent()).unwrap_err();
        assert!(error.to_string().contains(word), "{error}");
        assert_eq!(mock.requests().len(), 1);
    }
}

#[test]
fn outside_a_run_an_error_stops_nothing() {
    let mock = Mock::new([Answer::error(401, "who?"), "ok".into()]);
    mock.agent().ask_blocking("?").unwrap_err();
    assert_eq!(mock.agent().ask_blocking("?").unwrap().text, "ok");
}

#[test]
fn throttling_that_is_worded_like_a_quota_is_retried_unless_retries_are_off() {
    let mock = Mock::with(|_| {
        Answer::error(429, "You exceeded your current quota").header("retry-after", "1e99")
    });
    assert_eq!(kind(&mock.agent().retries(0).ask_blocking("?").unwrap_err()), Kind::RateLimit);
    assert_eq!(mock.requests().len(), 1);
    let error = mock.agent().retries(2).ask_blocking("?").unwrap_err();
    assert!(error.to_string().contains("after 3 requests"), "{error}");
    assert_eq!(mock.requests().len(), 4);
}

#[test]
fn an_error_inside_a_success_is_retried() {
    let busy = json!({"code": 503, "message": "busy"});
    let overloaded =
        json!({"type": "error", "error": {"type": "overloaded_error", "message": "busy"}});
    let chat = vec![
        body(json!({"error": busy})),
        body(json!({"choices": [{"message": {"content": ""}, "error": busy}]})),
        Answer::events([
            delta(json!({"content": "half"})),
            json!({"error": busy}).to_string(),
            "[DONE]".into(),
        ]),
        body(json!({"choices": []})),
        Answer::events(["[DONE]"]),
        Answer::raw(""),
    ];
    let messages = vec![
        body(overloaded.clone()),
        body(overloaded.clone()).status(400),
        Answer::events([overloaded]),
    ];
    for (provider, errors) in PROVIDERS.into_iter().zip([chat, messages]) {
        let mock = Mock::new(errors.into_iter().chain(["ok".into()]));
        assert_eq!(mock.agent().provider(provider).ask_blocking("?").unwrap().text, "ok");
    }
    let mock = Mock::new([body(json!({"error": {"code": 402, "message": "pay"}}))]);
    assert_eq!(kind(&mock.agent().ask_blocking("?").unwrap_err()), Kind::Quota);
}

#[test]
fn a_cut_stream_is_retried_and_its_text_dropped() {
    let text = |text| delta(json!({"content": text}));
    let mock = Mock::new([
        Answer::events([text("half")]),
        Answer::events([text("whole"), "[DONE]".into()]),
        Answer::text("long").truncated(),
    ]);
    assert_eq!(mock.agent().stream_blocking("?", |_| {}).unwrap().text, "whole");
    assert!(mock.agent().stream_blocking("?", |_| {}).unwrap().transcript.calls[0].truncated);
}

#[test]
fn a_refused_generation_is_the_agents_failure_and_a_long_prompt_stops_only_its_trial() {
    let mock = Mock::new([
        body(json!({"error": {"code": "tool_use_failed", "message": "no", "failed_generation": "<add 1 2>"}})).status(400),
        body(json!({"error": {"code": "context_length_exceeded", "message": "no"}})).status(400),
    ]);
    let scope = trial();
    let ask = || ask_in(&scope, &mock.agent()).unwrap_err();
    assert!(failure(&ask()).ends_with("<add 1 2>"));
    assert!(scope.error().is_none());
    assert_eq!(kind(&ask()), Kind::TooLong);
    assert!(scope.error().is_some() && scope.run().fatal().is_none());
}

#[test]
fn a_broken_connection_is_retried_and_names_the_address_without_its_query() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let server = thread::spawn(move || listener.incoming().take(2).count());
    let model = Model::new("m").base_url(format!("{url}?sig=x")).api_key("k");
    let model = model.retries(1).backoff(Duration::ZERO);
    let error = model.complete_blocking(&"?".into()).unwrap_err();
    assert!(error.to_string().starts_with(&format!("m at {url}, after 2 requests")), "{error}");
    assert!(!error.to_string().contains("sig="));
    assert_eq!(server.join().unwrap(), 2);
}

#[test]
fn a_wait_is_no_latency() {
    let mock =
        Mock::new([Answer::error(429, "slow down").header("retry-after", "0.2"), "ok".into()]);
    let (scope, started) = (trial(), Instant::now());
    let reply = ask_in(&scope, &mock.agent()).unwrap();
    assert!(scope.waited() >= Duration::from_millis(200));
    assert!(reply.transcript.latency + scope.waited() <= started.elapsed());
}

#[test]
fn a_wait_shows_while_it_lasts_and_ends_when_the_run_stops() {
    let mock = Mock::new([
        Answer::error(503, "later").header("retry-after", "50"),
        Answer::error(401, "who?"),
    ]);
    let scope = trial();
    thread::scope(|threads| {
        let waiting = threads.spawn(|| ask_in(&scope, &mock.agent()));
        until(|| !scope.waited().is_zero());
        let before = scope.waited();
        until(|| scope.waited() > before + Duration::from_millis(20));
        ask_in(&next_trial(&scope), &mock.agent()).unwrap_err();
        until(|| waiting.is_finished());
        assert_eq!(kind(&waiting.join().unwrap().unwrap_err()), Kind::Auth);
    });
    assert_eq!(mock.requests().len(), 2);
}

#[test]
fn after_throttling_calls_queue() {
    let pause = Duration::from_millis(300);
    let mock =
        Mock::new([Answer::error(429, "slow down"), Answer::text("1").delay(pause), "2".into()]);
    let (scope, started) = (trial(), Instant::now());
    thread::scope(|threads| {
        threads.spawn(|| ask_in(&scope, &mock.agent()).unwrap());
        until(|| mock.requests().len() == 2);
        ask_in(&next_trial(&scope), &mock.agent()).unwrap();
        // The first call held the only permit, so it has to be over.
        assert!(started.elapsed() >= pause);
    });
}

#[test]
fn faults_in_three_of_ten_requests_change_no_answer() {
    let mut random = fastrand::Rng::with_seed(7);
    let mock = Mock::with(move |request| {
        let answer = match request.tool_results().pop() {
            Some(sum) => Answer::text(format!("It is {sum}")),
            None => Answer::tool_call(
                "add",
                json!({"a": request.question().parse::<i64>().unwrap(), "b": 1}),
            ),
        };
        match random.u8(0..10) {
            0 => Answer::error(429, "slow down"),
            1 => Answer::error(500, "down"),
            2 => answer.cut(),
            _ => answer,
        }
    });
    let run = trial_with(json!({"retry": {"times": 20}})).run().clone();
    thread::scope(|threads| {
        for thread in 0..8 {
            let (run, agent) = (&run, mock.agent().provider(PROVIDERS[thread % 3]).tool(add));
            threads.spawn(move || {
                for number in 0..25 {
                    let scope = Scope::new(run, number, CallPurpose::Live);
                    let reply =
                        scope.enter_blocking(|| agent.stream_blocking(number.to_string(), |_| {}));
                    assert_eq!(reply.unwrap().text, format!("It is {}", number + 1));
                }
            });
        }
    });
    assert_eq!(run.spend().calls, 400);
    assert!(mock.requests().len() > 500);
}
