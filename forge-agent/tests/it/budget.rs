use forge_harness_agent::{
    __private::CallSettings,
    Provider, ProviderErrorKind,
    mock::{Answer, Mock},
};
use serde_json::json;

use crate::{ask_in, body, kind, trial};

#[test]
fn each_budget_stops_the_run_and_names_its_setting() {
    for (setting, limit) in [("calls", 2), ("tokens", 2_000_000), ("dollars", 3)] {
        let mock = Mock::with(|_| Answer::text("ok").usage(500_000, 500_000));
        let scope = trial(
            json!({"budget": {setting: limit}, "prices": {"mock": {"input": 1, "output": 2}}}),
        );
        let [first, second, third] = [(); 3].map(|()| ask_in(&scope, &mock.agent()));
        assert_eq!(first.and(second).unwrap().transcript.cost(), Some(1.5));
        assert_eq!(kind(&third.unwrap_err()), ProviderErrorKind::Budget);
        assert!(scope.run().fatal().unwrap().message().contains(&format!("`budget.{setting}`")));
        assert_eq!(mock.requests().len(), 2);
    }
}

#[test]
fn a_budget_in_dollars_does_not_take_an_unknown_price_for_zero() {
    let mock = Mock::with(|_| "ok");
    let scope = trial(json!({"budget": {"dollars": 5}}));
    ask_in(&scope, &mock.agent()).unwrap();
    assert!(scope.run().fatal().unwrap().message().contains("the cost of mock is unknown"));
}

#[test]
fn the_providers_own_cost_stands_and_its_prompt_cache_is_priced() {
    let scope = trial(
        json!({"prices": {"mock": {"input": 1e6, "output": 2e6, "cache_read": 0, "cache_write": 3e6}}}),
    );
    let chat = |usage| body(json!({"choices": [{"message": {"content": "ok"}}], "usage": usage}));
    let usage = json!({"input_tokens": 1, "output_tokens": 1, "cache_read_input_tokens": 10, "cache_creation_input_tokens": 2});
    let mock = Mock::new([
        chat(json!({"prompt_tokens": 5, "completion_tokens": 1, "cost": 0.25})),
        chat(
            json!({"prompt_tokens": 5, "completion_tokens": 1, "prompt_tokens_details": {"cached_tokens": 4}}),
        ),
        body(json!({"content": [], "usage": usage})),
    ]);
    let spent = [Provider::OpenRouter, Provider::OpenAi, Provider::Anthropic].map(|provider| {
        let reply = ask_in(&scope, &mock.agent().provider(provider)).unwrap();
        (reply.transcript.usage().unwrap().input, reply.transcript.cost().unwrap())
    });
    assert_eq!(spent, [(5, 0.25), (5, 3.0), (13, 9.0)]);
}

#[test]
fn settings_refuse_unknown_keys_and_negative_amounts() {
    let error =
        |settings| serde_json::from_value::<CallSettings>(settings).unwrap_err().to_string();
    assert!(error(json!({"budget": {"call": 1}})).contains("`calls`, `tokens`, `dollars`"));
    assert!(error(json!({"prices": {"m": {"input": -1, "output": 1}}})).contains("not an amount"));
}
