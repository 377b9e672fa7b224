//! What a scorer answers: a score, or why it could not measure the reply.

use std::{borrow::Cow, fmt, future, pin::Pin, sync::Arc};

use forge_harness_agent::Error;

use super::{Category, Diagnosis};

pub(crate) type ScoreFuture<T> = Pin<Box<dyn Future<Output = Result<T, ScoreError>>>>;

/// A scorer's result for one reply.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Score {
    /// From 0 to 1.
    pub value: f64,
    /// Whether the reply passes.
    pub passed: bool,
    /// What the scorer saw. It may quote the expected value.
    pub why: Cow<'static, str>,
    /// What kind of mistake it is. Used only if the check fails.
    pub diagnosis: Diagnosis,
}

impl Score {
    /// 1 if `passed`, else 0.
    pub fn new(passed: bool, why: impl Into<Cow<'static, str>>) -> Self {
        let value = if passed { 1.0 } else { 0.0 };
        Self { value, passed, why: why.into(), diagnosis: Category::Other.into() }
    }

    /// A pass, scored 1.
    pub fn pass(why: impl Into<Cow<'static, str>>) -> Self {
        Self::new(true, why)
    }

    /// A failure, scored 0.
    pub fn fail(why: impl Into<Cow<'static, str>>) -> Self {
        Self::new(false, why)
    }

    /// A score from 0 to 1, which passes at 0.5 or above. Any other value becomes an error.
    pub fn graded(value: f64, why: impl Into<Cow<'static, str>>) -> Self {
        Self { value, ..Self::fail(why) }.pass_mark(0.5)
    }

    /// Passes if the value is at least `mark`.
    #[must_use]
    pub fn pass_mark(self, mark: f64) -> Self {
        // Allow for rounding: 1.0 - 0.9 is just under 0.1, and should still reach that mark.
        Self { passed: self.value >= mark - 1e-12, ..self }
    }

    /// Sets the kind of mistake that a failure reports: a [`Category`] or a [`Diagnosis`].
    #[must_use]
    pub fn diagnosed(self, diagnosis: impl Into<Diagnosis>) -> Self {
        Self { diagnosis: diagnosis.into(), ..self }
    }
}

/// A scorer's answer: a [`Score`] or a [`ScoreError`], now or later.
///
/// Make one with `.into()` from a `Score`, a `bool`, an `f64` or a `Result` of one of them, or with
/// [`later`](Self::later). A score outside 0 to 1 becomes an error.
#[must_use]
pub struct Scoring(pub(crate) ScoringState);

pub(crate) enum ScoringState {
    Ready(Result<Score, ScoreError>),
    Pending(ScoreFuture<Score>),
}

impl Scoring {
    /// An answer that comes from a future, which need not be `Send`.
    pub fn later<T: Into<Self>>(answer: impl Future<Output = T> + 'static) -> Self {
        Self(ScoringState::Pending(Box::pin(async move { answer.await.into().await })))
    }

    /// Changes the score once there is one. An error stays an error.
    pub fn map(self, change: impl FnOnce(Score) -> Score + 'static) -> Self {
        match self.0 {
            ScoringState::Ready(result) => result.map(change).into(),
            ScoringState::Pending(score) => Self::later(async move { score.await.map(change) }),
        }
    }
}

impl From<Score> for Scoring {
    fn from(score: Score) -> Self {
        if (0.0..=1.0).contains(&score.value) {
            return Self(ScoringState::Ready(Ok(score)));
        }
        let message = format!("the score {} is not a number from 0 to 1", score.value);
        ScoreError::new(ScoreErrorKind::BadScore, message).into()
    }
}

impl From<ScoreError> for Scoring {
    fn from(error: ScoreError) -> Self {
        Self(ScoringState::Ready(Err(error)))
    }
}

impl From<bool> for Scoring {
    fn from(passed: bool) -> Self {
        Score::new(passed, if passed { "holds" } else { "does not hold" }).into()
    }
}

impl From<f64> for Scoring {
    fn from(value: f64) -> Self {
        Score::graded(value, format!("scored {value:.3}")).into()
    }
}

impl<T: Into<Self>, E: Into<Error>> From<Result<T, E>> for Scoring {
    fn from(result: Result<T, E>) -> Self {
        match result {
            Ok(answer) => answer.into(),
            Err(error) => ScoreError::from_any(error.into()).into(),
        }
    }
}

impl IntoFuture for Scoring {
    type Output = Result<Score, ScoreError>;
    type IntoFuture = ScoreFuture<Score>;

    fn into_future(self) -> Self::IntoFuture {
        match self.0 {
            ScoringState::Ready(result) => Box::pin(future::ready(result)),
            ScoringState::Pending(score) => score,
        }
    }
}

impl fmt::Debug for Scoring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            ScoringState::Ready(result) => result.fmt(f),
            ScoringState::Pending(_) => f.write_str("Pending"),
        }
    }
}

/// A scorer could not measure the reply. This is neither a pass nor a fail.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScoreError {
    kind: ScoreErrorKind,
    message: String,
    check: Option<Arc<str>>,
}

/// How a scorer broke.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ScoreErrorKind {
    /// It was given an argument that it can't use, such as an empty expected text or a bad regex.
    BadArgument,
    /// It gave a score that is not a number from 0 to 1.
    BadScore,
    /// The reply does not report what the scorer measures, such as its cost.
    Unmeasured,
    /// Something that it relies on, such as a model, is failing for now.
    Unavailable,
    /// Any other error.
    Other,
}

impl ScoreError {
    /// An error of the given kind.
    pub fn new(kind: ScoreErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string(), check: None }
    }

    /// The scorer was given something that it can't use.
    pub fn bad_argument(message: impl fmt::Display) -> Self {
        Self::new(ScoreErrorKind::BadArgument, message)
    }

    /// Something that the scorer relies on is failing for now, so a retry can help.
    pub fn unavailable(message: impl fmt::Display) -> Self {
        Self::new(ScoreErrorKind::Unavailable, message)
    }

    /// How the scorer broke.
    pub fn kind(&self) -> ScoreErrorKind {
        self.kind
    }

    /// Whether running the trial again can help.
    pub fn is_retryable(&self) -> bool {
        self.kind == ScoreErrorKind::Unavailable
    }

    /// The name of the check that broke. Only errors from [`checks`](super::checks) have one.
    pub fn check(&self) -> Option<&str> {
        self.check.as_deref()
    }

    pub(crate) fn in_check(self, name: Arc<str>) -> Self {
        Self { check: Some(name), ..self }
    }

    /// A `ScoreError` keeps its kind; any other error is of the kind `Other`.
    fn from_any(error: Error) -> Self {
        let own = error.as_std().downcast_ref::<Self>().cloned();
        own.unwrap_or_else(|| Self::new(ScoreErrorKind::Other, error))
    }
}

impl fmt::Display for ScoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.check {
            Some(check) => write!(f, "check `{check}`: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for ScoreError {}
