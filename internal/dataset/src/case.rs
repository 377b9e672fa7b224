//! The usual row, under the names that public datasets give its two fields.

use std::fmt;

use forge_harness_core::json;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{Error, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Value, value::RawValue};

/// The usual row: something to ask, and what the answer should be.
///
/// A number, bool, list or object in either field arrives as its JSON text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Case {
    /// What to ask the agent. A row without `input` may call it `question`, `prompt`, `query`,
    /// `problem`, `user_input` or `messages`.
    pub input: String,
    /// What to check the reply against. A row without `expected` may call it `ideal`, `target`,
    /// `answer`, `reference`, `ground_truth`, `expected_output`, `expected_answer` or
    /// `correct_answer`. Failing those, it is the assistant's message that ends `messages`, the
    /// row's `solution`, `completion` or `output`, or else empty.
    pub expected: String,
}

/// The names accepted for `input`, then those for `expected`. Each field's own name comes first.
static NAMES: [&str; 19] = [
    "input",
    "question",
    "prompt",
    "query",
    "problem",
    "user_input",
    "messages",
    "expected",
    "ideal",
    "target",
    "answer",
    "reference",
    "ground_truth",
    "expected_output",
    "expected_answer",
    "correct_answer",
    "solution",
    "completion",
    "output",
];
const MESSAGES: usize = 6;
const EXPECTED: usize = 7;
/// The names from this index on often hold the working or an earlier reply, so they count only in a
/// row with no other answer.
const LAST_RESORTS: usize = 16;

impl<'de> Deserialize<'de> for Case {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_struct("Case", &NAMES, CaseVisitor)
    }
}

struct CaseVisitor;

impl<'de> Visitor<'de> for CaseVisitor {
    type Value = Case;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a case with `input` and `expected`")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Case, A::Error> {
        let input = items.next_element()?.ok_or_else(|| Error::invalid_length(0, &self))?;
        Ok(Case { input, expected: items.next_element()?.unwrap_or_default() })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Case, A::Error> {
        let mut values = [const { None }; NAMES.len()];
        let mut input_name = "input";
        while let Some(key) = map.next_key::<String>()? {
            match NAMES.iter().position(|name| *name == key) {
                Some(at) if values[at].is_some() => return Err(Error::duplicate_field(NAMES[at])),
                Some(at @ (0 | EXPECTED)) => values[at] = Some(map.next_value()?),
                Some(at) => {
                    input_name = if at < EXPECTED { NAMES[at] } else { input_name };
                    values[at] = map.next_value()?;
                }
                None => map.next_value::<IgnoredAny>().map(drop)?,
            }
        }
        let mut logged_answer = None;
        if let [None, .., Some(messages)] = &mut values[..=MESSAGES] {
            logged_answer = take_answer(messages).map_err(Error::custom)?;
        }
        let (values, last_resorts) = values.split_at_mut(LAST_RESORTS);
        let last_resort = logged_answer.or_else(|| last_resorts.iter_mut().find_map(Option::take));
        let (inputs, answers) = values.split_at_mut(EXPECTED);
        Ok(Case {
            input: choose(&NAMES, inputs)?.ok_or_else(|| Error::missing_field(input_name))?,
            expected: choose(&NAMES[EXPECTED..], answers)?.or(last_resort).unwrap_or_default(),
        })
    }
}

/// The value under the field's own name, or else under its other names, which must agree.
fn choose<E: Error>(names: &[&str], values: &mut [Option<String>]) -> Result<Option<String>, E> {
    if values[0].is_some() {
        return Ok(values[0].take());
    }
    let mut given = names.iter().zip(values).filter_map(|(name, it)| Some((name, it.take()?)));
    let Some((name, value)) = given.next() else { return Ok(None) };
    match given.find(|(_, other)| *other != value) {
        None => Ok(Some(value)),
        Some((other, _)) => Err(E::custom(format!(
            "`{name}` and `{other}` differ, and either could be meant; name one of them `{}`",
            names[0]
        ))),
    }
}

/// Removes and returns the assistant's message that ends a JSON list of messages, as in files for
/// fine-tuning, so that the agent is not shown the answer.
fn take_answer(messages: &mut String) -> Result<Option<String>, &'static str> {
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
