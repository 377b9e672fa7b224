//! A job's id and payload. The types rule out a URL, a command, a path or an option in a payload.

use std::{fmt, str::FromStr, time::SystemTime};

use anyhow::{Context, Result};
use forge_harness_core::Format;
use forge_harness_store::{loops::LoopLimits, run};
use serde::{Deserialize, Serialize};
use ulid::Ulid;

const MAX_NAME_BYTES: usize = 100;

/// The loop that a job asks for. The job's queue determines its repo.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JobRequest {
    /// The suite's package, where there are several.
    pub package: Option<PlainName>,
    /// The suite, where there are several.
    pub suite: Option<PlainName>,
    /// The branch to start from, if not the default one.
    pub base: Option<BranchName>,
    /// Limits that can lower the worker's, and never raise them.
    pub limits: LoopLimits,
}

#[derive(Serialize, Deserialize)]
struct JobPayload {
    format: Format<1>,
    request: JobRequest,
}

impl JobRequest {
    pub(super) fn encode(&self) -> Result<Vec<u8>> {
        Ok(serde_json::to_vec(&JobPayload { format: Format, request: self.clone() })?)
    }

    pub(super) fn decode(payload: &[u8]) -> Result<Self> {
        Ok(serde_json::from_slice::<JobPayload>(payload).context("can't read the job")?.request)
    }
}

macro_rules! checked_text {
    ($(#[$doc:meta])* $name:ident, $is_valid:expr, $expected:literal) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl TryFrom<String> for $name {
            type Error = &'static str;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                let is_valid = text.len() <= MAX_NAME_BYTES && $is_valid(&*text);
                is_valid.then_some(Self(text)).ok_or($expected)
            }
        }

        impl FromStr for $name {
            type Err = &'static str;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.to_owned().try_into()
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

checked_text! {
    /// The name of a repo, a package, a suite or a worker.
    PlainName,
    is_word,
    "expected a name of up to 100 letters, digits, `-`, `_` and `.`"
}

checked_text! {
    /// A branch by its short name. It never means a tag, a commit or a pull request's ref.
    BranchName,
    |text: &str| !text.starts_with("refs/") && text.split('/').all(is_word),
    "expected a branch's name, such as `main` or `release/2.0`"
}

fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        && !text.contains("..")
}

/// A job's id, which sorts by the time that it was added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct JobId(pub(super) Ulid);

impl JobId {
    /// The only branch that the job can push to.
    pub fn branch(self) -> String {
        format!("forge/job-{self}")
    }

    pub(super) fn added(self) -> SystemTime {
        self.0.datetime()
    }

    /// The id of the job's loop. It is the same in every attempt, and unique to the job.
    pub(super) fn loop_id(self) -> String {
        format!("{}-{self}", run::timestamp(self.added()))
    }
}

impl FromStr for JobId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self).map_err(|_| "expected a job's id, as `jobs list` shows it")
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_is_a_branch_and_nothing_else() {
        for branch in ["main", "release/2.0", "_wip/a-b"] {
            assert!(branch.parse::<BranchName>().is_ok(), "{branch}");
        }
        let others = ["", "-x", "a/-x", "/a", "a/", "a..b", "a:b", "a b", "a~1", "@", "*", "a\n"];
        for other in others.into_iter().chain(["refs/pull/1/head", "../a", &"a".repeat(101)]) {
            assert!(other.parse::<BranchName>().is_err(), "{other}");
        }
    }
}
