//! Scorers of structured answers.

use std::{collections::BTreeMap, sync::Arc};

use forge_harness_agent::Reply;
use forge_harness_core::{
    compiled::Cache,
    json,
    json_tree::{self, JsonFields, JsonTree},
};
use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    Category, Diagnosis, Part, Score, ScoreError, Scorer, Scoring, Signature,
    excerpt::{clipped, listed},
    json_diff::{JsonDifference, JsonEquality, Surplus, json_text, parse_expected},
    options::{MatchOptions, option_setters},
};

static PARSED: Cache<Result<Arc<JsonTree>, ScoreError>> = Cache::new();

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

pub(super) fn not_json(error: &serde_json::Error) -> Score {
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

    fn compare(&self, path: &[&str], expected: &JsonTree, found: Option<&RawValue>) -> Score {
        let equality = JsonEquality { options: self.options, extra_fields: self.extra_fields };
        match equality.compare(expected, found) {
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
                let score = self.compare(&path, expected, found);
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
                Ok(found) => self.compare(&[], expected, Some(found)).into(),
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
