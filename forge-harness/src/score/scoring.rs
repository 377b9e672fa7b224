use std::{borrow::Cow, fmt, future, pin::Pin};

use forge_harness_agent::Error;

use super::{Category, Diagnosis, ScoreError, ScoreErrorKind};

pub(super) type ScoreFuture<T> = Pin<Box<dyn Future<Output = Result<T, ScoreError>>>>;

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

    fn in_range(self) -> Result<Self, ScoreError> {
        if (0.0..=1.0).contains(&self.value) {
            return Ok(self);
        }
        let message = format!("the score {} is not a number from 0 to 1", self.value);
        Err(ScoreError::new(ScoreErrorKind::BadScore, message))
    }
}

/// A scorer's answer: a [`Score`] or a [`ScoreError`], now or later.
///
/// Make one with `.into()` from a `Score`, a `bool`, an `f64` or a `Result` of one of them, or with
/// [`later`](Self::later). A score outside 0 to 1 becomes an error.
#[must_use]
pub struct Scoring(pub(super) ScoringState);

pub(super) enum ScoringState {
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
        Self(ScoringState::Ready(score.in_range()))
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
