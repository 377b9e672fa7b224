//! A row's `messages`, as in files for fine-tuning.

use forge_harness_core::json;
use serde_json::{Value, value::RawValue};

/// Removes and returns the assistant's message that ends a JSON list of messages, as in files for
/// fine-tuning, so that the agent is not shown the answer.
pub(super) fn take_answer(messages: &mut String) -> Result<Option<String>, &'static str> {
    let mut items: Vec<&RawValue> = serde_json::from_str(messages).unwrap_or_default();
    let last = items.pop().and_then(|last| json::from_str::<Value>(last.get()).ok());
    let is_answer = |last: &Value| {
        last["role"].as_str().is_some_and(|role| role.trim().eq_ignore_ascii_case("assistant"))
    };
    match last.filter(is_answer).map(|mut last| last["content"].take()) {
        None => Ok(None),
        Some(Value::String(answer)) if !answer.is_empty() && !items.is_empty() => {
            let earlier: Vec<_> = items.into_iter().map(RawValue::get).collect();
            *messages = format!("[{}]", earlier.join(","));
            Ok(Some(answer))
        }
        Some(_) => Err(
            "`messages` ends with neither a question nor its answer in plain text; read such rows \
             as `Recorded`",
        ),
    }
}
