use std::{error::Error as StdError, fmt, iter, time::Duration};

use forge_harness_core::redact;

use crate::Failure;

/// Why a call to a model gave no reply. API keys are redacted from it.
#[derive(Clone, Debug)]
pub struct ProviderError(Box<ErrorDetails>);

#[derive(Clone, Debug)]
struct ErrorDetails {
    kind: ProviderErrorKind,
    message: String,
    status: Option<u16>,
    body: Option<String>,
    retry_after: Option<Duration>,
    /// Set where the model or a content filter is at fault. As the error's source, it makes the
    /// trial fail instead of leaving it unmeasured.
    failure: Option<Failure>,
}

/// The kinds of [`ProviderError`], by what can be done about them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProviderErrorKind {
    /// Too many requests. Retried, with fewer calls at once.
    RateLimit,
    /// The server is down or overloaded. Retried.
    Server,
    /// The connection broke or the stream was cut. Retried.
    Network,
    /// No connection could be made. Retried, and then it stops the run.
    Unreachable,
    /// The key was refused. Stops the run.
    Auth,
    /// The account's quota or credit is spent. Stops the run.
    Quota,
    /// The model or the path is unknown. Stops the run.
    NotFound,
    /// A key or address is missing or can't be used. Stops the run.
    Setup,
    /// The run's budget is spent. Stops the run.
    Budget,
    /// The cache can't serve a call that it must, as in a replay. Stops the run.
    Cache,
    /// This one prompt is too long for the model.
    TooLong,
    /// This one request was refused, for a reason that has no kind of its own.
    BadRequest,
    /// A content filter refused this one call. A [`Model`](crate::Model) returns that as a
    /// [marked](forge_harness_core::ModelCall::refusal) reply; to an agent that gives up on it, it is a
    /// [`Failure`].
    Filtered,
    /// The reply was cut at a token limit that the user did not set.
    Truncated,
    /// The reply is not in the protocol's format.
    Malformed,
    /// The server refused what the model wrote. This is the agent's [`Failure`].
    Generation,
}

impl ProviderErrorKind {
    /// Whether the same request may work when it is sent again.
    pub fn is_retryable(self) -> bool {
        matches!(self, Self::RateLimit | Self::Server | Self::Network | Self::Unreachable)
    }

    /// Whether a call that ends in it stops all further calls of the run.
    pub(crate) fn is_fatal(self) -> bool {
        use ProviderErrorKind::*;
        matches!(self, Unreachable | Auth | Quota | NotFound | Setup | Budget | Cache)
    }

    /// Whether the server refused only this prompt, so that another may work.
    pub(crate) fn is_of_prompt(self) -> bool {
        matches!(self, Self::TooLong | Self::BadRequest | Self::Filtered)
    }
}

impl ProviderError {
    /// An error of that kind. Keys are removed from the message.
    pub fn new(kind: ProviderErrorKind, message: impl fmt::Display) -> Self {
        let message = redact(&message.to_string()).into_owned();
        let scored = matches!(kind, ProviderErrorKind::Generation | ProviderErrorKind::Filtered);
        let failure = scored.then(|| Failure::new(&message));
        let (status, body, retry_after) = Default::default();
        Self(Box::new(ErrorDetails { kind, message, status, body, retry_after, failure }))
    }

    /// The provider error that `error` is or was caused by, if there is one.
    pub fn find<'a>(error: &'a (dyn StdError + 'static)) -> Option<&'a Self> {
        iter::successors(Some(error), |error| (*error).source())
            .find_map(|error| error.downcast_ref())
    }

    /// What went wrong.
    pub fn kind(&self) -> ProviderErrorKind {
        self.0.kind
    }

    /// A description, which includes the server's own message.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The HTTP status, or the one that an error inside a successful reply gave.
    pub fn status(&self) -> Option<u16> {
        self.0.status
    }

    /// The server's error as it was sent, without keys.
    pub fn body(&self) -> Option<&str> {
        self.0.body.as_deref()
    }

    /// How long the server asked to wait.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }

    pub(crate) fn setup(message: impl fmt::Display) -> Self {
        Self::new(ProviderErrorKind::Setup, message)
    }

    pub(crate) fn with_status(mut self, status: Option<u16>) -> Self {
        self.0.status = status;
        self
    }

    pub(crate) fn with_body(mut self, body: &str) -> Self {
        self.0.body = Some(redact(body).into());
        self
    }

    pub(crate) fn with_retry_after(mut self, wait: Option<Duration>) -> Self {
        self.0.retry_after = wait;
        self
    }

    /// Puts the model, address or variable that the error is about before its message.
    pub(crate) fn at(mut self, place: impl fmt::Display) -> Self {
        self.0.message = format!("{}: {}", redact(&place.to_string()), self.0.message);
        self
    }
}

impl fmt::Display for ProviderError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // For these two kinds the message is in the source, and would otherwise be shown twice.
        f.write_str(match self.0.kind {
            ProviderErrorKind::Generation => "the server refused what the model wrote",
            ProviderErrorKind::Filtered => "the server refused the prompt",
            _ => &self.0.message,
        })
    }
}

impl StdError for ProviderError {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.0.failure.as_ref().map(|failure| failure as _)
    }
}
