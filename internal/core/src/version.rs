//! The one rule of every stored format: a newer one is refused. Shared with the other crates.

use std::{fmt, io};

use serde::{
    Deserializer as _,
    de::{self, IgnoredAny, MapAccess, Visitor},
};

/// Refuses a `format` that is newer than `known`.
pub fn admit(format: u32, known: u32) -> io::Result<()> {
    if format > known {
        let message = format!("its format {format} needs a newer forge-harness");
        return Err(io::Error::new(io::ErrorKind::InvalidData, message));
    }
    Ok(())
}

/// Refuses a JSON object whose `format` is newer than `known`, before its other fields can give a
/// more puzzling error. It reads no further than that field, which is written first.
pub fn check(json: &str, known: u32) -> io::Result<()> {
    let mut format = None;
    // The parser takes an object that is left half read for an error.
    let read = serde_json::Deserializer::from_str(json).deserialize_map(Find(&mut format));
    match format {
        Some(format) => admit(format, known),
        None => Ok(read?),
    }
}

struct Find<'a>(&'a mut Option<u32>);

impl<'de> Visitor<'de> for Find<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with a `format`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            if key == "format" {
                *self.0 = Some(map.next_value()?);
                return Ok(());
            }
            map.next_value::<IgnoredAny>()?;
        }
        Err(de::Error::missing_field("format"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_format_is_found_anywhere_at_the_top_and_must_be_there() {
        let error = |json| check(json, 1).unwrap_err().to_string();
        assert!(check(r#"{"inner": {"format": 2}, "format": 1, "more": 0}"#, 1).is_ok());
        assert!(
            error(r#"{"a": [], "format": 2, "b": 0}"#).ends_with("2 needs a newer forge-harness")
        );
        assert!(error(r#"{"a": 1}"#).starts_with("missing field `format`"));
        assert!(error(r#"{"format": "1"}"#).starts_with("invalid type"));
    }
}
