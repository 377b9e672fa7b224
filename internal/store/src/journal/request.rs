//! A request to a model as a list of texts, by which requests are compared and shown.

use std::{borrow::Cow, collections::BTreeSet, fmt};

use forge_harness_core::{
    Digest,
    exchange::shared_ends,
    json_tree::{self, JsonCollection},
};
use serde_json::Value;

use super::Divergence;
use crate::escape::clip;

/// The fields of a request whose texts only identify it. Their form counts, since a provider may
/// refuse that.
const LABELS: [&str; 6] =
    ["client_metadata", "metadata", "prompt_cache_key", "safety_identifier", "session_id", "user"];
/// The fields of a message that pair a tool's result with its call.
const CALL_IDS: [&str; 4] = ["id", "call_id", "tool_call_id", "tool_use_id"];
/// The fields whose content the model reads as it is written: schemas, and a tool's arguments.
const VERBATIM: [&str; 5] = ["parameters", "input_schema", "schema", "input", "response_format"];
const ADDRESS: &str = "its address or headers";
const MAX_DEPTH: usize = 16;
/// How many characters around a difference are shown, and how many of each side in all.
const CONTEXT_CHARS: usize = 60;
const SHOWN_CHARS: usize = 600;

/// Each value of a request after its place, such as `messages[0].content`. What can't change the
/// model's answer is left out. It displays with a line for each.
#[derive(Debug, Default)]
pub struct RequestParts {
    parts: Vec<(String, String)>,
    call_ids: Vec<String>,
}

impl RequestParts {
    /// The parts of a request to this address.
    pub fn of(address: &str, body: &str) -> Self {
        let mut this = Self { parts: vec![(ADDRESS.into(), address.into())], ..Self::default() };
        this.add(String::new(), body.trim(), 0);
        this
    }

    /// Rewrites each text, to hide what is not to count.
    #[must_use]
    pub fn masked(mut self, mask: impl Fn(&mut String)) -> Self {
        self.parts.iter_mut().for_each(|(_, text)| mask(text));
        self
    }

    /// Equal for requests that are the same to a model.
    pub fn digest(&self) -> Digest {
        self.parts.iter().fold(Digest::default(), |all, (place, text)| all.and(place).and(text))
    }

    /// The first part in which the request `sent`, a trial's `call`th, differs from this one.
    pub fn difference(&self, sent: &Self, call: usize) -> Divergence {
        let same = self.parts.iter().zip(&sent.parts).take_while(|(a, b)| a == b).count();
        let (old, new) = (&self.parts[same..], &sent.parts[same..]);
        let text_in = |parts: &'_ [(String, String)], place: &str| {
            parts.iter().find(|part| part.0 == place).map(|part| part.1.clone())
        };
        let changed =
            old.first().filter(|(place, text)| text_in(new, place).as_ref() != Some(text));
        let part = changed.or(new.first()).map(|part| part.0.clone()).unwrap_or_default();
        let [before, after] = [old, new].map(|parts| text_in(parts, &part).unwrap_or_default());
        let shared = shared_ends(&before, &after);
        let [before, after] = [before, after].map(|text| excerpt(&text, shared));
        let part = if part.is_empty() { "its body".into() } else { part };
        Divergence::Request { call, part, before, after }
    }

    fn add(&mut self, place: String, json: &str, depth: usize) {
        let opens = json.starts_with(['[', '{']) && depth < MAX_DEPTH;
        match opens.then(|| serde_json::from_str(json).ok()).flatten() {
            Some(JsonCollection::List(items)) => {
                for (index, item) in items.iter().enumerate() {
                    self.add(format!("{place}[{index}]"), item.get(), depth + 1);
                }
            }
            Some(JsonCollection::Object(mut fields)) => {
                fields.sort_by(|a, b| a.0.cmp(&b.0));
                for (name, value) in fields {
                    self.add_field(&place, &name, value.get(), depth);
                }
            }
            None => self.parts.push((place, scalar(json).into())),
        }
    }

    fn add_field(&mut self, parent: &str, name: &str, json: &str, depth: usize) {
        let place = if depth == 0 { name.into() } else { format!("{parent}.{name}") };
        if json == "null" {
            return;
        }
        if depth == 0 && LABELS.contains(&name) {
            self.parts.push((place, form(json)));
        } else if VERBATIM.contains(&name) && json.starts_with('{') {
            self.parts.push((place, json_tree::compact(json)));
        } else if CALL_IDS.contains(&name)
            && ["messages", "input"].iter().any(|it| parent.starts_with(it))
        {
            let known = self.call_ids.iter().position(|id| id == json);
            let number = known.unwrap_or(self.call_ids.len());
            self.call_ids.extend(known.is_none().then(|| json.into()));
            self.parts.push((place, format!("#{}", number + 1)));
        } else {
            self.add(place, json, depth + 1);
        }
    }
}

