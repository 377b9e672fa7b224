//! Which of a provider's errors end one trial, and which stop the run.

use forge_harness_agent::{
    Finish, ModelCall, Protocol, Provider, ProviderError, ProviderErrorKind,
    mock::{Answer, Mock},
};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::{add, ask_in, body, cached_trial, next_trial, replay_trial, trial, trial_with};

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
        let (mock, scope) = (Mock::new([answer.clone()]), trial());
        let reply = ask_in(&scope, &mock.agent().provider(provider));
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
    let replay = replay_trial(dir.path());
    let budgeted = trial_with(json!({"budget": {"tokens": 9, "dollars": 1}}));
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
        let (mock, scope) = (Mock::new([answer, "ok".into()]), trial());
        let error = ask_in(&scope, &mock.agent()).unwrap_err();
        assert!(error.to_string().contains(cause) && scope.error().is_some(), "{error}");
        assert_eq!(ask_in(&next_trial(&scope), &mock.agent()).unwrap().text, "ok");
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
        let (mock, scope) = (Mock::new([answer]), trial());
        let error = ask_in(&scope, &mock.agent()).unwrap_err();
        assert!(scope.run().fatal().is_some(), "{error}");
    }
}

#[test]
fn a_refused_generation_breaks_no_budget() {
    let mock = Mock::new([error(400, json!({"code": "tool_use_failed", "message": "no"}))]);
    let scope = trial_with(json!({"budget": {"tokens": 9}}));
    ask_in(&scope, &mock.agent()).unwrap_err();
    assert!(scope.run().fatal().is_none());
}

#[test]
fn a_reply_that_the_server_broke_off_is_asked_for_again() {
    let chat =
        |reason| json!({"choices": [{"message": {"content": "It is"}, "finish_reason": reason}]});
    let message =
        json!({"content": [{"type": "text", "text": "It is"}], "stop_reason": "server_timeout"});
    let mut scored = vec![
        (Protocol::Chat, chat("abort")),
        (Protocol::Chat, chat("insufficient_system_resource")),
        (Protocol::Chat, chat("network_error")),
        (Protocol::Messages, message),
        (Protocol::Responses, json!({"status": "cancelled", "output": []})),
        (Protocol::Responses, json!({"status": "failed", "error": null, "output": []})),
    ];
    scored.retain(|(protocol, broken)| {
        let mock = Mock::new([body(broken.clone()), "It is 4".into()]);
        mock.agent().protocol(*protocol).ask_blocking("?").unwrap().text != "It is 4"
    });
    assert_eq!(scored, []);
}

#[test]
fn an_unfinished_response_is_no_empty_answer() {
    for status in ["incomplete", "queued"] {
        let mock = Mock::new([body(json!({"status": status, "output": []}))]);
        assert!(mock.agent().protocol(Protocol::Responses).ask_blocking("?").is_err(), "{status}");
    }
}

#[test]
fn tool_calls_that_broke_their_schema_are_not_run() {
    let call = json!({"type": "tool_use", "id": "c", "name": "add", "input": {"a": 1, "b": 2}});
    let broken = json!({"content": [call], "stop_reason": "schema_enforcement_failed"});
    let mock = Mock::new([body(broken), "3".into()]);
    let error = mock.agent().provider(Provider::Anthropic).tool(add).ask_blocking("?").unwrap_err();
    assert!(crate::failure(&error).contains("did not match its schema"), "{error}");
    assert_eq!(mock.requests().len(), 1);
}

#[test]
fn a_prompt_over_a_whole_minutes_tokens_is_not_retried() {
    let message = "Request too large for m on tokens per min (TPM): Limit 30000, Requested 50000. \
                   The input or output tokens must be reduced in order to run successfully.";
    let refusal = error(429, json!({"code": "rate_limit_exceeded", "message": message}));
    let error = Mock::new([refusal, "ok".into()]).agent().ask_blocking("?").unwrap_err();
    assert_eq!(ProviderError::find(error.as_std()).unwrap().kind(), ProviderErrorKind::TooLong);
}
