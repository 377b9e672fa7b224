//! Scorers that look for one text or for several.

use std::borrow::Cow;

use forge_harness_agent::Reply;
use forge_harness_core::{json, json_tree};
use serde_json::Value;

use super::{
    Category, Score, ScoreError, Scorer, Scoring, Signature,
    excerpt::{listed, quoted},
    normalize::{MatchOptions, not_empty, option_setters},
};

/// The reply is this text, apart from white space around either.
pub fn equals<T: AsRef<str>>(expected: T) -> TextMatch<T> {
    TextMatch { expected, anchor: Anchor::Whole, options: MatchOptions::default() }
}

/// The reply has this text somewhere. For numbers use `number`: `47` contains `7`.
pub fn contains<T: AsRef<str>>(expected: T) -> TextMatch<T> {
    TextMatch { anchor: Anchor::Anywhere, ..equals(expected) }
}

/// The reply starts with this text, after any white space.
pub fn starts_with<T: AsRef<str>>(expected: T) -> TextMatch<T> {
    TextMatch { anchor: Anchor::Start, ..equals(expected) }
}

/// The reply ends with this text, before any white space.
pub fn ends_with<T: AsRef<str>>(expected: T) -> TextMatch<T> {
    TextMatch { anchor: Anchor::End, ..equals(expected) }
}

/// The scorer of [`equals`], [`contains`], [`starts_with`] and [`ends_with`].
#[derive(Clone, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct TextMatch<T> {
    expected: T,
    anchor: Anchor,
    options: MatchOptions,
}

impl<T> TextMatch<T> {
    option_setters!(ignore_case, exact_typography);
}

impl<T: AsRef<str>> Scorer for TextMatch<T> {
    fn signature(&self) -> Signature {
        let name = match self.anchor {
            Anchor::Whole => "equals",
            Anchor::Anywhere => "contains",
            Anchor::Start => "starts_with",
            Anchor::End => "ends_with",
        };
        self.options.sign(Signature::new(name).text(self.expected.as_ref()))
    }

    fn score(&self, reply: &Reply) -> Scoring {
        self.anchor.score(&reply.text, self.expected.as_ref(), self.options).into()
    }
}

#[derive(Clone, Copy, Debug)]
enum Anchor {
    Whole,
    Anywhere,
    Start,
    End,
}

impl Anchor {
    fn trim(self, text: &str) -> &str {
        match self {
            Self::Whole => text.trim(),
            Self::Anywhere => text,
            Self::Start => text.trim_start(),
            Self::End => text.trim_end(),
        }
    }

    fn score(self, text: &str, expected: &str, options: MatchOptions) -> Result<Score, ScoreError> {
        let (text, expected) = (self.trim(text), not_empty(self.trim(expected))?);
        let options = options.when_expecting(expected);
        let (normal, expected) = (options.normalize(text), options.normalize(expected));
        // Dropping an invisible character can leave white space at an end.
        let (normal, expected) = (self.trim(&normal), self.trim(&expected));
        Ok(match self {
            Self::Whole if normal == expected => Score::pass("equal"),
            Self::Whole => {
                Score::fail(format!("got {}", quoted(text))).diagnosed(Category::WrongAnswer)
            }
            Self::Anywhere if normal.contains(expected) => Score::pass("found"),
            Self::Anywhere => Score::fail("not found").diagnosed(Category::MissingFact),
            Self::Start => {
                Score::new(normal.starts_with(expected), format!("starts {}", quoted(text)))
                    .diagnosed(Category::BadFormat)
            }
            Self::End => {
                let tail = text.char_indices().nth_back(40).map_or(text, |(at, _)| &text[at..]);
                Score::new(normal.ends_with(expected), format!("ends {}", quoted(tail)))
                    .diagnosed(Category::BadFormat)
            }
        })
    }
}

/// The reply has every one of these texts. The score is the share that it has.
pub fn contains_all<T: Texts>(expected: T) -> ListMatch<T> {
    ListMatch { expected, quantifier: Quantifier::All, options: MatchOptions::default() }
}

/// The reply has at least one of these texts.
pub fn contains_any<T: Texts>(expected: T) -> ListMatch<T> {
    ListMatch { quantifier: Quantifier::Any, ..contains_all(expected) }
}

/// The scorer of [`contains_all`] and [`contains_any`].
#[derive(Clone, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct ListMatch<T> {
    expected: T,
    quantifier: Quantifier,
    options: MatchOptions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Quantifier {
    All,
    Any,
}

impl<T: Texts> ListMatch<T> {
    option_setters!(ignore_case, exact_typography);

    fn search(&self, text: &str) -> Result<Score, ScoreError> {
        let expected = self.expected.texts()?;
        if expected.is_empty() {
            return Err(ScoreError::bad_argument("the list of expected texts is empty"));
        }
        expected.iter().try_for_each(|item| not_empty(item).map(drop))?;
        let normal = self.options.normalize(text);
        let has = |item: &&Cow<str>| match self.options.when_expecting(item) {
            usual if usual == self.options => normal.contains(&*usual.normalize(item)),
            exact => exact.normalize(text).contains(&*exact.normalize(item)),
        };
        let score = match self.quantifier {
            Quantifier::Any => match expected.iter().find(has) {
                Some(item) => Score::pass(format!("found {}", quoted(item))),
                None => Score::fail("found none"),
            },
            Quantifier::All => {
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
        let name = if self.quantifier == Quantifier::All { "contains_all" } else { "contains_any" };
        let items = self.expected.texts().unwrap_or_default();
        let signature = Signature::new(name)
            .in_label(&listed(items.iter().map(|item| quoted(item))))
            .in_digest((items.len() as u64).to_le_bytes());
        self.options
            .sign(items.iter().map(|item| item.as_bytes()).fold(signature, Signature::in_digest))
    }

    fn score(&self, reply: &Reply) -> Scoring {
        self.search(&reply.text).into()
    }
}

/// A list of texts: an array, slice or `Vec` of them, a JSON value, or one text.
///
/// A text in square brackets is read as a JSON list, which is how a dataset's list arrives in
/// `case.expected`. Any other text is a list of one: nothing is split on commas.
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
        // A malformed list such as ['a', 'b'] is an error. Read as one text, it would let
        // `not(contains_any(..))` pass on any reply.
        let bad = || {
            ScoreError::bad_argument(format!(
                r#"{} is not a JSON list of texts or numbers, such as ["a", "[b]", 3]"#,
                quoted(list)
            ))
        };
        json_tree::items(list)
            .map_err(|_| bad())?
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
