//! Scorers that look for one text.

use super::{
    Category, Score, ScoreError, Scorer, Scoring, Signature,
    normal::{Casing, Spelling, Typography, not_empty},
    signature::quoted,
};
use crate::agent::Reply;

/// The reply is this text, apart from white space around either.
pub fn equals<T: AsRef<str>>(expected: T) -> TextMatch<T> {
    TextMatch { expected, place: Place::Whole, spelling: Spelling::default() }
}

/// The reply has this text somewhere. For numbers use `number`: `47` contains `7`.
pub fn contains<T: AsRef<str>>(expected: T) -> TextMatch<T> {
    TextMatch { place: Place::Anywhere, ..equals(expected) }
}

/// The reply starts with this text, after any white space.
pub fn starts_with<T: AsRef<str>>(expected: T) -> TextMatch<T> {
    TextMatch { place: Place::Start, ..equals(expected) }
}

/// The reply ends with this text, before any white space.
pub fn ends_with<T: AsRef<str>>(expected: T) -> TextMatch<T> {
    TextMatch { place: Place::End, ..equals(expected) }
}

/// The scorer of [`equals`], [`contains`], [`starts_with`] and [`ends_with`].
#[derive(Clone, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct TextMatch<T> {
    expected: T,
    place: Place,
    spelling: Spelling,
}

impl<T> TextMatch<T> {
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
}

impl<T: AsRef<str>> Scorer for TextMatch<T> {
    fn signature(&self) -> Signature {
        let name = match self.place {
            Place::Whole => "equals",
            Place::Anywhere => "contains",
            Place::Start => "starts_with",
            Place::End => "ends_with",
        };
        self.spelling.sign(Signature::new(name).text(self.expected.as_ref()))
    }

    fn score(&self, reply: &Reply) -> Scoring {
        self.place.score(&reply.text, self.expected.as_ref(), self.spelling).into()
    }
}

#[derive(Clone, Copy, Debug)]
enum Place {
    Whole,
    Anywhere,
    Start,
    End,
}

impl Place {
    fn trim(self, text: &str) -> &str {
        match self {
            Self::Whole => text.trim(),
            Self::Anywhere => text,
            Self::Start => text.trim_start(),
            Self::End => text.trim_end(),
        }
    }

    fn score(self, text: &str, expected: &str, spelling: Spelling) -> Result<Score, ScoreError> {
        let (text, expected) = (self.trim(text), not_empty(self.trim(expected))?);
        let spelling = spelling.when_expecting(expected);
        let (normal, expected) = (spelling.normal(text), spelling.normal(expected));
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
