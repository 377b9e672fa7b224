use std::{fmt, pin::Pin};

use forge_harness_agent::Reply;
use forge_harness_core::Digest;

use crate::score::{Scorer, checks};

/// The label of a good answer. Any other label is an objection.
pub(super) const GOOD: &str = "good";
const BAD: &str = "bad";

/// A labelled answer, with the scorer's pending prediction for it.
#[must_use]
pub struct Sample(Pin<Box<dyn Future<Output = Predicted>>>);

pub(super) struct Predicted {
    pub label: String,
    /// `None` if the scorer broke.
    pub predicted: Option<String>,
    /// The scorer's reason, or its error.
    pub why: String,
    pub digest: Digest,
}

impl Sample {
    /// The scorer should pass the reply if it is `good`. One that makes several checks passes it
    /// when all do.
    pub fn new(scorer: impl Scorer, reply: &Reply, good: bool) -> Self {
        let checks = checks(scorer, reply);
        let label = |good| if good { GOOD } else { BAD }.to_owned();
        Self(Box::pin(async move {
            let (mut made, mut digest) = (Vec::new(), Digest::default());
            for check in checks {
                match check.await {
                    Ok(check) => {
                        digest = digest.join(check.digest);
                        made.push(check);
                    }
                    Err(error) => {
                        let why = error.to_string();
                        return Predicted { label: label(good), predicted: None, why, digest };
                    }
                }
            }
            let deciding = made.into_iter().min_by_key(|check| check.passed);
            let predicted = deciding.as_ref().map(|check| label(check.passed));
            let why = deciding.map(|check| check.why.into_owned()).unwrap_or_default();
            Predicted { label: label(good), predicted, why, digest }
        }))
    }

    /// For a classifier that tells faults apart: it should predict `label`. Both `label` and the
    /// prediction are `good_label` for an answer with no fault.
    pub fn classified(
        predicted: impl Future<Output = forge_harness_agent::Result<String>> + 'static,
        label: &str,
        good_label: &str,
    ) -> Self {
        let good_label = good_label.to_owned();
        let plain = move |label: String| if label == good_label { GOOD.into() } else { label };
        let label = plain(label.into());
        Self(Box::pin(async move {
            let (predicted, why) = match predicted.await {
                Ok(predicted) => (Some(plain(predicted)), String::new()),
                Err(error) => (None, error.to_string()),
            };
            Predicted { label, predicted, why, digest: Digest::default() }
        }))
    }

    pub(super) async fn predict(self) -> Predicted {
        self.0.await
    }
}

impl fmt::Debug for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sample").finish_non_exhaustive()
    }
}
