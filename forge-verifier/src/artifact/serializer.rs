//! Lays a verifier's input out as the text that its model was trained on.

use std::{convert::identity, fmt::Write};

use forge_harness_agent::rules::ToolDefinition;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{FinalResponseInput, Metadata, ToolCallInput, VerifierInput, WorkflowState};
use crate::{Error, Family, Result};

/// The limits of the v3 layout, which no manifest can change.
const V3_JSON_CHARS: usize = 2400;
const V3_TEXT_CHARS: usize = 4480;
const V3_OTHER_TOOLS: usize = 12;

/// A layout of the text that a verifier reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Serializer {
    /// The request, the state, the tools, the call.
    #[serde(rename = "serialize_state_v1")]
    ToolCallV1,
    /// The v1 layout, then the metadata.
    #[serde(rename = "serialize_state_v2")]
    ToolCallV2,
    /// The request, the call and its tool's schema, the state, then the other tools in brief.
    #[serde(rename = "serialize_state_v3")]
    ToolCallV3,
    /// The request, the state, the tools' results, the answer.
    #[serde(rename = "serialize_final_response_state_v1")]
    FinalResponseV1,
}

/// The text that a verifier reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Serialized {
    /// The whole text.
    pub text: String,
    /// The byte at which the judged call or answer ends, or an error if the layout has cut it.
    pub(crate) judged_end: Result<usize>,
}

/// A header and its body.
type Section = (&'static str, String);

impl Serializer {
    /// The family whose inputs it writes.
    pub fn family(self) -> Family {
        if self == Self::FinalResponseV1 { Family::FinalResponse } else { Family::ToolCall }
    }

    pub(super) fn input_schema(self) -> String {
        let version = if matches!(self, Self::ToolCallV2 | Self::ToolCallV3) { 2 } else { 1 };
        self.family().format("input", version)
    }

    /// Writes an input of this layout's family.
    pub fn serialize(self, input: &VerifierInput) -> Result<Serialized> {
        let (family, given) = (self.family(), input.family());
        match input {
            _ if given != family => {
                Err(Error::Setting(format!("a {family} verifier was given a {given} input")))
            }
            VerifierInput::FinalResponse(input) => Ok(self.final_response(input)),
            VerifierInput::ToolCall(input) if self == Self::ToolCallV3 => {
                Ok(self.call_first(input))
            }
            VerifierInput::ToolCall(input) => Ok(self.call_last(input)),
        }
    }

    fn call_last(self, input: &ToolCallInput) -> Serialized {
        let tools = input.available_tools.iter().map(|it| tool(it, identity));
        let judged = [
            state(&input.workflow_state),
            ("AVAILABLE_TOOLS", joined(tools, "\n\n")),
            ("CANDIDATE_CALL", call(input)),
        ];
        let after = (self == Self::ToolCallV2).then(|| metadata(&input.metadata, ascii_string));
        self.write(&input.user_request, &judged, after.as_slice())
    }

    fn call_first(self, input: &ToolCallInput) -> Serialized {
        let (called, others): (Vec<_>, Vec<_>) =
            input.available_tools.iter().partition(|it| it.name == input.candidate_call.name);
        let call = call(input);
        let whole = Error::check_size(call.len(), V3_JSON_CHARS, "characters of JSON");
        let judged = [("CANDIDATE_CALL", truncate(call))];
        let mut after = [
            (
                "CANDIDATE_TOOL_SCHEMA",
                called.first().map(|it| tool(it, truncate)).unwrap_or_default(),
            ),
            state(&input.workflow_state),
            ("OTHER_AVAILABLE_TOOLS", String::new()),
            metadata(&input.metadata, ascii_string),
        ];
        let used = self.write(&input.user_request, &judged, &after).text.chars().count();
        after[2].1 = in_brief(&others, V3_TEXT_CHARS.saturating_sub(used));
        let Serialized { text, judged_end } = self.write(&input.user_request, &judged, &after);
        Serialized { text, judged_end: whole.and(judged_end) }
    }

    fn final_response(self, input: &FinalResponseInput) -> Serialized {
        let results = input.tool_results.iter();
        let results = results.map(|it| format!("{}: {}", it.tool_name, string(&it.content)));
        let judged = [
            state(&input.workflow_state),
            ("REQUIRED_FACTS", list(&input.required_facts)),
            ("TOOL_TRACE", list(&input.tool_trace)),
            ("TOOL_RESULTS", joined(results, "\n")),
            ("CANDIDATE_FINAL_RESPONSE", input.candidate_final_response.clone()),
        ];
        self.write(&input.user_request, &judged, &[metadata(&input.metadata, string)])
    }

    /// `up_to_judged` ends with the section that holds the judged call or answer.
    fn write(self, request: &str, up_to_judged: &[Section], after: &[Section]) -> Serialized {
        let section = |(header, body): &Section| format!("\n\n{header}:\n{body}");
        let schema = self.input_schema();
        let mut text = format!("SCHEMA_VERSION:\n{schema}\n\nUSER_REQUEST:\n{request}");
        text.extend(up_to_judged.iter().map(section));
        let judged_end = Ok(text.len());
        text.extend(after.iter().map(section));
        Serialized { text, judged_end }
    }
}

fn call(input: &ToolCallInput) -> String {
    let call = &input.candidate_call;
    ascii_json(&json!({"arguments": call.arguments, "name": call.name}))
}

fn tool(tool: &ToolDefinition, shorten: fn(String) -> String) -> String {
    let schema = match &tool.parameters {
        Value::Null => ascii_json(&json!({"type": "object", "properties": {}})),
        schema => ascii_json(schema),
    };
    format!("{}: {}\nPARAMETERS: {}", tool.name, tool.description, shorten(schema))
}

/// Truncates JSON. It is ASCII, so any byte is a character boundary.
fn truncate(mut json: String) -> String {
    if json.len() > V3_JSON_CHARS {
        json.replace_range(V3_JSON_CHARS.., "...<truncated>");
    }
    json
}

/// Names and descriptions, as many lines of them as fit in `room` characters.
fn in_brief(tools: &[&ToolDefinition], mut room: usize) -> String {
    if room == 0 {
        return String::new();
    }
    let tools = tools.iter().take(V3_OTHER_TOOLS);
    let all = joined(tools.map(|tool| format!("{}: {}", tool.name, tool.description)), "\n");
    let lines: Vec<_> = all.split('\n').filter(|line| !line.is_empty()).collect();
    let fits =
        |line: &&&str| room.checked_sub(line.chars().count() + 1).map(|r| room = r).is_some();
    let mut kept: Vec<_> = lines.iter().take_while(fits).map(|line| line.to_string()).collect();
    if let left_out @ 1.. = lines.len() - kept.len() {
        kept.push(format!("...<+{left_out} more tools>"));
    }
    kept.join("\n")
}

fn state(state: &WorkflowState) -> Section {
    let lists = [
        ("required_steps", &state.required_steps),
        ("completed_steps", &state.completed_steps),
        ("pending_steps", &state.pending_steps),
        ("terminal_tools", &state.terminal_tools),
        ("recent_errors", &state.recent_errors),
    ];
    ("WORKFLOW_STATE", joined(lists.map(|(name, items)| format!("{name}={}", list(items))), "\n"))
}

fn metadata(metadata: &Option<Metadata>, quote: fn(&str) -> String) -> Section {
    let known = metadata.clone().unwrap_or_default();
    let flag = |flag: Option<bool>| flag.map(|flag| flag.to_string());
    let values = [
        ("scenario_family", known.scenario_family.as_deref().map(quote)),
        ("requires_transform", flag(known.requires_transform)),
        ("requires_synthesis", flag(known.requires_synthesis)),
        ("requires_all_tool_facts", flag(known.requires_all_tool_facts)),
        ("must_acknowledge_missing_data", flag(known.must_acknowledge_missing_data)),
    ];
    let lines =
        values.map(|(name, value)| format!("{name}={}", value.as_deref().unwrap_or("null")));
    ("SCORING_METADATA", lines.join("\n"))
}

// Values are formatted as the forge-guardrails runtime does. That differs from the project's
// training code on some input.

/// `['a', 'b']`
fn list(items: &[String]) -> String {
    let quoted = |item: &String| format!("'{}'", item.replace('\\', r"\\").replace('\'', r"\'"));
    format!("[{}]", joined(items.iter().map(quoted), ", "))
}

/// JSON on one line and in ASCII, with sorted keys, and a space after each comma and colon.
fn ascii_json(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", joined(items.iter().map(ascii_json), ", ")),
        Value::Object(fields) => {
            // Sort explicitly: a user's build may turn on serde_json's `preserve_order`.
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(key, _)| *key);
            let field =
                |(key, v): (&String, _)| format!("{}: {}", ascii_string(key), ascii_json(v));
            format!("{{{}}}", joined(fields.into_iter().map(field), ", "))
        }
        Value::String(text) => ascii_string(text),
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}

