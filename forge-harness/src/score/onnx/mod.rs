//! Scorers that ask a local model.

mod classified;
mod grounded;
mod similar;
mod verified;

pub use classified::{Classified, classified_as};
use forge_harness_verifier::{self as verifier, Error};
pub use grounded::{Grounded, grounded_in, grounded_in_tools};
pub use similar::{Similar, similar_to};
pub use verified::{Verified, verified};

use super::{Score, ScoreError, ScoreErrorKind, Scoring, Signature};

/// Adds the model's fingerprint to the digest, so that a snapshot notices a change of model.
fn with_model(signature: Signature, fingerprint: verifier::Result<String>) -> Signature {
    match fingerprint {
        Ok(fingerprint) => signature.in_digest(fingerprint),
        Err(error) => signature.invalid(error.to_string()),
    }
}

/// No error here is retryable: a download has had its own retries, and any other would recur.
fn score_later(score: impl Future<Output = verifier::Result<Score>> + 'static) -> Scoring {
    Scoring::later(async {
        score.await.map_err(|error| match error {
            Error::TooLong { .. } => ScoreError::new(ScoreErrorKind::Unmeasured, error),
            Error::Setting(_) => ScoreError::bad_argument(error),
            _ => ScoreError::new(ScoreErrorKind::Other, error),
        })
    })
}
