//! Scorers that look for one text.

use forge_harness_agent::Reply;

use super::{
    Category, Score, ScoreError, Scorer, Scoring, Signature,
    excerpt::quoted,
    normalize::not_empty,
    options::{MatchOptions, option_setters},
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
