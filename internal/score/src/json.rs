//! Scorers that compare the JSON in a reply with what was expected.

use std::{collections::BTreeMap, sync::Arc};

use forge_harness_agent::Reply;
use forge_harness_core::{
    compiled::CompileCache,
    json,
    json_tree::{self, JsonFields, JsonTree},
    number::Decimal,
};
use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    Category, Diagnosis, Part, Score, ScoreError, Scorer, Scoring, Signature,
    excerpt::{clipped, listed},
    normalize::{MatchOptions, fold_case, nfc, option_setters},
};

static PARSED: CompileCache<Result<Arc<JsonTree>, ScoreError>> = CompileCache::new();

/// The JSON text of an argument. An argument that is text is taken to be JSON text already.
pub(crate) fn json_text(argument: &impl Serialize) -> Result<String, ScoreError> {
    serde_json::to_string(argument)
        .and_then(|json| if json.starts_with('"') { serde_json::from_str(&json) } else { Ok(json) })
        .map_err(ScoreError::bad_argument)
}

/// Parses JSON that a scorer was given as an argument.
pub(crate) fn parse_expected(json: &str) -> Result<JsonTree, ScoreError> {
    let not_json = |error| format!("{:?} is not JSON: {error}", clipped(json));
    JsonTree::parse(json).map_err(|error| ScoreError::bad_argument(not_json(error)))
}

/// Whether a reply may have more than was expected: more fields, or more tool calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Surplus {
    Wrong,
    Ignored,
}

/// The reply is JSON and nothing else: no fence, no prose.
pub fn valid_json() -> ValidJson {
    ValidJson { anywhere: false }
}

/// The scorer of [`valid_json`].
#[derive(Clone, Copy, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct ValidJson {
    anywhere: bool,
}

impl ValidJson {
    /// Also accepts JSON after reasoning, in a code fence or in prose.
    pub fn anywhere(self) -> Self {
        Self { anywhere: true }
    }
}

impl Scorer for ValidJson {
    fn signature(&self) -> Signature {
        Signature::new("valid_json").flag("anywhere", self.anywhere)
    }

    fn score(&self, reply: &Reply) -> Scoring {
        let found =
            if self.anywhere { json::find(&reply.text) } else { serde_json::from_str(&reply.text) };
        found.map_or_else(|error| not_json(&error), |_| Score::pass("valid")).into()
    }
}

pub(crate) fn not_json(error: &serde_json::Error) -> Score {
    Score::fail(format!("not JSON: {error}"))
        .diagnosed(Diagnosis::new(Category::BadFormat, "answer with well-formed JSON alone"))
}

/// The JSON in the reply is this value: JSON text, or anything else that is `Serialize`.
///
/// The order of keys does not matter, and `1` is `1.0`, but `"0010"` is not `10`.
pub fn json_equals(expected: impl Serialize) -> JsonMatch {
    let expected = json_text(&expected)
        .and_then(|json| PARSED.get(&json, || parse_expected(&json).map(Arc::new)));
    JsonMatch { expected, options: MatchOptions::default(), extra_fields: Surplus::Wrong }
}

/// The JSON in the reply has the fields of this object, as [`json_equals`] compares them.
///
/// Each field is a check of its own, such as `json_fields.total` or `json_fields.buyer.name`. A
/// list is one field. Other fields in the reply are ignored.
pub fn json_fields(expected: impl Serialize) -> JsonMatch {
    let JsonMatch { expected, options, .. } = json_equals(expected);
    let expected = expected.and_then(|tree| match nested_fields(&tree) {
        Some(_) => Ok(tree),
        None => Err(ScoreError::bad_argument(
            "the expected value is not an object with fields; `json_equals` takes any JSON",
        )),
    });
    JsonMatch { expected, options, extra_fields: Surplus::Ignored }
}

/// The scorer of [`json_equals`] and [`json_fields`].
#[derive(Clone, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct JsonMatch {
    expected: Result<Arc<JsonTree>, ScoreError>,
    options: MatchOptions,
    extra_fields: Surplus,
}

/// An expected field, and how the reply scored on it.
struct ScoredField<'a> {
    path: Vec<&'a str>,
    expected: &'a JsonTree,
    score: Score,
}

impl JsonMatch {
    option_setters!(ignore_case, tolerance);

    fn by_field(&self) -> bool {
        self.extra_fields == Surplus::Ignored
    }

    fn sign(&self, expected: Option<&JsonTree>) -> Signature {
        let json = expected.map(JsonTree::to_string).unwrap_or_default();
        let name = if self.by_field() { "json_fields" } else { "json_equals" };
        self.options.sign(Signature::new(name).in_label(&clipped(&json)).in_digest(&json))
    }

