use std::time::SystemTime;

use forge_harness_core::{Digest, Format};
use serde::{Deserialize, Serialize};

/// The first line of a journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JournalHeader {
    format: Format<1>,
    /// The run's id.
    pub run: String,
    /// The suite's name.
    pub suite: String,
    /// The live baseline's name.
    pub baseline: Option<String>,
    /// The candidate's name.
    pub candidate: String,
    /// When the run started.
    pub started: SystemTime,
    /// Digests of what the run tested.
    pub inputs: RunInputs,
    /// For a rescoring, the id of the run whose replies were scored again.
    pub rescored: Option<String>,
    /// Whether this is a debug run: a partial one, a rescoring, or one without reruns.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub debug: bool,
}

/// Digests of what a run tested. A run is resumed only while they are unchanged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunInputs {
    /// Of the test binary's size and modification time.
    pub binary: Digest,
    /// Of the spec.
    pub spec: Option<Digest>,
    /// Of the selected cases and their rows.
    pub cases: Digest,
    /// Of the settings that decide which trials are run.
    pub plan: Digest,
    /// Of the ids of the selected cases, unless they are the whole suite.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selection: Option<Digest>,
}

impl JournalHeader {
    /// The header of a run that starts now.
    #[doc(hidden)]
    pub fn new(run: &str, suite: &str, baseline: Option<&str>, candidate: &str) -> Self {
        Self {
            format: Format,
            run: run.into(),
            suite: suite.into(),
            baseline: baseline.map(Into::into),
            candidate: candidate.into(),
            started: SystemTime::now(),
            inputs: RunInputs::default(),
            rescored: None,
            debug: false,
        }
    }
}
