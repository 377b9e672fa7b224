//! Redaction that can be undone, so that a stored reply scores as the live one did.
//!
//! A key from a variable is replaced by a reference to it: `[redacted $NAME]` for the whole value,
//! and `[redacted $NAME 3..20]` for those bytes of it.

use std::{borrow::Cow, convert::Infallible};

use super::{KnownKeys, holds_key, known, pieces::PIECE};

const REFERENCE: &str = "[redacted $";
/// Replaces a key that no variable holds, and that so can't be restored.
const LOST: &str = "[redacted key]";

/// `json` with the same structure, and without keys in its strings and long numbers.
pub fn redact_json(json: &str) -> Cow<'_, str> {
    if !holds_key(json.as_bytes()) {
        return json.into();
    }
    let known = known();
    let Ok(safe) = rewrite(json, |scalar| {
        Ok::<_, Infallible>(match scalar {
            Scalar::Text(text) => Some(known.replace(text, |key| known.refer_to(key)).into()),
            // A shorter match in a number is likely to be a count or a time, by chance.
            Scalar::Number(digits) => {
                let found = known.pieces.find(digits.as_bytes());
                found.iter().any(|key| key.len() >= PIECE).then(|| LOST.into())
            }
        })
    });
    safe.into()
}

/// Undoes [`redact_json`] with the values that the variables have now, or says what is missing.
pub fn restore_json(json: &str) -> Result<Cow<'_, str>, String> {
    if json.contains(LOST) {
        return Err("it held a key, which was not stored".into());
    } else if !json.contains(REFERENCE) {
        return Ok(json.into());
    }
    let known = known();
    let restored = rewrite(json, |scalar| match scalar {
        Scalar::Text(text) => known.restore(text).map(Some),
        Scalar::Number(_) => Ok(None),
    });
    restored.map(Cow::Owned)
}

impl KnownKeys {
    fn refer_to(&self, key: &str) -> String {
        let holders = self.variables.iter().filter(|(name, _)| !name.contains([' ', ']']));
        let holders =
            holders.filter_map(|(name, value)| Some((name, value.len(), value.find(key)?)));
        match holders.min_by_key(|&(_, length, _)| length) {
            Some((name, length, _)) if length == key.len() => format!("{REFERENCE}{name}]"),
            Some((name, _, start)) => format!("{REFERENCE}{name} {start}..{}]", start + key.len()),
            None => LOST.into(),
        }
    }

    fn restore(&self, mut text: &str) -> Result<String, String> {
        let mut restored = String::new();
        while let Some((before, rest)) = text.split_once(REFERENCE)
            && let Some((reference, after)) = rest.split_once(']')
        {
            let (name, bytes) = reference.split_once(' ').unwrap_or((reference, ""));
            let key = self.variables.get(name).and_then(|value| match bytes.split_once("..") {
                Some((start, end)) => value.get(start.parse().ok()?..end.parse().ok()?),
                None => Some(value),
            });
            let unset = || format!("it held the value of {name}; set that as it was then");
            restored.extend([before, key.ok_or_else(unset)?]);
            text = after;
        }
        Ok(restored + text)
    }
}

enum Scalar<'a> {
    Text(&'a str),
    Number(&'a str),
}

/// Replaces each scalar or field name for which `change` gives a string. It works on the text, as a
/// parsed value would lose the order of fields and the digits of long numbers.
fn rewrite<E>(
    mut json: &str,
    change: impl Fn(Scalar<'_>) -> Result<Option<String>, E>,
) -> Result<String, E> {
    let mut rewritten = String::with_capacity(json.len());
    while let Some(start) = json.find(|c| matches!(c, '"' | '-' | '0'..='9')) {
        let (between, rest) = json.split_at(start);
        let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
        let (end, changed) = match strings.next() {
            Some(Ok(text)) => (strings.byte_offset(), change(Scalar::Text(&text))?),
            _ => {
                let end = rest.find([',', ']', '}']).unwrap_or(rest.len());
                (end, change(Scalar::Number(&rest[..end]))?)
            }
        };
        let changed = changed.map(|text| serde_json::Value::from(text).to_string());
        rewritten.extend([between, changed.as_deref().unwrap_or(&rest[..end])]);
        json = &rest[end..];
    }
    Ok(rewritten + json)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Secret, secret::known_mut};

    #[test]
    fn what_a_variable_holds_comes_back_and_the_rest_is_untouched() {
        let value = "n0t-\"a\"-real-key-7f3e91";
        known_mut().add(value);
        known_mut().variables.insert("SOME_KEY".into(), value.into());
        // The `n` of `\n` is not the key's first letter.
        let json = r#"{"z":[1e-7,89441100682562700541,"\n0t-\"a\"-real-key…"],"n0t-\"a\"-real-key-7f3e91":true}"#;
        let safe = redact_json(json);
        assert_eq!(
            safe,
            r#"{"z":[1e-7,89441100682562700541,"\n[redacted $SOME_KEY 1..16]…"],"[redacted $SOME_KEY]":true}"#
        );
        assert_eq!(restore_json(&safe).unwrap(), json);
    }

    #[test]
    fn what_no_variable_holds_is_said_to_be_lost() {
        Secret::new("4815162342108");
        let safe = redact_json(r#"["4815162342108",4815162342108]"#);
        assert_eq!(safe, r#"["[redacted key]","[redacted key]"]"#);
        assert!(restore_json(&safe).is_err());
        assert!(restore_json(r#""[redacted $UNSET_KEY]""#).unwrap_err().contains("UNSET_KEY"));
    }
}
