//! Small models often write a tool call as text in their answer, where no server parses it.

use serde::{Deserialize, de::IgnoredAny};

/// What chat templates put before a call.
const MARKERS: [&str; 4] = ["<tool_call>", "[TOOL_CALLS]", "<function=", "<|python_tag|>"];

#[derive(Deserialize)]
struct WrittenCall {
    #[serde(alias = "tool")]
    name: String,
    #[serde(alias = "args", alias = "parameters")]
    #[expect(dead_code, reason = "a name alone is no call")]
    arguments: IgnoredAny,
}

/// Whether the answer starts with a tool call written as text. One that only talks about a call
/// does not.
pub(super) fn is_written_call(answer: &str, is_tool: impl Fn(&str) -> bool) -> bool {
    let answer = answer.trim();
    if MARKERS.iter().any(|marker| answer.starts_with(marker)) {
        return true;
    }
    let fenced = answer.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    let json = fenced.map_or(answer, |code| code.trim_start_matches("json").trim_start());
    json.starts_with('{')
        && serde_json::from_str::<WrittenCall>(json).is_ok_and(|call| is_tool(&call.name))
}
