use std::borrow::Cow;

use forge_harness_agent::Reply;

use super::{Scoring, Signature};

/// Scores a reply. For a one-off, a closure in `custom` is shorter.
///
/// ```
/// use forge_harness::{agent::Reply, score::{Category, Score, Scorer, Scoring, Signature}};
///
/// struct MaxLines(usize);
///
/// impl Scorer for MaxLines {
///     fn signature(&self) -> Signature {
///         Signature::new("max_lines").argument(&self.0)
///     }
///
///     fn score(&self, reply: &Reply) -> Scoring {
///         let lines = reply.text.lines().count();
///         let score = Score::new(lines <= self.0, format!("{lines} lines"));
///         score.diagnosed(Category::WrongLength).into()
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a scorer",
    note = "use one such as `contains(..)`, or wrap a closure: `custom(\"name\", |reply| ..)`"
)]
pub trait Scorer {
    /// The scorer's name and arguments.
    fn signature(&self) -> Signature;

    /// Scores the reply as a whole, at once or with [`Scoring::later`].
    fn score(&self, reply: &Reply) -> Scoring;

    /// The checks to record, by default one. A scorer that makes several must make the same ones
    /// whatever the reply is. Under `not`, `any_of` and `all_of` only [`score`](Self::score) counts.
    fn parts(&self, reply: &Reply) -> Vec<Part> {
        vec![Part { signature: self.signature(), scoring: self.score(reply) }]
    }

    /// Counts each of its checks this many times in the case's score. The weight must be above 0.
    fn weight(self, weight: f64) -> Modified<Self>
    where
        Self: Sized,
    {
        Modified { scorer: self, modifier: Modifier::Weight(weight) }
    }

    /// Rejects the candidate if it fails this check even once.
    fn critical(self) -> Modified<Self>
    where
        Self: Sized,
    {
        Modified { scorer: self, modifier: Modifier::Critical }
    }

    /// Gives the check this name in reports and snapshots.
    fn named(self, name: impl Into<Cow<'static, str>>) -> Modified<Self>
    where
        Self: Sized,
    {
        Modified { scorer: self, modifier: Modifier::Name(name.into()) }
    }

    /// Passes at this score or above, in place of the scorer's own pass mark.
    fn pass_mark(self, mark: f64) -> Modified<Self>
    where
        Self: Sized,
    {
        Modified { scorer: self, modifier: Modifier::PassMark(mark) }
    }
}

/// One of the checks that a scorer makes, before it is finished.
#[derive(Debug)]
pub struct Part {
    /// What is checked. See [`Signature::part`].
    pub signature: Signature,
    /// Its score, now or later.
    pub scoring: Scoring,
}

/// A scorer with one of the modifiers of [`Scorer`] applied.
#[derive(Clone, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct Modified<S> {
    scorer: S,
    modifier: Modifier,
}

#[derive(Clone, Debug)]
enum Modifier {
    Weight(f64),
    Critical,
    Name(Cow<'static, str>),
    PassMark(f64),
}

impl Modifier {
    fn sign(&self, signature: Signature) -> Signature {
        match *self {
            Self::Weight(weight) if weight.is_finite() && weight > 0.0 => {
                Signature { weight, ..signature }
            }
            Self::Weight(weight) => {
                signature.invalid(format!("the weight {weight} is not a number above 0"))
            }
            Self::Critical => Signature { critical: true, ..signature },
            Self::Name(ref name) => Signature { name: name.clone(), ..signature },
            Self::PassMark(mark) if (0.0..=1.0).contains(&mark) => {
                signature.in_digest("pass_mark").in_digest(mark.to_le_bytes())
            }
            Self::PassMark(mark) => {
                signature.invalid(format!("the pass mark {mark} is not a number from 0 to 1"))
            }
        }
    }

    fn grade(&self, scoring: Scoring) -> Scoring {
        match *self {
            Self::PassMark(mark) => scoring.map(move |score| score.pass_mark(mark)),
            _ => scoring,
        }
    }
}

impl<S: Scorer> Scorer for Modified<S> {
    fn signature(&self) -> Signature {
        self.modifier.sign(self.scorer.signature())
    }

    fn score(&self, reply: &Reply) -> Scoring {
        self.modifier.grade(self.scorer.score(reply))
    }

    fn parts(&self, reply: &Reply) -> Vec<Part> {
        let modify = |part: Part| Part {
            signature: self.modifier.sign(part.signature),
            scoring: self.modifier.grade(part.scoring),
        };
        self.scorer.parts(reply).into_iter().map(modify).collect()
    }
}

macro_rules! forward {
    ($($pointer:ty),*) => {$(
        impl<S: Scorer + ?Sized> Scorer for $pointer {
            fn signature(&self) -> Signature {
                (**self).signature()
            }

            fn score(&self, reply: &Reply) -> Scoring {
                (**self).score(reply)
            }

            fn parts(&self, reply: &Reply) -> Vec<Part> {
                (**self).parts(reply)
            }
        }
    )*};
}

forward!(&S, Box<S>, std::sync::Arc<S>);
