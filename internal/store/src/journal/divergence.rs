//! How a replay differs from the trial that was recorded.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Where a replay first differs from the trial that was recorded. It displays as one line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's comment explains its fields")]
pub enum Divergence {
    /// The trial's request with this number, from 1, has another text in one `part`. `before` and
    /// `after` are the two texts around the difference.
    Request { call: usize, part: String, before: String, after: String },
    /// It makes a request after the last one that was recorded.
    MoreRequests,
    /// It leaves out some of the recorded requests.
    FewerRequests,
    /// It makes the same requests, and is scored otherwise.
    Result,
}

impl Divergence {
    /// The difference as lines that start with `-` and `+`, if a request has one.
    pub fn diff(&self) -> Option<String> {
        let Self::Request { before, after, .. } = self else { return None };
        let old = before.lines().map(|line| format!("- {line}"));
        let lines: Vec<_> = old.chain(after.lines().map(|line| format!("+ {line}"))).collect();
        Some(lines.join("\n"))
    }

    /// Its line, and below that any [diff](Self::diff).
    pub fn with_diff(&self) -> String {
        self.diff().map_or(self.to_string(), |diff| format!("{self}\n{diff}"))
    }
}

impl fmt::Display for Divergence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Request { call, part, .. } => write!(f, "request {call} differs in {part}"),
            Self::MoreRequests => f.write_str("there are more requests"),
            Self::FewerRequests => f.write_str("there are fewer requests"),
            Self::Result => f.write_str("the same requests and replies give another result"),
        }
    }
}
