use std::{error::Error as StdError, fmt, iter};

/// A result whose error is [`Error`] unless you name another.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error. `?` converts into it from a standard error, from anyhow's and from text.
///
/// That conversion is why it can't implement [`std::error::Error`] itself;
/// [`into_inner`](Self::into_inner) gives one that does.
pub struct Error(Box<dyn StdError + Send + Sync>);

impl Error {
    /// The agent's own failure, which is scored. Short for `Failure::new(why).into()`.
    pub fn failure(why: impl fmt::Display) -> Self {
        Failure::new(why).into()
    }

    /// This error and its causes, outermost first.
    pub fn chain(&self) -> impl Iterator<Item = &(dyn StdError + 'static)> {
        iter::successors(Some(self.as_std()), |error| (*error).source())
    }

    /// The error inside.
    pub fn as_std(&self) -> &(dyn StdError + 'static) {
        &*self.0
    }

    /// Unwraps the error inside.
    pub fn into_inner(self) -> Box<dyn StdError + Send + Sync> {
        self.0
    }
}

impl<E: Into<Box<dyn StdError + Send + Sync>>> From<E> for Error {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

/// Shows the error with all its causes.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)?;
        self.chain().skip(1).try_for_each(|cause| write!(f, ": {cause}"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Marks an error as the agent's own fault, such as running out of turns or writing bad JSON.
///
/// The trial then fails and is scored. Any other error leaves it unmeasured. A failure is still
/// recognised inside another error, such as anyhow's `context`.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the agent failed")]
pub struct Failure(#[source] FailureReason);

/// The marker is the *source* of a `Failure`, because anyhow hides the type of the outermost error
/// when it is boxed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
struct FailureReason(String);

impl Failure {
    /// A failure and its reason.
    pub fn new(why: impl fmt::Display) -> Self {
        Self(FailureReason(why.to_string()))
    }

    /// The reason of the failure that `error` is or was caused by, if there is one.
    pub fn find<'a>(error: &'a (dyn StdError + 'static)) -> Option<&'a str> {
        iter::successors(Some(error), |error| (*error).source())
            .find_map(|error| error.downcast_ref::<FailureReason>())
            .map(|why| why.0.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_found_through_anyhow() {
        let bare = anyhow::Error::from(Failure::new("out of turns"));
        let wrapped = anyhow::Error::from(Failure::new("out of turns")).context("planning");
        for error in [Error::from(bare), Error::from(wrapped)] {
            assert_eq!(Failure::find(error.as_std()), Some("out of turns"));
        }
    }

    #[test]
    fn other_errors_are_no_failure_and_show_their_causes() {
        let error = Error::from(anyhow::anyhow!("refused").context("connecting"));
        assert_eq!(Failure::find(error.as_std()), None);
        assert_eq!(error.to_string(), "connecting: refused");
    }
}
