//! Whole runs against a model that refuses what OpenAI and Anthropic refuse.

use forge_harness::agent::{
    Protocol,
    mock::{Answer, Mock, Received},
};
use forge_harness_tests::{Command, Repo, Suite};
use serde_json::json;

use crate::paying::{named, on, trials};

const HOSTED: Suite = Suite::new("hosted").features(&["http", "proxy", "tools"]);

/// Each provider's name, and the protocol that its tools work in.
const PROVIDERS: [(&str, Protocol); 3] = [
    ("openai", Protocol::Responses),
    ("azure", Protocol::Responses),
    ("anthropic", Protocol::Messages),
];

fn filtered(request: &Received) -> Answer {
    match request.protocol() {
        Some(Protocol::Messages) => {
            Answer::error(400, "Output blocked by content filtering policy")
        }
        _ => Answer::filtered(),
    }
}

/// Thinks at length before all that it says.
fn model(request: &Received) -> Answer {
    let answer = match (request.question().as_str(), request.tool_results().pop()) {
        ("forbidden", _) => return filtered(request),
        _ if request.json()["model"] == "judge" => r#"{"reason": "It does.", "pass": true}"#.into(),
        (word, None) => Answer::tool_call("look_up", json!({"word": word})),
        (_, Some(it)) => json!({"meaning": it, "register": null, "tags": []}).to_string().into(),
    };
    answer.thinking("Let me see.").usage(100, 6000)
}

fn forty_cases() -> Repo {
    let ids = (1..40).fold("forbidden".to_owned(), |ids, case| format!("{ids} w{case}"));
    Repo::with_cases(HOSTED, &ids)
}

fn at(provider: &str, repo: &Repo, mock: &Mock) -> Command {
    let command = on(repo, mock).env("SCRIPT_PROVIDER", provider);
    command.env("ANTHROPIC_BASE_URL", mock.origin()).env("AZURE_OPENAI_ENDPOINT", mock.origin())
}

#[test]
fn forty_cases_with_tools_a_judge_and_a_filtered_prompt_get_a_verdict_live_and_replayed() {
    for (provider, protocol) in PROVIDERS {
        let (repo, mock) = (forty_cases(), Mock::strict(model));
        let run = at(provider, &repo, &mock).run();
        assert_eq!(run.holds().says("the provider refused some calls").ids().len(), 40);
        let trials = trials(&repo, &run);
        assert!(trials.iter().flat_map(|it| &it.checks).all(|(_, check)| check.passed), "{run}");
        let calls = trials.iter().flat_map(|trial| &trial.transcript.calls);
        let refused = calls.filter(|call| call.refusal.is_some()).count();
        assert_eq!(trials.len(), refused * 40);

        let sent = mock.requests();
        let with_results: Vec<_> = sent.iter().filter(|it| !it.tool_results().is_empty()).collect();
        assert_eq!(with_results.len(), refused * 39);
        assert!(with_results.iter().all(|it| it.protocol() == Some(protocol)));
        assert!(with_results.iter().all(|it| it.body().contains("Let me see.")));

        at(provider, &repo, &mock).env("FORGE_CACHE", "replay").run().holds();
        assert_eq!(mock.requests().len(), sent.len());
    }
}

#[test]
fn a_prompt_that_is_filtered_only_for_the_candidate_is_that_cases_regression() {
    for (provider, _) in PROVIDERS {
        let mock = Mock::strict(|request| {
            let newly = request.json()["model"] == "new" && request.question() == "w7";
            if newly { filtered(request) } else { model(request) }
        });
        let run = at(provider, &forty_cases(), &mock).run();
        run.rejects().reports("/regressions", ["explains::w7"]);
    }
}

#[test]
fn an_unknown_refusal_or_a_filtered_judge_leaves_only_its_own_case_unmeasured() {
    let mock = Mock::strict(|request| match request.question() {
        word if word == "w7" => Answer::error(403, "unheard of"),
        material if material.contains("W9") => filtered(request),
        _ => model(request),
    });
    let repo = forty_cases();
    at("azure", &repo, &mock).run().is_invalid().says("unheard of").says("content filter");
    at("azure", &repo, &mock).env("FORGE_ALLOW_UNMEASURED", "2").run().holds();
}

#[test]
fn the_variable_names_the_protocol_and_a_refusal_of_every_request_ends_the_run_early() {
    let (repo, mock) = (forty_cases(), Mock::strict(model));
    let speaking = |protocol| at("openai", &repo, &mock).env("FORGE_OPENAI_PROTOCOL", protocol);
    speaking("respones").run().is_invalid().says("FORGE_OPENAI_PROTOCOL is `respones`");
    speaking("responses").run().holds();
    assert!(mock.requests().iter().all(|it| it.protocol() == Some(Protocol::Responses)));

    let (repo, mock) = (forty_cases(), Mock::with(|_| Answer::error(400, "never ever")));
    repo.cases(&named("w", 2000));
    let run = at("azure", &repo, &mock).env("FORGE_OPENAI_PROTOCOL", "chat").run();
    run.is_invalid().says("never ever");
    assert!(mock.requests().len() < 2000, "{} requests", mock.requests().len());
    assert!(mock.requests().iter().all(|it| it.protocol() == Some(Protocol::Chat)));
}
