//! JSON taken apart one level at a time, so that every value keeps the text it was written as.

use std::{borrow::Cow, fmt};

use forge_harness_core::json::from_str;
use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, SeqAccess, Unexpected, Visitor, value::SeqAccessDeserializer},
};
use serde_json::value::RawValue;

use super::value::Kind;

pub(super) type Entry<'a> = (Cow<'a, str>, &'a RawValue);

pub(super) fn items(list: &str) -> serde_json::Result<Vec<&RawValue>> {
    serde_json::from_str(list)
}

/// In the order written, repeated keys included.
pub(super) fn entries(object: &str) -> serde_json::Result<Vec<Entry<'_>>> {
    match serde_json::from_str(object)? {
        Collection::Object(entries) => Ok(entries),
        Collection::List(_) => Err(de::Error::invalid_type(Unexpected::Seq, &"an object")),
    }
}

pub(super) enum Collection<'a> {
    List(Vec<&'a RawValue>),
    Object(Vec<Entry<'a>>),
}

impl<'de> Deserialize<'de> for Collection<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(CollectionVisitor)
    }
}

struct CollectionVisitor;

impl<'de> Visitor<'de> for CollectionVisitor {
    type Value = Collection<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list or an object")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list)).map(Collection::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        #[derive(Deserialize)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

        let mut entries = Vec::new();
        while let Some((Key(key), value)) = map.next_entry()? {
            entries.push((key, value));
        }
        Ok(Collection::Object(entries))
    }
}

/// What a JSON string says, or any other valid JSON as it is.
pub(super) fn unquote(json: &str) -> serde_json::Result<(Kind, Cow<'_, str>)> {
    Ok(match json.as_bytes() {
        [b'"', inner @ .., b'"'] if inner.contains(&b'\\') => {
            (Kind::Text, Cow::Owned(from_str(json)?))
        }
        [b'"', .., b'"'] => (Kind::Text, Cow::Borrowed(&json[1..json.len() - 1])),
        _ => (Kind::Json, Cow::Borrowed(json)),
    })
}

/// Valid JSON without the whitespace between its tokens.
pub(super) fn compact(json: &str) -> String {
    let (mut in_string, mut escaped) = (false, false);
    let mut compact = json.to_owned();
    compact.retain(|c| {
        in_string ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        in_string || !c.is_ascii_whitespace()
    });
    compact
}

/// An error without its position, which is within a piece of the file and would mislead.
pub(super) fn cause(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let position = format!(" at line {} column {}", error.line(), error.column());
    let cause = text.strip_suffix(&position).unwrap_or(&text);
    if error.is_data() { cause.to_owned() } else { format!("not valid JSON: {cause}") }
}