/// A JSON string.
fn string(text: &str) -> String {
    Value::from(text).to_string()
}

/// A JSON string in ASCII.
fn ascii_string(text: &str) -> String {
    let json = string(text);
    if json.is_ascii() {
        return json;
    }
    json.encode_utf16().fold(String::new(), |mut ascii, unit| {
        match unit {
            ..0x80 => ascii.push(char::from(unit as u8)),
            _ => drop(write!(ascii, "\\u{unit:04x}")),
        }
        ascii
    })
}

fn joined(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    parts.into_iter().collect::<Vec<_>>().join(separator)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    #[test]
    fn json_is_sorted_spaced_and_escaped() {
        let value =
            json!({"é": "😀/\u{7f}\u{1f}\n", "b": [3, 3.0, {}, []], "B": 9007199254740993u64});
        let expected = concat!(
            r#"{"B": 9007199254740993, "b": [3, 3.0, {}, []], "\u00e9": "\ud83d\ude00/"#,
            "\u{7f}",
            r#"\u001f\n"}"#
        );
        assert_eq!(ascii_json(&value), expected);
    }

    #[test]
    fn a_list_escapes_only_backslashes_and_single_quotes() {
        assert_eq!(list(&["it's \"a\"\n\\".into(), "".into()]), "['it\\'s \"a\"\n\\\\', '']");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..Default::default() })]

        #[test]
        fn ascii_json_reads_back_the_same(key in "(?s).{0,8}", text in "(?s).{0,20}", n: i64) {
            let value = json!([{key: {"text": text, "n": n}}, null]);
            let written = ascii_json(&value);
            prop_assert!(written.is_ascii() && !written.contains('\n'));
            prop_assert_eq!(serde_json::from_str::<Value>(&written).unwrap(), value);
        }
    }
}
