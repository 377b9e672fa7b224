//! All that a job can say. Nothing in it can be a URL, a command, a path or an option.

use std::{fmt, str::FromStr, time::SystemTime};

use anyhow::{Context, Result};
use forge_harness_core::version;
use serde::{Deserialize, Serialize};
use ulid::Ulid;

use crate::improve::Limits;

const FORMAT: u32 = 1;
const MOST_BYTES: usize = 100;

/// The loop that a job asks for. Its repo is the queue that it waits in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    /// The suite's package, where there are several.
    pub package: Option<Name>,
    /// The suite, where there are several.
    pub suite: Option<Name>,
    /// The branch to start from, if not the default one.
    pub base: Option<Branch>,
    /// They can lower the worker's limits, and never raise them.
    pub limits: Limits,
}

#[derive(Serialize, Deserialize)]
struct Payload<T> {
    format: u32,
    request: T,
}

impl Request {
    pub(super) fn encode(&self) -> Result<Vec<u8>> {
        Ok(serde_json::to_vec(&Payload { format: FORMAT, request: self })?)
    }

    pub(super) fn decode(payload: &[u8]) -> Result<Self> {
        let read = || {
            let Payload::<serde_json::Value> { format, request } = serde_json::from_slice(payload)?;
            version::admit(format, FORMAT)?;
            anyhow::Ok(serde_json::from_value(request)?)
        };
        read().context("can't read the job")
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
                let is_valid = text.len() <= MOST_BYTES && $is_valid(&*text);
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
    Name,
    is_word,
    "expected a name of up to 100 letters, digits, `-`, `_` and `.`"
}

checked_text! {
    /// A branch by its short name. It never means a tag, a commit or a pull request's ref.
    Branch,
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

    /// The same in every attempt, and unlike that of a job added in the same millisecond.
    pub(super) fn loop_id(self) -> String {
        format!("{}-{self}", crate::improve::History::id_at(self.added()))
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
            assert!(branch.parse::<Branch>().is_ok(), "{branch}");
        }
        let others = ["", "-x", "a/-x", "/a", "a/", "a..b", "a:b", "a b", "a~1", "@", "*", "a\n"];
        for other in others.into_iter().chain(["refs/pull/1/head", "../a", &"a".repeat(101)]) {
            assert!(other.parse::<Branch>().is_err(), "{other}");
        }
    }
}
