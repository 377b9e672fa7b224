//! Scorers that look for several texts.

use std::borrow::Cow;

use forge_harness_core::json;
use serde_json::{Value, value::RawValue};

use super::{
    Category, Score, ScoreError, Scorer, Scoring, Signature,
    normal::{Casing, Spelling, Typography, not_empty},
    signature::{listed, quoted},
};
use crate::agent::Reply;

/// The reply has every one of these texts. The score is the share that it has.
pub fn contains_all<T: Texts>(expected: T) -> ListMatch<T> {
    ListMatch { expected, need: Need::All, spelling: Spelling::default() }
}

/// The reply has at least one of these texts.
pub fn contains_any<T: Texts>(expected: T) -> ListMatch<T> {
    ListMatch { need: Need::Any, ..contains_all(expected) }
}

/// The scorer of [`contains_all`] and [`contains_any`].
#[derive(Clone, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct ListMatch<T> {
    expected: T,
    need: Need,
    spelling: Spelling,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Need {
    All,
    Any,
}

impl<T: Texts> ListMatch<T> {
    /// Takes upper and lower case for the same.
    pub fn ignore_case(mut self) -> Self {
        self.spelling.casing = Casing::Ignored;
        self
    }

    /// Tells typographic quotes, spaces and hyphens from plain ones.
    pub fn exact_typography(mut self) -> Self {
        self.spelling.typography = Typography::Exact;
        self
    }

    fn search(&self, text: &str) -> Result<Score, ScoreError> {
        let expected = self.expected.texts()?;
        if expected.is_empty() {
            return Err(ScoreError::bad_argument("the list of expected texts is empty"));
        }
        expected.iter().try_for_each(|item| not_empty(item).map(drop))?;
        let normal = self.spelling.normal(text);
        let has = |item: &&Cow<str>| match self.spelling.when_expecting(item) {
            usual if usual == self.spelling => normal.contains(&*usual.normal(item)),
            exact => exact.normal(text).contains(&*exact.normal(item)),
        };
        let score = match self.need {
            Need::Any => match expected.iter().find(has) {
                Some(item) => Score::pass(format!("found {}", quoted(item))),
                None => Score::fail("found none"),
            },
            Need::All => {
                let missing: Vec<_> = expected.iter().filter(|item| !has(item)).collect();
                let share = (expected.len() - missing.len()) as f64 / expected.len() as f64;
                let why = match missing.is_empty() {
                    true => "found all".into(),
                    false => format!("missing {}", listed(missing.iter().map(|item| quoted(item)))),
                };
                Score::graded(share, why).pass_mark(1.0)
            }
        };
        Ok(score.diagnosed(Category::MissingFact))
    }
}

impl<T: Texts> Scorer for ListMatch<T> {
    fn signature(&self) -> Signature {
        let name = if self.need == Need::All { "contains_all" } else { "contains_any" };
        let items = self.expected.texts().unwrap_or_default();
        let signature = Signature::new(name)
            .shown(&listed(items.iter().map(|item| quoted(item))))
            .hidden((items.len() as u64).to_le_bytes());
        self.spelling
            .sign(items.iter().map(|item| item.as_bytes()).fold(signature, Signature::hidden))
    }

    fn score(&self, reply: &Reply) -> Scoring {
        self.search(&reply.text).into()
    }
}

/// A list of texts: an array, slice or `Vec` of them, a JSON value, or one text.
///
/// A text in square brackets is a JSON list, as a dataset's list arrives in `case.expected`. Any
/// other is a list of one. Nothing is ever split on commas.
pub trait Texts {
    /// The items.
    fn texts(&self) -> Result<Vec<Cow<'_, str>>, ScoreError>;
}

impl Texts for str {
    fn texts(&self) -> Result<Vec<Cow<'_, str>>, ScoreError> {
        let list = self.trim();
        if !(list.starts_with('[') && list.ends_with(']')) {
            return Ok(vec![self.into()]);
        }
        // Taking ['a', 'b'] for one text would let `not(contains_any(..))` pass on any reply.
        let bad = || {
            ScoreError::bad_argument(format!(
                r#"{} is not a JSON list of texts or numbers, such as ["a", "[b]", 3]"#,
                quoted(list)
            ))
        };
        let items: Vec<&RawValue> = serde_json::from_str(list).map_err(|_| bad())?;
        items
            .into_iter()
            .map(|item| match item.get().bytes().next() {
                Some(b'"') => json::from_str(item.get()).map(Cow::Owned).map_err(|_| bad()),
                Some(b'[' | b'{' | b'n') => Err(bad()),
                _ => Ok(item.get().into()),
            })
            .collect()
    }
}

impl Texts for String {
    fn texts(&self) -> Result<Vec<Cow<'_, str>>, ScoreError> {
        self.as_str().texts()
    }
}

impl Texts for Value {
    fn texts(&self) -> Result<Vec<Cow<'_, str>>, ScoreError> {
        let list = match self {
            Self::String(text) => return text.texts(),
            Self::Array(_) => self.to_string(),
            one => format!("[{one}]"),
        };
        Ok(list.texts()?.into_iter().map(|item| item.into_owned().into()).collect())
    }
}

impl<T: AsRef<str>> Texts for [T] {
    fn texts(&self) -> Result<Vec<Cow<'_, str>>, ScoreError> {
        Ok(self.iter().map(|item| item.as_ref().into()).collect())
    }
}

impl<T: AsRef<str>, const N: usize> Texts for [T; N] {
    fn texts(&self) -> Result<Vec<Cow<'_, str>>, ScoreError> {
        self.as_slice().texts()
    }
}

impl<T: AsRef<str>> Texts for Vec<T> {
    fn texts(&self) -> Result<Vec<Cow<'_, str>>, ScoreError> {
        self.as_slice().texts()
    }
}

impl<T: Texts + ?Sized> Texts for &T {
    fn texts(&self) -> Result<Vec<Cow<'_, str>>, ScoreError> {
        (**self).texts()
    }
}
