use std::{
    borrow::Cow,
    cell::RefCell,
    fmt, future,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use forge_harness_agent::Reply;

use super::{
    Category, Check, Part, Score, ScoreError, Scorer, Signature,
    scoring::{ScoreFuture, ScoringState},
};

/// Runs a scorer on a reply, as `t.check` does. Only empty [`Checks`](crate::Checks) make no check.
pub fn checks(scorer: impl Scorer, reply: &Reply) -> Vec<Checking> {
    let mut parts = scorer.parts(reply);
    if parts.is_empty() && !scorer.signature().may_be_empty {
        let scoring = ScoreError::bad_argument("the scorer made no check").into();
        parts.push(Part { signature: scorer.signature(), scoring });
    }
    parts.into_iter().map(Checking::new).collect()
}

/// A passed check with no scorer behind it, as for `t.ensure`. It has the same digest as a
/// [`failed`] one of that name.
pub fn passed(name: &str) -> Check {
    to_check(&Signature::new(name.to_owned()), Score::pass(""))
}

/// A failed check with no scorer behind it.
pub fn failed(name: &str, category: Category, why: impl Into<Cow<'static, str>>) -> Check {
    to_check(&Signature::new(name.to_owned()), Score::fail(why).diagnosed(category))
}

fn to_check(signature: &Signature, score: Score) -> Check {
    let name = interned(&signature.full_name());
    let mut check = Check::passed(name, signature.label(), signature.full_digest());
    (check.weight, check.critical) = (signature.weight, signature.critical);
    (check.score, check.passed, check.why) = (score.value, score.passed, score.why);
    check.diagnosis = (!score.passed).then_some(score.diagnosis);
    check
}

/// A shared copy of `name`, if it was used lately. A run holds a name for every check of every
/// case, and most are the same few.
fn interned(name: &str) -> Arc<str> {
    const LATEST: usize = 16;
    thread_local!(static NAMES: RefCell<Vec<Arc<str>>> = const { RefCell::new(Vec::new()) });
    NAMES.with_borrow_mut(|names| {
        if let Some(known) = names.iter().find(|known| ***known == *name) {
            return known.clone();
        }
        names.truncate(LATEST - 1);
        names.insert(0, name.into());
        names[0].clone()
    })
}

/// A check that is either finished or still to be awaited. Both kinds can be awaited.
#[derive(Debug)]
#[must_use]
pub enum Checking {
    /// The scorer answered at once.
    Ready(Result<Check, ScoreError>),
    /// The scorer is asynchronous, and does nothing until it is awaited.
    Pending(PendingCheck),
}

impl Checking {
    fn new(Part { mut signature, scoring }: Part) -> Self {
        if signature.name.trim().is_empty() {
            signature = signature.invalid("a check needs a name".into());
        }
        let state =
            signature.error.take().map_or(scoring.0, |error| ScoringState::Ready(Err(error)));
        let finish = |signature: &Signature, result: Result<Score, ScoreError>| match result {
            Ok(score) => Ok(to_check(signature, score)),
            Err(error) => Err(error.in_check(signature.full_name().into())),
        };
        match state {
            ScoringState::Ready(result) => Self::Ready(finish(&signature, result)),
            ScoringState::Pending(score) => Self::Pending(PendingCheck {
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
    type IntoFuture = ScoreFuture<Check>;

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
    check: ScoreFuture<Check>,
}

impl PendingCheck {
    #[doc(hidden)]
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    #[doc(hidden)]
    pub fn is_critical(&self) -> bool {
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
