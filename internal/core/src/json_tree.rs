//! JSON without the losses of `serde_json::Value`, which rounds long numbers and orders keys by
//! whichever cargo features the user's crates turn on.
//!
//! [`items`], [`entries`] and [`fields`] open a value one level at a time, and leave what is inside
//! as the text that was written. [`JsonTree`] opens every level, into a canonical form.

use std::{borrow::Cow, collections::BTreeMap, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, SeqAccess, Unexpected, Visitor, value::SeqAccessDeserializer},
};
use serde_json::{Value, value::RawValue};

use crate::{json, number::Decimal};

const MAX_DEPTH: usize = 128;

/// A key of an object, with its value unparsed.
pub type JsonEntry<'a> = (Cow<'a, str>, &'a RawValue);

/// The unparsed values of an object by key. Of repeated keys the last counts.
pub type JsonFields<'a> = BTreeMap<String, &'a RawValue>;

/// The items of a list.
pub fn items(list: &str) -> serde_json::Result<Vec<&RawValue>> {
    serde_json::from_str(list)
}

/// The entries of an object in the order written, repeated keys included.
pub fn entries(object: &str) -> serde_json::Result<Vec<JsonEntry<'_>>> {
    match serde_json::from_str(object)? {
        JsonCollection::Object(entries) => Ok(entries),
        JsonCollection::List(_) => Err(de::Error::invalid_type(Unexpected::Seq, &"an object")),
    }
}

/// The values of an object by key.
pub fn fields(object: &str) -> serde_json::Result<JsonFields<'_>> {
    serde_json::from_str(object)
}

/// The text of a well-formed JSON string, or `None` for any other value.
pub fn string(json: &str) -> serde_json::Result<Option<Cow<'_, str>>> {
    Ok(match json.as_bytes() {
        [b'"', inner @ .., b'"'] if inner.contains(&b'\\') => {
            Some(Cow::Owned(json::from_str(json)?))
        }
        [b'"', .., b'"'] => Some(Cow::Borrowed(&json[1..json.len() - 1])),
        _ => None,
    })
}

/// Valid JSON without the whitespace between its tokens.
pub fn compact(json: &str) -> String {
    let (mut in_string, mut escaped) = (false, false);
    let mut compact = json.to_owned();
    compact.retain(|c| {
        in_string ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        in_string || !c.is_ascii_whitespace()
    });
    compact
}

/// A list or an object, opened one level.
#[derive(Debug)]
pub enum JsonCollection<'a> {
    /// As [`items`] gives it.
    List(Vec<&'a RawValue>),
    /// As [`entries`] gives it.
    Object(Vec<JsonEntry<'a>>),
}

impl<'de> Deserialize<'de> for JsonCollection<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(CollectionVisitor)
    }
}

struct CollectionVisitor;

impl<'de> Visitor<'de> for CollectionVisitor {
    type Value = JsonCollection<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list or an object")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list)).map(JsonCollection::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        #[derive(Deserialize)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

        let mut entries = Vec::new();
        while let Some((Key(key), value)) = map.next_entry()? {
            entries.push((key, value));
        }
        Ok(JsonCollection::Object(entries))
    }
}

/// A JSON value with exact numbers and sorted keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JsonTree {
    /// `null`, `true`, `false`, or a number whose exponent is too large for a [`Decimal`].
    Keyword(String),
    /// A number.
    Number(Decimal),
    /// A string.
    Text(String),
    /// A list.
    List(Vec<Self>),
    /// An object.
    Object(BTreeMap<String, Self>),
}

impl JsonTree {
    /// Parses JSON text. Half of a surrogate pair is read as U+FFFD.
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        Self::read(serde_json::from_str(&json::mended(json))?, 0)
    }

    fn read(raw: &RawValue, depth: usize) -> serde_json::Result<Self> {
        if depth > MAX_DEPTH {
            return Err(de::Error::custom(format!("over {MAX_DEPTH} levels deep")));
        }
        let (json, inner) = (raw.get(), |raw| Self::read(raw, depth + 1));
        Ok(match json.as_bytes().first() {
            Some(b'"') => Self::Text(serde_json::from_str(json)?),
            Some(b'[') => {
                Self::List(items(json)?.into_iter().map(inner).collect::<Result<_, _>>()?)
            }
            Some(b'{') => {
                let fields = fields(json)?.into_iter().map(|(key, raw)| Ok((key, inner(raw)?)));
                Self::Object(fields.collect::<serde_json::Result<_>>()?)
            }
            _ => Self::literal(json),
        })
    }

    fn literal(json: &str) -> Self {
        Decimal::parse(json).map_or_else(|| Self::Keyword(json.into()), Self::Number)
    }
}

impl From<&Value> for JsonTree {
    fn from(value: &Value) -> Self {
        match value {
            Value::String(text) => Self::Text(text.clone()),
            Value::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            Value::Object(fields) => {
                Self::Object(fields.iter().map(|(key, it)| (key.clone(), it.into())).collect())
            }
            literal => Self::literal(&literal.to_string()),
        }
    }
}

/// The canonical spelling. Stored digests are made from it, so it must never change.
impl fmt::Display for JsonTree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let string = |text| serde_json::to_string::<String>(text).map_err(|_| fmt::Error);
        let comma = |index| if index == 0 { "" } else { "," };
        match self {
            Self::Keyword(word) => f.write_str(word),
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => f.write_str(&string(text)?),
            Self::List(items) => {
                f.write_str("[")?;
                for (index, item) in items.iter().enumerate() {
                    write!(f, "{}{item}", comma(index))?;
                }
                f.write_str("]")
            }
            Self::Object(fields) => {
                f.write_str("{")?;
                for (index, (key, value)) in fields.iter().enumerate() {
                    write!(f, "{}{}:{value}", comma(index), string(key)?)?;
                }
                f.write_str("}")
            }
        }
    }
}
