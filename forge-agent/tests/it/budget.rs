//! What a call is counted and charged as, and the budget that it counts against.

use forge_harness_agent::{
    __private::CallSettings,
    Model, ModelCall, Provider, ProviderErrorKind, Usage,
    mock::{Answer, Mock},
};
use serde_json::{Value, json};

use crate::{ask_in, body, kind, trial_with};

#[test]
fn each_budget_stops_the_run_and_names_its_setting() {
    for (setting, limit) in [("calls", 2), ("tokens", 2_000_000), ("dollars", 3)] {
        let mock = Mock::with(|_| Answer::text("ok").usage(500_000, 500_000));
        let scope = trial_with(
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
    let scope = trial_with(json!({"budget": {"dollars": 5}}));
    ask_in(&scope, &mock.agent()).unwrap();
    assert!(scope.run().fatal().unwrap().message().contains("the cost of mock is unknown"));
}

#[test]
fn the_providers_own_cost_stands_and_its_prompt_cache_is_priced() {
    let scope = trial_with(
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

fn call(model: &str, usage: Value, settings: Value) -> ModelCall {
    let mock =
        Mock::new([body(json!({"choices": [{"message": {"content": "ok"}}], "usage": usage}))]);
    let model = Model::new(model).base_url(mock.url()).api_key("mock");
    trial_with(settings).enter_blocking(|| model.complete_blocking(&"?".into())).unwrap().call
}

#[test]
fn reasoning_tokens_count_once_wherever_they_are_reported() {
    let details = json!({"reasoning_tokens": 900});
    for usage in [
        json!({"prompt_tokens": 50, "completion_tokens": 10, "completion_tokens_details": details, "total_tokens": 960}),
        json!({"prompt_tokens": 50, "completion_tokens": 10, "total_tokens": 960}),
        json!({"prompt_tokens": 50, "completion_tokens": 10, "completion_tokens_details": details}),
        json!({"prompt_tokens": 50, "completion_tokens": 910, "completion_tokens_details": details, "total_tokens": 960}),
    ] {
        let counted = call("m", usage.clone(), json!({})).usage;
        assert_eq!(counted, Some(Usage { input: 50, output: 910 }), "{usage}");
    }
}

#[test]
fn tokens_that_were_written_to_the_prompt_cache_have_their_price() {
    let price = json!({"input": 1e6, "output": 0, "cache_read": 1e4, "cache_write": 1e8});
    let details = json!({"cached_tokens": 100, "cache_write_tokens": 3});
    for usage in [
        json!({"prompt_tokens": 110, "prompt_tokens_details": details}),
        json!({"input_tokens": 110, "input_tokens_details": details}),
        json!({"input_tokens": 7, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 3}),
        json!({"prompt_tokens": 110, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 3}),
    ] {
        let call = call("m", usage.clone(), json!({"prices": {"m": price}}));
        assert_eq!((call.usage.unwrap().input, call.cost), (110, Some(308.0)), "{usage}");
    }
}

#[test]
fn a_known_model_has_its_list_price_unless_one_is_set_and_a_local_one_has_none() {
    let cost = |model, settings| {
        call(model, json!({"prompt_tokens": 1000, "completion_tokens": 1000}), settings).cost
    };
    // $1 and $5 a million tokens.
    assert!(cost("claude-haiku-4-5", json!({})).is_some_and(|cost| (cost - 0.006).abs() < 1e-9));
    assert!(cost("gpt-5.4", json!({})).is_some_and(|cost| cost > 0.0));
    let free = json!({"prices": {"gpt-5.4": {"input": 0, "output": 0}}});
    assert_eq!(cost("gpt-5.4", free), Some(0.0));
    for local in ["gpt-oss-20b", "mistral", "deepseek-r1:8b", "gpt-of-our-own"] {
        assert_eq!(cost(local, json!({})), None, "{local}");
    }
}
