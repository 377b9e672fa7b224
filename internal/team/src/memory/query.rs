//! What to search memory for.

use anyhow::{Result, ensure};

use super::content::MemoryKind;

/// The most hits that a search returns.
pub const MAX_HITS: usize = 100;
/// The length limit of a query's text.
pub const MAX_QUERY_CHARACTERS: usize = 4000;

/// What to search memory for.
#[derive(Clone, Debug)]
pub struct MemoryQuery {
    /// Free text.
    pub text: String,
    /// Only this kind of memory.
    pub kind: Option<MemoryKind>,
    /// Only this repository.
    pub repo: Option<String>,
    /// Only this package.
    pub package: Option<String>,
    /// Only the suites of this name.
    pub suite: Option<String>,
    /// How many hits to return, up to [`MAX_HITS`].
    pub limit: usize,
}

impl MemoryQuery {
    /// A query for five hits, without filters.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), kind: None, repo: None, package: None, suite: None, limit: 5 }
    }

    /// Refuses an empty or an overlong text.
    pub fn check(&self) -> Result<()> {
        let fits =
            !self.text.trim().is_empty() && self.text.chars().count() <= MAX_QUERY_CHARACTERS;
        ensure!(fits, "the query must hold 1 to {MAX_QUERY_CHARACTERS} characters");
        Ok(())
    }
}