/// JSON with its keys in order, and only the type of each value.
fn form(json: &str) -> String {
    fn of(value: &Value) -> String {
        match value {
            Value::Object(fields) => {
                let fields = fields.iter().map(|(name, it)| format!("{name}: {}", of(it)));
                format!("{{{}}}", Vec::from_iter(BTreeSet::from_iter(fields)).join(", "))
            }
            Value::Array(_) => "<list>".into(),
            Value::String(_) => "<text>".into(),
            Value::Number(_) => "<number>".into(),
            Value::Bool(_) | Value::Null => value.to_string(),
        }
    }
    serde_json::from_str(json).map_or(json.into(), |value| of(&value))
}

/// A string's text, a whole number without its `.0`, or any other JSON as it is.
fn scalar(json: &str) -> Cow<'_, str> {
    let text = json_tree::string(json).ok().flatten();
    text.unwrap_or_else(|| json.strip_suffix(".0").unwrap_or(json).into())
}

/// The text without most of the `start` and `end` bytes that it shares with another.
fn excerpt(text: &str, (start, end): (usize, usize)) -> String {
    let from = text[..start].char_indices().nth_back(CONTEXT_CHARS).map_or(0, |(at, _)| at);
    let end = text.len() - end;
    let to = text[end..].char_indices().nth(CONTEXT_CHARS).map_or(text.len(), |(at, _)| end + at);
    let [before, after] = [from > 0, to < text.len()].map(|cut| if cut { "…" } else { "" });
    clip(&format!("{before}{}{after}", &text[from..to]), SHOWN_CHARS).into()
}

impl fmt::Display for RequestParts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> = self.parts.iter().map(|(at, text)| format!("{at}: {text}")).collect();
        f.write_str(&lines.join("\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(body: &str) -> RequestParts {
        RequestParts::of("http://localhost/v1/messages", body)
    }

    #[test]
    fn what_a_model_cannot_see_makes_no_difference() {
        let same = [
            r#"{"model":"m","temperature":0,"messages":[{"id":"a","content":"é"},{"call_id":"a"}],
                "user":"a","metadata":{"run":1,"by":"x"}}"#,
            r#"{ "messages": [{"content": "\u00e9", "id": "b", "name": null},
                 {"call_id": "b"}], "user": "1", "metadata": {"by": "y", "run": 2},
                 "temperature": 0.0, "model": "m" }"#,
        ];
        assert_eq!(parts(same[0]).digest(), parts(same[1]).digest());
    }

    #[test]
    fn what_a_model_can_see_or_a_provider_refuse_is_named() {
        let tool = |schema| format!(r#"{{"tools":[{{"parameters":{schema}}}]}}"#);
        let arguments = |id| format!(r#"{{"messages":[{{"input":{{"id":{id},"user":1}}}}]}}"#);
        let pairs = [
            (tool(r#"{"a":1,"b":2}"#), tool(r#"{"b":2,"a":1}"#), "tools[0].parameters"),
            (arguments(1), arguments(2), "messages[0].input"),
            (
                r#"{"input":[{"id":"a"},{"id":"a"}]}"#.into(),
                r#"{"input":[{"id":"a"},{"id":"b"}]}"#.into(),
                "input[1].id",
            ),
            (r#"{"top_p":1}"#.into(), r#"{"seed":1,"top_p":1}"#.into(), "seed"),
            (r#"{"seed":1,"top_p":1}"#.into(), r#"{"top_p":1}"#.into(), "seed"),
            (r#"{"metadata":{"a":"1"}}"#.into(), r#"{"metadata":{"a":1}}"#.into(), "metadata"),
            ("{}".into(), r#"{"user":"a"}"#.into(), "user"),
            ("no JSON".into(), "nor this".into(), "its body"),
        ];
        for (old, new, part) in pairs {
            assert_ne!(parts(&old).digest(), parts(&new).digest());
            let said = parts(&old).difference(&parts(&new), 2).to_string();
            assert_eq!(said, format!("request 2 differs in {part}"));
        }
    }

    #[test]
    fn a_long_text_is_shown_around_its_difference() {
        let body = |word| format!(r#"{{"system":"{0}{word}{0}"}}"#, "é".repeat(500));
        let diff = parts(&body("kind")).difference(&parts(&body("rude")), 1).diff().unwrap();
        let [start, end] = [61, 60].map(|count| "é".repeat(count));
        assert_eq!(diff, format!("- …{start}kind{end}…\n+ …{start}rude{end}…"));
    }
}
