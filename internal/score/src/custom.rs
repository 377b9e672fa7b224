//! Scorers that are made from a closure.

use std::{borrow::Cow, fmt, sync::Arc};

use forge_harness_agent::Reply;
use serde::Serialize;

use super::{Diagnosis, Scorer, Scoring, Signature};

/// Your own scorer, from a closure.
///
/// It returns a `bool`, an `f64` from 0 to 1 (which passes from 0.5 up), a
/// [`Score`](super::Score), a `Result` of one of them, or [`Scoring::later`]. An `Err` means that
/// the reply could not be measured.
///
/// ```
/// use forge_harness::score::prelude::*;
///
/// let polite = custom("polite", |reply| reply.text.contains("please"));
/// ```
pub fn custom<F, T>(name: impl Into<Cow<'static, str>>, score: F) -> Custom<F>
where
    F: Fn(&Reply) -> T,
    T: Into<Scoring>,
{
    Custom { signature: Signature::new(name), diagnosis: None, score }
}

/// The scorer of [`custom`].
#[derive(Clone)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct Custom<F> {
    signature: Signature,
    diagnosis: Option<Diagnosis>,
    score: F,
}

impl<F> Custom<F> {
    /// Names a value that the closure depends on, so that a snapshot notices when it is edited.
    pub fn argument(self, value: &(impl Serialize + ?Sized)) -> Self {
        Self { signature: self.signature.argument(value), ..self }
    }

    /// Sets what a failure reports: a [`Category`](super::Category) or a [`Diagnosis`].
    pub fn diagnosed(self, diagnosis: impl Into<Diagnosis>) -> Self {
        Self { diagnosis: Some(diagnosis.into()), ..self }
    }
}

impl<F: Fn(&Reply) -> T, T: Into<Scoring>> Scorer for Custom<F> {
    fn signature(&self) -> Signature {
        self.signature.clone()
    }

    fn score(&self, reply: &Reply) -> Scoring {
        let scoring = (self.score)(reply).into();
        match self.diagnosis.clone() {
            Some(diagnosis) => scoring.map(|score| score.diagnosed(diagnosis)),
            None => scoring,
        }
    }
}

impl<F> fmt::Debug for Custom<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Custom").field(&self.signature.label()).finish()
    }
}

/// A built-in scorer that has no options of its own.
#[derive(Clone)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct SimpleScorer {
    signature: Signature,
    score: Arc<dyn Fn(&Reply) -> Scoring + Send + Sync>,
}

impl SimpleScorer {
    /// `signature` must cover everything that `score` captures.
    pub(crate) fn new<T: Into<Scoring>>(
        signature: Signature,
        score: impl Fn(&Reply) -> T + Send + Sync + 'static,
    ) -> Self {
        Self { signature, score: Arc::new(move |reply| score(reply).into()) }
    }
}

impl Scorer for SimpleScorer {
    fn signature(&self) -> Signature {
        self.signature.clone()
    }

    fn score(&self, reply: &Reply) -> Scoring {
        (self.score)(reply)
    }
}

impl fmt::Debug for SimpleScorer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.signature.label())
    }
}
