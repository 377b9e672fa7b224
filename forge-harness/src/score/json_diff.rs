//! Reads expected JSON, and finds the first place where a reply's JSON differs from it.
//!
//! The reply stays raw text, and is opened only as deep as the expected value goes.

use std::collections::BTreeMap;

use forge_harness_core::{
    json_tree::{self, JsonFields, JsonTree},
    number::Decimal,
};
use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    Category, Score, ScoreError,
    excerpt::clipped,
    normalize::{fold_case, nfc},
    options::MatchOptions,
};

/// The JSON text of an argument. An argument that is text is taken to be JSON text already.
pub(super) fn json_text(argument: &impl Serialize) -> Result<String, ScoreError> {
    serde_json::to_string(argument)
        .and_then(|json| if json.starts_with('"') { serde_json::from_str(&json) } else { Ok(json) })
        .map_err(ScoreError::bad_argument)
}

/// Parses JSON that a scorer was given as an argument.
pub(super) fn parse_expected(json: &str) -> Result<JsonTree, ScoreError> {
    let not_json = |error| format!("{:?} is not JSON: {error}", clipped(json));
    JsonTree::parse(json).map_err(|error| ScoreError::bad_argument(not_json(error)))
}

/// Whether a reply may have more than was expected: more fields, or more tool calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Surplus {
    Wrong,
    Ignored,
}

type DiffResult = Result<(), JsonDifference>;

/// What counts as equal JSON.
#[derive(Clone, Copy)]
pub(super) struct JsonEquality {
    pub options: MatchOptions,
    pub extra_fields: Surplus,
}

impl JsonEquality {
    /// Finds the first difference, in the order of keys.
    pub fn compare(self, expected: &JsonTree, found: Option<&RawValue>) -> DiffResult {
        let json =
            found.ok_or_else(|| JsonDifference::new(Category::MissingField, "missing"))?.get();
        let wrong = || {
            let (expected, json) = (expected.to_string(), clipped(json).replace(['\n', '\r'], " "));
            let what = format!("expected {}, got {json}", clipped(&expected));
            JsonDifference::new(Category::WrongField, what)
        };
        let same = match expected {
            JsonTree::Keyword(word) => word == json,
            JsonTree::Number(number) => Decimal::parse(json).is_some_and(|found| {
                found.is_within(self.options.tolerance.unwrap_or(0.0), number)
            }),
            JsonTree::Text(text) => serde_json::from_str::<String>(json).is_ok_and(|found| {
                let fold = if self.options.ignore_case { fold_case } else { nfc };
                found == *text || fold(&found) == fold(text)
            }),
            JsonTree::List(items) => {
                return self.compare_lists(items, &json_tree::items(json).map_err(|_| wrong())?);
            }
            JsonTree::Object(fields) => {
                return self.compare_objects(fields, json_tree::fields(json).map_err(|_| wrong())?);
            }
        };
        if same { Ok(()) } else { Err(wrong()) }
    }

    fn compare_lists(self, items: &[JsonTree], found: &[&RawValue]) -> DiffResult {
        for (index, (item, found)) in items.iter().zip(found).enumerate() {
            self.compare(item, Some(found)).map_err(|inner| inner.under(&format!("[{index}]")))?;
        }
        if items.len() == found.len() {
            return Ok(());
        }
        let what = format!("expected a list of {}, got one of {}", items.len(), found.len());
        Err(JsonDifference::new(Category::WrongField, what))
    }

    fn compare_objects(
        self,
        fields: &BTreeMap<String, JsonTree>,
        mut found: JsonFields,
    ) -> DiffResult {
        for (key, value) in fields {
            self.compare(value, found.remove(key)).map_err(|inner| inner.in_field(key))?;
        }
        match found.keys().next() {
            // An expected `{}` must match exactly, or it would accept any object.
            Some(extra) if self.extra_fields == Surplus::Wrong || fields.is_empty() => {
                Err(JsonDifference::new(Category::Forbidden, "not expected").in_field(extra))
            }
            _ => Ok(()),
        }
    }
}

/// Where and how a reply's JSON is wrong.
pub(super) struct JsonDifference {
    path: String,
    what: String,
    category: Category,
}

impl JsonDifference {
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
