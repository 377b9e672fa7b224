use std::{fmt, sync::Arc};

use forge_harness_agent::Error;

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

    pub(super) fn in_check(self, name: Arc<str>) -> Self {
        Self { check: Some(name), ..self }
    }

    /// A `ScoreError` keeps its kind; any other error is of the kind `Other`.
    pub(super) fn from_any(error: Error) -> Self {
        match error.as_std().downcast_ref::<Self>() {
            Some(error) => error.clone(),
            None => Self::new(ScoreErrorKind::Other, error),
        }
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
