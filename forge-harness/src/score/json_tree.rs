//! Expected JSON, and how a reply's differs from it.
//!
//! `serde_json::Value` would round long numbers, and behaves by features that the user's crates
//! choose. A reply stays raw text, and is only opened as deep as the expected value goes.

use std::{collections::BTreeMap, fmt};

use forge_harness_core::json;
use serde::Serialize;
use serde_json::{Value, value::RawValue};

use super::{Category, Score, ScoreError, decimal::Decimal, normal::Casing, signature::clipped};

const MAX_DEPTH: usize = 128;

/// The JSON text of an argument. An argument that is text is taken to be JSON text already.
pub(super) fn json_text(argument: &impl Serialize) -> Result<String, ScoreError> {
    serde_json::to_string(argument)
        .and_then(|json| if json.starts_with('"') { serde_json::from_str(&json) } else { Ok(json) })
        .map_err(ScoreError::bad_argument)
}

/// A JSON value with exact numbers and sorted keys.
#[derive(Clone, Debug)]
pub(super) enum Tree {
    /// `null`, `true` or `false`.
    Word(String),
    Number(Decimal),
    Text(String),
    List(Vec<Tree>),
    Object(BTreeMap<String, Tree>),
}

impl Tree {
    pub fn parse(json: &str) -> Result<Self, ScoreError> {
        serde_json::from_str(&json::mended(json)).and_then(|raw| Self::read(raw, 0)).map_err(
            |error| ScoreError::bad_argument(format!("{:?} is not JSON: {error}", clipped(json))),
        )
    }

    fn read(raw: &RawValue, depth: usize) -> serde_json::Result<Self> {
        if depth > MAX_DEPTH {
            return Err(serde::de::Error::custom(format!("over {MAX_DEPTH} levels deep")));
        }
        let json = raw.get();
        Ok(match json.as_bytes().first() {
            Some(b'"') => Self::Text(serde_json::from_str(json)?),
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(json)?;
                let items = items.into_iter().map(|item| Self::read(item, depth + 1));
                Self::List(items.collect::<Result<_, _>>()?)
            }
            Some(b'{') => {
                let fields: Fields = serde_json::from_str(json)?;
                let fields =
                    fields.into_iter().map(|(key, value)| Ok((key, Self::read(value, depth + 1)?)));
                Self::Object(fields.collect::<serde_json::Result<_>>()?)
            }
            _ => Self::literal(json),
        })
    }

    fn literal(json: &str) -> Self {
        Decimal::parse(json).map_or_else(|| Self::Word(json.into()), Self::Number)
    }
}

impl From<&Value> for Tree {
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

/// One spelling for each value. Digests rest on it.
impl fmt::Display for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let string = |text| serde_json::to_string::<String>(text).map_err(|_| fmt::Error);
        let comma = |index| if index == 0 { "" } else { "," };
        match self {
            Self::Word(word) => f.write_str(word),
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

/// One level of an object in a reply.
pub(super) type Fields<'a> = BTreeMap<String, &'a RawValue>;

/// What counts as the same.
#[derive(Clone, Copy, Debug)]
pub(super) struct Likeness {
    pub casing: Casing,
    pub tolerance: Option<f64>,
    pub extra_fields: ExtraFields,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ExtraFields {
    Wrong,
    Ignored,
}

impl Likeness {
    /// Finds the first difference, in the order of keys.
    pub fn compare(self, expected: &Tree, found: Option<&RawValue>) -> Result<(), Difference> {
        let json = found.ok_or_else(|| Difference::new(Category::MissingField, "missing"))?.get();
        let wrong = || {
            let (expected, json) = (expected.to_string(), clipped(json).replace(['\n', '\r'], " "));
            Difference::new(
                Category::WrongField,
                format!("expected {}, got {json}", clipped(&expected)),
            )
        };
        let same = match expected {
            Tree::Word(word) => word == json,
            Tree::Number(number) => Decimal::parse(json)
                .is_some_and(|found| found.is_within(self.tolerance.unwrap_or(0.0), number)),
            Tree::Text(text) => serde_json::from_str::<String>(json).is_ok_and(|found| {
                found == *text || self.casing.normal(&found) == self.casing.normal(text)
            }),
            Tree::List(items) => {
                let found: Vec<_> = serde_json::from_str(json).map_err(|_| wrong())?;
                return self.compare_lists(items, &found);
            }
            Tree::Object(fields) => {
                return self
                    .compare_objects(fields, serde_json::from_str(json).map_err(|_| wrong())?);
            }
        };
        if same { Ok(()) } else { Err(wrong()) }
    }

    fn compare_lists(self, items: &[Tree], found: &[&RawValue]) -> Result<(), Difference> {
        for (index, (item, found)) in items.iter().zip(found).enumerate() {
            self.compare(item, Some(found)).map_err(|inner| inner.under(&format!("[{index}]")))?;
        }
        if items.len() == found.len() {
            return Ok(());
        }
        let what = format!("expected a list of {}, got one of {}", items.len(), found.len());
        Err(Difference::new(Category::WrongField, what))
    }

    fn compare_objects(
        self,
        fields: &BTreeMap<String, Tree>,
        mut found: Fields,
    ) -> Result<(), Difference> {
        for (key, value) in fields {
            self.compare(value, found.remove(key)).map_err(|inner| inner.in_field(key))?;
        }
        match found.keys().next() {
            // An empty object that took any fields would check nothing.
            Some(extra) if self.extra_fields == ExtraFields::Wrong || fields.is_empty() => {
                Err(Difference::new(Category::Forbidden, "not expected").in_field(extra))
            }
            _ => Ok(()),
        }
    }
}

/// Where and how a reply's JSON is wrong.
pub(super) struct Difference {
    path: String,
    what: String,
    category: Category,
}

impl Difference {
    fn new(category: Category, what: impl Into<String>) -> Self {
        Self { path: String::new(), what: what.into(), category }
    }

    fn under(mut self, step: &str) -> Self {
        self.path.insert_str(0, step);
        self
    }

    pub fn in_field(self, key: &str) -> Self {
        self.under(&format!(".{}", clipped(key).escape_debug()))
    }

    pub fn into_score(self) -> Score {
        Score::fail(format!("${}: {}", self.path, self.what)).diagnosed(self.category)
    }
}
