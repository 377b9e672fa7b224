//! What a call is counted and charged as.

use forge_harness_agent::{Model, ModelCall, Usage, mock::Mock};
use serde_json::{Value, json};

use crate::{body, trial};

fn call(model: &str, usage: Value, settings: Value) -> ModelCall {
    let mock =
        Mock::new([body(json!({"choices": [{"message": {"content": "ok"}}], "usage": usage}))]);
    let model = Model::new(model).base_url(mock.url()).api_key("mock");
    trial(settings).enter_blocking(|| model.complete_blocking(&"?".into())).unwrap().call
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
