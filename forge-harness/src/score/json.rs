//! Scorers of structured answers.

use std::{collections::BTreeMap, sync::Arc};

use forge_harness_core::{compiled::Cache, json};
use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    Category, Diagnosis, Part, Score, ScoreError, Scorer, Scoring, Signature,
    json_tree::{Difference, ExtraFields, Fields, Likeness, Tree, json_text},
    normal::Casing,
    signature::{clipped, listed},
};
use crate::agent::Reply;

static PARSED: Cache<Result<Arc<Tree>, ScoreError>> = Cache::new();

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
    /// Also takes JSON that is [found](forge_harness_core::json) behind reasoning, a fence or prose.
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
        .and_then(|json| PARSED.get(&json, || Tree::parse(&json).map(Arc::new)));
    let likeness =
        Likeness { casing: Casing::Exact, tolerance: None, extra_fields: ExtraFields::Wrong };
    JsonMatch { expected, likeness }
}

/// The JSON in the reply has the fields of this object, as [`json_equals`] compares them.
///
/// Each field is a check of its own, such as `json_fields.total` or `json_fields.buyer.name`. A
/// list is one field. Other fields in the reply are ignored.
pub fn json_fields(expected: impl Serialize) -> JsonMatch {
    let JsonMatch { expected, likeness } = json_equals(expected);
    let expected = expected.and_then(|tree| match branch(&tree) {
        Some(_) => Ok(tree),
        None => Err(ScoreError::bad_argument(
            "the expected value is not an object with fields; `json_equals` takes any JSON",
        )),
    });
    JsonMatch { expected, likeness: Likeness { extra_fields: ExtraFields::Ignored, ..likeness } }
}

/// The scorer of [`json_equals`] and [`json_fields`].
#[derive(Clone, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct JsonMatch {
    expected: Result<Arc<Tree>, ScoreError>,
    likeness: Likeness,
}

/// An expected field, and what the reply has there.
struct Field<'a> {
    path: Vec<&'a str>,
    expected: &'a Tree,
    score: Score,
}

impl JsonMatch {
    /// Takes upper and lower case for the same in values, though not in keys.
    pub fn ignore_case(mut self) -> Self {
        self.likeness.casing = Casing::Ignored;
        self
    }

    /// Allows each number to be off by this much.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.likeness.tolerance = Some(tolerance);
        self
    }

    fn by_field(&self) -> bool {
        self.likeness.extra_fields == ExtraFields::Ignored
    }

    fn sign(&self, expected: Option<&Tree>) -> Signature {
        let json = expected.map(Tree::to_string).unwrap_or_default();
        Signature::new(if self.by_field() { "json_fields" } else { "json_equals" })
            .shown(&clipped(&json))
            .hidden(&json)
            .amount("tolerance", self.likeness.tolerance)
            .flag("ignore_case", self.likeness.casing == Casing::Ignored)
    }

    fn compare(&self, path: &[&str], expected: &Tree, found: Option<&RawValue>) -> Score {
        match self.likeness.compare(expected, found) {
            Ok(()) => Score::pass("equal"),
            Err(inner) => path.iter().copied().rfold(inner, Difference::in_field).into_score(),
        }
    }

    /// The expected value alone decides which fields there are.
    fn fields<'a>(&self, expected: &'a Tree, reply: &Reply) -> Vec<Field<'a>> {
        let text = json::mended(&reply.text);
        let found = json::parse::<Fields>(&text);
        let mut fields = Vec::new();
        self.walk(&[], expected, found.as_ref().ok(), &mut fields);
        let unusable = match found {
            Ok(_) => return fields,
            Err(error) if error.is_data() => {
                Score::fail("not a JSON object").diagnosed(Category::BadFormat)
            }
            Err(error) => not_json(&error),
        };
        fields.into_iter().map(|field| Field { score: unusable.clone(), ..field }).collect()
    }

    fn walk<'a>(
        &self,
        path: &[&'a str],
        object: &'a Tree,
        found: Option<&Fields>,
        fields: &mut Vec<Field<'a>>,
    ) {
        for (key, expected) in branch(object).into_iter().flatten() {
            let path = [path, &[key]].concat();
            let found = found.and_then(|found| found.get(key).copied());
            if branch(expected).is_some() {
                let found = found.and_then(|json| serde_json::from_str(json.get()).ok());
                self.walk(&path, expected, found.as_ref(), fields);
            } else {
                fields.push(Field { score: self.compare(&path, expected, found), path, expected });
            }
        }
    }
}

/// The fields of an object that has some.
fn branch(tree: &Tree) -> Option<&BTreeMap<String, Tree>> {
    match tree {
        Tree::Object(fields) if !fields.is_empty() => Some(fields),
        _ => None,
    }
}

/// All fields as one score: the share that is right.
fn share(fields: &[Field]) -> Score {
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
            Ok(expected) if self.by_field() => share(&self.fields(expected, reply)).into(),
            Ok(expected) => match json::find(&json::mended(&reply.text)) {
                Ok(found) => self.compare(&[], expected, Some(found)).into(),
                Err(error) => not_json(&error).into(),
            },
        }
    }

    fn parts(&self, reply: &Reply) -> Vec<Part> {
        let part = |Field { path, expected, score }| {
            let signature = path.iter().fold(self.sign(Some(expected)), Signature::hidden);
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