    fn score_at(&self, path: &[&str], expected: &JsonTree, found: Option<&RawValue>) -> Score {
        match self.compare(expected, found) {
            Ok(()) => Score::pass("equal"),
            Err(inner) => path.iter().copied().rfold(inner, JsonDifference::in_field).into_score(),
        }
    }

    /// Scores each expected field. Which fields there are never depends on the reply.
    fn fields<'a>(&self, expected: &'a JsonTree, reply: &Reply) -> Vec<ScoredField<'a>> {
        let text = json::mended(&reply.text);
        let found = json::parse::<JsonFields>(&text);
        let mut fields = Vec::new();
        self.walk(&[], expected, found.as_ref().ok(), &mut fields);
        let unusable = match found {
            Ok(_) => return fields,
            Err(error) if error.is_data() => {
                Score::fail("not a JSON object").diagnosed(Category::BadFormat)
            }
            Err(error) => not_json(&error),
        };
        fields.into_iter().map(|field| ScoredField { score: unusable.clone(), ..field }).collect()
    }

    fn walk<'a>(
        &self,
        path: &[&'a str],
        object: &'a JsonTree,
        found: Option<&JsonFields>,
        fields: &mut Vec<ScoredField<'a>>,
    ) {
        for (key, expected) in nested_fields(object).into_iter().flatten() {
            let path = [path, &[key]].concat();
            let found = found.and_then(|found| found.get(key).copied());
            if nested_fields(expected).is_some() {
                let found = found.and_then(|json| json_tree::fields(json.get()).ok());
                self.walk(&path, expected, found.as_ref(), fields);
            } else {
                let score = self.score_at(&path, expected, found);
                fields.push(ScoredField { path, expected, score });
            }
        }
    }
}

/// The fields of `tree`, if it is an object that is not empty.
fn nested_fields(tree: &JsonTree) -> Option<&BTreeMap<String, JsonTree>> {
    match tree {
        JsonTree::Object(fields) if !fields.is_empty() => Some(fields),
        _ => None,
    }
}

/// All fields as one score: the share that is right.
fn share_right(fields: &[ScoredField]) -> Score {
    let mut wrong: Vec<_> =
        fields.iter().map(|field| &field.score).filter(|score| !score.passed).collect();
    let value = (fields.len() - wrong.len()) as f64 / fields.len() as f64;
    wrong.dedup();
    let Some(&first) = wrong.first() else { return Score::pass("all fields are equal") };
    let why = listed(wrong.iter().map(|score| score.why.to_string()));
    Score { value, why: why.into(), ..first.clone() }
}

impl Scorer for JsonMatch {
    fn signature(&self) -> Signature {
        self.sign(self.expected.as_deref().ok())
    }

    fn score(&self, reply: &Reply) -> Scoring {
        match &self.expected {
            Err(error) => error.clone().into(),
            Ok(expected) if self.by_field() => share_right(&self.fields(expected, reply)).into(),
            Ok(expected) => match json::find(&json::mended(&reply.text)) {
                Ok(found) => self.score_at(&[], expected, Some(found)).into(),
                Err(error) => not_json(&error).into(),
            },
        }
    }

    fn parts(&self, reply: &Reply) -> Vec<Part> {
        let part = |ScoredField { path, expected, score }| {
            let signature = path.iter().fold(self.sign(Some(expected)), Signature::in_digest);
            Part { signature: signature.part(path.join(".")), scoring: score.into() }
        };
        match &self.expected {
            Ok(expected) if self.by_field() => {
                self.fields(expected, reply).into_iter().map(part).collect()
            }
            _ => vec![Part { signature: self.signature(), scoring: self.score(reply) }],
        }
    }
}

type DiffResult = Result<(), JsonDifference>;

/// The reply stays raw text, and is opened only as deep as the expected value goes.
impl JsonMatch {
    /// Finds the first difference, in the order of keys.
    fn compare(&self, expected: &JsonTree, found: Option<&RawValue>) -> DiffResult {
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

    fn compare_lists(&self, items: &[JsonTree], found: &[&RawValue]) -> DiffResult {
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
        &self,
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
struct JsonDifference {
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

    fn in_field(self, key: &str) -> Self {
        self.under(&format!(".{}", clipped(key).escape_debug()))
    }

    fn into_score(self) -> Score {
        Score::fail(format!("${}: {}", self.path, self.what)).diagnosed(self.category)
    }
}
