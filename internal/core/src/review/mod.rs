//! What a guard found in a model's message, as a transcript keeps it.

mod objection;
mod opinion;

pub use objection::{Objection, Rule};
pub use opinion::{Action, Finding, Mode, Opinion, Thresholds};
use serde::{Deserialize, Serialize};

use crate::Message;

/// A guard's review of one message. It is recorded only if the guard objected or a verifier gave an
/// opinion.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Review {
    /// How many of the model's messages had been let through before it.
    pub after: usize,
    /// The message, as the model wrote it.
    pub message: Message,
    /// Why it was withheld. Empty if it was let through.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub objections: Vec<Objection>,
    /// What the model was told instead. Empty if it was let through, or no retry was left.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nudge: Vec<Message>,
    /// What the verifiers said, whether or not the guard acted on it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub opinions: Vec<Opinion>,
}

impl Review {
    #[doc(hidden)]
    pub fn new(
        after: usize,
        message: Message,
        objections: Vec<Objection>,
        nudge: Vec<Message>,
        opinions: Vec<Opinion>,
    ) -> Self {
        Self { after, message, objections, nudge, opinions }
    }

    /// Whether the message was withheld.
    pub fn withheld(&self) -> bool {
        !self.objections.is_empty()
    }
}
