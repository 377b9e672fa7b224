//! The base that a run was judged against.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The agent at another commit, and what became of it. It displays as the report's line on it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BaseReport {
    /// The revision as people know it, such as `main (1a2b3c4)`.
    pub revision: String,
    /// The commit's full id.
    pub commit: String,
    /// Whether it was run.
    pub status: BaseStatus,
}

/// Whether a base was run. Of a run's shards, the last of these stands for all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BaseStatus {
    /// No trial needed it.
    NotRun,
    /// It answered trials.
    Ran,
    /// It could not be built or run, for this reason.
    Failed(String),
}

impl BaseReport {
    #[doc(hidden)]
    pub fn new(revision: String, commit: String, status: BaseStatus) -> Self {
        Self { revision, commit, status }
    }
}

impl fmt::Display for BaseReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let revision = &self.revision;
        match &self.status {
            BaseStatus::NotRun => write!(f, "{revision} was not run, as no doubt needed it"),
            BaseStatus::Ran => write!(f, "{revision} was run"),
            BaseStatus::Failed(why) => write!(f, "{revision} can't be used: {why}"),
        }
    }
}
