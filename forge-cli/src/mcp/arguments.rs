//! What the tools take. A coding agent reads the doc comments, in each tool's schema.

use forge_harness_team::memory::MemoryKind;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunSuite {
    /// A name from `list_suites`. It may be left out where there is only one.
    pub suite: Option<String>,
    /// Runs only the visible cases whose id contains this text.
    pub filter: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunAgent {
    /// A name from `list_suites`. It may be left out where there is only one.
    pub suite: Option<String>,
    /// What to say to the agent. Write a typed input as JSON.
    pub input: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadVerdict {
    /// A name from `list_suites`. It may be left out where there is only one.
    pub suite: Option<String>,
    /// A run's id, or the start of just one. By default, the last that finished.
    pub run: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadDiagnosis {
    /// A name from `list_suites`. It may be left out where there is only one.
    pub suite: Option<String>,
    /// A case's id, as a verdict gives it.
    pub case: String,
    /// A run's id, or the start of just one. By default, the last that ran the case.
    pub run: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchMemory {
    /// A name from `list_suites`. It may be left out where there is only one.
    pub suite: Option<String>,
    /// A problem, a question or an edit, in your own words.
    pub query: String,
    /// Finds only this kind.
    pub kind: Option<SearchKind>,
    /// How many to find. By default 5, and at most 100.
    pub limit: Option<std::num::NonZeroUsize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum SearchKind {
    Failure,
    Proposal,
}

impl From<SearchKind> for MemoryKind {
    fn from(kind: SearchKind) -> Self {
        match kind {
            SearchKind::Failure => Self::Failure,
            SearchKind::Proposal => Self::Proposal,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadSpec {
    /// A name from `list_suites`. It may be left out where there is only one.
    pub suite: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EditSpec {
    /// A name from `list_suites`. It may be left out where there is only one.
    pub suite: Option<String>,
    /// The text to replace, which the spec must have exactly once. Leave it out to add to the end.
    pub old_text: Option<String>,
    /// The text to put there.
    pub new_text: String,
}
