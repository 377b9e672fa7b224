use std::{
    borrow::Cow,
    fmt, future,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use serde::{Deserialize, Serialize};

use super::{
    Category, Diagnosis, Part, Score, ScoreError, Scorer, Signature,
    check_id::shared,
    scoring::{Later, State},
};
use crate::{Digest, agent::Reply};

/// Runs a scorer on a reply, as `t.check` does. There is always at least one check.
pub fn checks(scorer: impl Scorer, reply: &Reply) -> Vec<Checking> {
    let mut parts = scorer.parts(reply);
    if parts.is_empty() {
        let scoring = ScoreError::bad_argument("the scorer made no check").into();
        parts.push(Part { signature: scorer.signature(), scoring });
    }
    parts.into_iter().map(Checking::new).collect()
}

/// One scorer's finding on one reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Check {
    /// With its ordinal, the check's identity: `contains`, `json_fields.total`.
    pub name: Arc<str>,
    /// The name and arguments for people, such as `contains("busy_timeout")`.
    pub label: String,
    /// Covers the arguments, options, weight, pass mark and whether it is critical.
    pub digest: Digest,
    /// How much it counts in the case's score; above 0.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub weight: f64,
    /// Whether one failure by the candidate rejects it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub critical: bool,
    /// From 0 to 1.
    pub score: f64,
    /// Whether the score is good enough.
    pub passed: bool,
    /// What the scorer saw. Like the label, it may quote the expected value.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub why: Cow<'static, str>,
    /// What is wrong, if the check failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diagnosis: Option<Diagnosis>,
}

fn one() -> f64 {
    1.0
}

fn is_one(weight: &f64) -> bool {
    *weight == 1.0
}

impl Check {
    /// A plain check that passed. It has the digest of a [`fail`](Self::fail) of the same name.
    pub fn pass(name: &str) -> Self {
        Self::new(&Signature::new(name.to_owned()), Score::pass(""))
    }

    /// A plain check that failed.
    pub fn fail(name: &str, category: Category, why: impl Into<Cow<'static, str>>) -> Self {
        Self::new(&Signature::new(name.to_owned()), Score::fail(why).diagnosed(category))
    }

    fn new(signature: &Signature, score: Score) -> Self {
        Self {
            name: shared(&signature.full_name()),
            label: signature.label(),
            digest: signature.full_digest(),
            weight: signature.weight,
            critical: signature.critical,
            score: score.value,
            passed: score.passed,
            why: score.why,
            diagnosis: (!score.passed).then_some(score.diagnosis),
        }
    }
}

/// A check that is finished or on its way. Either kind can be awaited.
#[derive(Debug)]
#[must_use]
pub enum Checking {
    /// The scorer answered at once.
    Ready(Result<Check, ScoreError>),
    /// The scorer has to be waited for, and does nothing until it is.
    Pending(PendingCheck),
}

impl Checking {
    fn new(Part { mut signature, scoring }: Part) -> Self {
        if signature.name.trim().is_empty() {
            signature = signature.broken("a check needs a name".into());
        }
        let state = signature.error.take().map_or(scoring.0, |error| State::Ready(Err(error)));
        let finish = |signature: &Signature, result: Result<Score, ScoreError>| match result {
            Ok(score) => Ok(Check::new(signature, score)),
            Err(error) => Err(error.in_check(signature.full_name().into())),
        };
        match state {
            State::Ready(result) => Self::Ready(finish(&signature, result)),
            State::Pending(score) => Self::Pending(PendingCheck {
                name: signature.full_name().into(),
                critical: signature.critical,
                check: Box::pin(async move { finish(&signature, score.await) }),
            }),
        }
    }

    /// The result, if the scorer answered at once.
    pub fn ready(self) -> Option<Result<Check, ScoreError>> {
        match self {
            Self::Ready(result) => Some(result),
            Self::Pending(_) => None,
        }
    }
}

impl IntoFuture for Checking {
    type Output = Result<Check, ScoreError>;
    type IntoFuture = Later<Check>;

    fn into_future(self) -> Self::IntoFuture {
        match self {
            Self::Ready(result) => Box::pin(future::ready(result)),
            Self::Pending(pending) => pending.check,
        }
    }
}

/// The future of a check. It is `'static` and not `Send`.
#[must_use = "futures do nothing unless they are awaited"]
pub struct PendingCheck {
    name: Arc<str>,
    critical: bool,
    check: Later<Check>,
}

impl PendingCheck {
    /// The name that the check will have.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    pub(crate) fn is_critical(&self) -> bool {
        self.critical
    }
}

impl Future for PendingCheck {
    type Output = Result<Check, ScoreError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.check.as_mut().poll(context)
    }
}

impl fmt::Debug for PendingCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PendingCheck").field("name", &self.name).finish_non_exhaustive()
    }
}
