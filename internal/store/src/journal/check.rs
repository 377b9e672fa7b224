use std::{borrow::Cow, sync::Arc};

use forge_harness_core::Digest;
use serde::{Deserialize, Serialize};

use super::Diagnosis;

/// One scorer's finding on one reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Check {
    /// Such as `contains` or `json_fields.total`. With an ordinal, it identifies the check.
    pub name: Arc<str>,
    /// The name and arguments for people, such as `contains("busy_timeout")`.
    pub label: String,
    /// A digest of the arguments, options, weight, pass mark and `critical`, which shows an edit.
    pub digest: Digest,
    /// How much it counts in the case's score; above 0.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub weight: f64,
    /// Whether one failure by the candidate rejects the run.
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
    /// A check of weight 1 that passed.
    #[doc(hidden)]
    pub fn passed(name: Arc<str>, label: String, digest: Digest) -> Self {
        let (why, diagnosis) = (Cow::default(), None);
        Self {
            name,
            label,
            digest,
            weight: 1.0,
            critical: false,
            score: 1.0,
            passed: true,
            why,
            diagnosis,
        }
    }
}
