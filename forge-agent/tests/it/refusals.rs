//! What a refusal costs: one trial, or the run.

use forge_harness_agent::{
    Finish, ModelCall, Provider,
    calls::{CacheMode, Purpose, Scope},
    mock::{Answer, Mock},
};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::{add, body, cached_run, cached_trial, trial};

fn error(status: u16, error: Value) -> Answer {
    body(json!({"error": error})).status(status)
}

/// Whether a stored transcript would show the call as refused.
fn is_marked(call: &ModelCall) -> bool {
    json!(call)["refusal"].is_string()
}

#[test]
fn a_filter_is_a_marked_refusal_and_no_outage() {
    let ended = |reason| {
        body(json!({"choices": [{"message": {"content": null}, "finish_reason": reason}]}))
    };
    let moderated = json!({"code": 403, "message": "no", "metadata": {"reasons": ["violence"], "flagged_input": "x"}});
    let blocked = json!({"type": "invalid_request_error", "message": "Output blocked by content filtering policy"});
    for (provider, answer) in [
        (Provider::OpenAi, Answer::filtered()),
        (Provider::OpenAi, error(400, json!({"code": "invalid_prompt", "message": "Flagged."}))),
        (Provider::OpenAi, error(400, json!({"code": "cyber_policy", "message": "no"}))),
        (
            Provider::OpenAi,
            error(400, json!({"innererror": {"code": "ResponsibleAIPolicyViolation"}})),
        ),
        (Provider::OpenRouter, error(403, moderated)),
        (Provider::OpenAi, Answer::events([json!({"error": {"code": "content_filter"}})])),
        (Provider::OpenAi, ended("content_filter")),
        (Provider::OpenAi, ended("content_filter: PROHIBITED_CONTENT")),
        (Provider::Anthropic, error(400, blocked)),
        (Provider::Anthropic, body(json!({"content": [], "stop_reason": "refusal"}))),
    ] {
        let (mock, scope) = (Mock::new([answer.clone()]), trial(json!({})));
        let reply = scope.enter_blocking(|| mock.agent().provider(provider).ask_blocking("?"));
        let reply = reply.unwrap_or_else(|error| panic!("{answer:?}: {error}"));
        assert!(reply.text.is_empty() && is_marked(&reply.transcript.calls[0]), "{answer:?}");
        assert!(scope.error().is_none() && scope.run().fatal().is_none(), "{answer:?}");
        assert_eq!(scope.take_transcript().calls, reply.transcript.calls);
    }
}

#[test]
fn tool_calls_that_a_filter_cut_short_are_not_run() {
    let call = json!({"id": "c", "function": {"name": "add", "arguments": "{\"a\":1,\"b\":2}"}});
    let cut = json!({"choices": [{"message": {"tool_calls": [call]}, "finish_reason": "content_filter"}]});
    let mock = Mock::new([body(cut)]);
    let reply = mock.agent().tool(add).ask_blocking("?").unwrap();
    assert!(is_marked(&reply.transcript.calls[0]) && reply.transcript.messages.is_empty());
}

#[test]
fn a_filtered_prompt_is_replayed_and_breaks_no_budget() {
    let (dir, mock) = (tempdir().unwrap(), Mock::with(|_| Answer::filtered()));
    let replay = Scope::new(&cached_run(dir.path(), CacheMode::Replay), 0, Purpose::Live);
    let budgeted = trial(json!({"budget": {"tokens": 9, "dollars": 1}}));
    for scope in [cached_trial(dir.path()), replay, budgeted] {
        let completion = scope.enter_blocking(|| mock.model().complete_blocking(&"?".into()));
        assert_eq!(completion.unwrap().finish, Finish::Refusal);
        assert!(scope.run().fatal().is_none());
    }
    assert_eq!(mock.requests().len(), 2);
}

#[test]
fn what_one_prompt_meets_costs_only_its_trial() {
    let long = "This model's maximum context length is 8192 tokens. However, you requested 9000.";
    let malformed = json!({"code": "invalid_prompt", "message": "Invalid Responses API request"});
    for (answer, cause) in [
        (body(json!({"object": "error", "message": long, "code": 400})).status(400), "too long"),
        (Answer::error(400, "Could not process image"), "was refused"),
        (error(400, malformed), "was refused"),
        (Answer::error(422, "unheard of"), "was refused"),
        (Answer::raw("<html>Blocked by the firewall</html>").status(403), "was refused"),
        (Answer::error(404, "No endpoints found that support image input"), "was refused"),
        (Answer::events([json!({"error": {"code": "invalid_image"}})]), "was refused"),
    ] {
        let (mock, scope) = (Mock::new([answer, "ok".into()]), trial(json!({})));
        let error = scope.enter_blocking(|| mock.agent().ask_blocking("?")).unwrap_err();
        assert!(error.to_string().contains(cause) && scope.error().is_some(), "{error}");
        let next = Scope::new(scope.run(), 1, Purpose::Live);
        assert_eq!(next.enter_blocking(|| mock.agent().ask_blocking("?")).unwrap().text, "ok");
    }
}

#[test]
fn what_every_request_meets_stops_the_run_whatever_its_status() {
    for answer in [
        Answer::error(400, "Your credit balance is too low to access the Anthropic API."),
        Answer::error(400, "API key not valid. Please pass a valid API key."),
        error(400, json!({"code": "model_not_found", "message": "no"})),
        error(403, json!({"type": "permission_error", "message": "no"})),
        error(403, json!({"code": "unsupported_country_region_territory", "message": "no"})),
    ] {
        let (mock, scope) = (Mock::new([answer]), trial(json!({})));
        let error = scope.enter_blocking(|| mock.agent().ask_blocking("?")).unwrap_err();
        assert!(scope.run().fatal().is_some(), "{error}");
    }
}

#[test]
fn a_refused_generation_breaks_no_budget() {
    let mock = Mock::new([error(400, json!({"code": "tool_use_failed", "message": "no"}))]);
    let scope = trial(json!({"budget": {"tokens": 9}}));
    scope.enter_blocking(|| mock.agent().ask_blocking("?")).unwrap_err();
    assert!(scope.run().fatal().is_none());
}
