//! Formats values for a verifier's input text. This follows the forge-guardrails runtime, which
//! differs from that project's training code on some input.

use std::fmt::Write;

use serde_json::Value;

/// `['a', 'b']`
pub(super) fn list(items: &[String]) -> String {
    let quoted = |item: &String| format!("'{}'", item.replace('\\', r"\\").replace('\'', r"\'"));
    format!("[{}]", joined(items.iter().map(quoted), ", "))
}

/// JSON on one line and in ASCII, with sorted keys, and a space after each comma and colon.
pub(super) fn ascii_json(value: &Value) -> String {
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
pub(super) fn string(text: &str) -> String {
    Value::from(text).to_string()
}

/// A JSON string in ASCII.
pub(super) fn ascii_string(text: &str) -> String {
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

pub(super) fn joined(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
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
