//! Integers of over 64 bits, which `serde_json::Value` rounds.
//!
//! Its `arbitrary_precision` feature would keep them, but cargo would turn that on in the user's
//! own crates too, where it breaks `flatten` and untagged enums. So such JSON is kept as text.

use std::{fmt, iter};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, MapAccess, Visitor},
    ser,
};
use serde_json::{Map, Value, value::RawValue};

/// The integers in well-formed JSON that fit neither an `i64` nor a `u64`.
pub fn long_integers(json: &str) -> impl Iterator<Item = &str> {
    let (bytes, mut at, mut in_string) = (json.as_bytes(), 0, false);
    let numbers = iter::from_fn(move || {
        loop {
            let start = at;
            at += 1;
            match (in_string, bytes.get(start)?) {
                (true, b'\\') => at += 1,
                (_, b'"') => in_string = !in_string,
                (false, b'-' | b'0'..=b'9') => {
                    at +=
                        bytes[at..].iter().take_while(|it| b"0123456789.eE+-".contains(it)).count();
                    return Some(&json[start..at]);
                }
                _ => {}
            }
        }
    });
    numbers.filter(|number| {
        let fits = number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok();
        !fits && !number.contains(['.', 'e', 'E'])
    })
}

/// The JSON text of a value, with every digit where the deserializer still has them.
///
/// Unlike a `Box<RawValue>`, it can also be read from other formats and under `flatten`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verbatim(pub String);

impl Verbatim {
    /// The newtype name by which a `RawValue` asks a deserializer for its text.
    pub const REQUEST: &str = "$serde_json::private::RawValue";
}

impl Serialize for Verbatim {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // Only serde_json knows how to write a `RawValue`.
        if long_integers(&self.0).next().is_some() {
            let raw: &RawValue = serde_json::from_str(&self.0).map_err(ser::Error::custom)?;
            return raw.serialize(serializer);
        }
        super::from_str::<Value>(&self.0).map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Verbatim {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(Self::REQUEST, TextOrValue).map(Self)
    }
}

struct TextOrValue;

impl<'de> Visitor<'de> for TextOrValue {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, value: D) -> Result<String, D::Error> {
        Value::deserialize(value).map(|value| value.to_string())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<String, E> {
        Ok(Value::from(text).to_string())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<String, A::Error> {
        let mut fields = Map::new();
        while let Some(key) = map.next_key::<String>()? {
            if key == Verbatim::REQUEST {
                return map.next_value();
            }
            fields.insert(key, map.next_value()?);
        }
        Ok(Value::Object(fields).to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_integers_beyond_64_bits_are_long() {
        let json = r#"[18446744073709551615, 18446744073709551616, -9223372036854775808,
            {"\"18446744073709551617": -9223372036854775809}, 18446744073709551618.5, 1e30, true]"#;
        let long: Vec<_> = long_integers(json).collect();
        assert_eq!(long, ["18446744073709551616", "-9223372036854775809"]);
    }

    #[test]
    fn verbatim_json_keeps_its_digits_and_works_under_flatten() {
        let json = r#"{"n":18446744073709551617}"#;
        let verbatim: Verbatim = serde_json::from_str(json).unwrap();
        assert_eq!(serde_json::to_string(&verbatim).unwrap(), json);

        #[derive(Deserialize)]
        struct Flattened {
            #[serde(flatten)]
            fields: std::collections::BTreeMap<String, Verbatim>,
        }
        let Flattened { fields } = serde_json::from_str(r#"{"a": {"n": 1}}"#).unwrap();
        assert_eq!(fields["a"].0, r#"{"n":1}"#);
    }
}
