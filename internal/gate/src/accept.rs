//! `[[accept]]` entries, by which a user allows a regression on purpose.

use std::fmt::{self, Write as _};

use forge_harness_core::Digest;
use serde::{Deserialize, Serialize};

/// An `[[accept]]` entry of `forge.toml`. It displays as that TOML.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Accept {
    /// The case that may regress. Without one, the entry is for the suite's score.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub case: Option<String>,
    /// The checks of that case that may regress. Without any, all may.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<String>,
    /// The score that the case or the suite may fall to.
    pub down_to: f64,
    /// The live baseline that it holds against.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<String>,
    /// The snapshot that it holds against.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<Digest>,
    /// Why the regression is worth it.
    pub reason: String,
}

/// An entry, and what it did in a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AcceptUse {
    /// The entry.
    pub entry: Accept,
    /// What it did.
    pub status: AcceptStatus,
}

/// What an entry did in a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AcceptStatus {
    /// It covered a drop.
    Used,
    /// It holds, but covered nothing: there was no drop, or a larger one.
    Unused,
    /// Its baseline has changed, so it can be deleted.
    Lapsed,
}

impl Accept {
    /// Whether they differ at most in how the reason is worded.
    pub(crate) fn is_same_trade(&self, other: &Self) -> bool {
        *self == Self { reason: self.reason.clone(), ..other.clone() }
    }

    /// Whether it allows all of these checks to regress.
    pub(crate) fn covers(&self, checks: &[String]) -> bool {
        self.checks.is_empty() || checks.iter().all(|check| self.checks.contains(check))
    }
}

impl fmt::Display for Accept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "[[accept]]")?;
        if let Some(case) = &self.case {
            writeln!(f, "case = {}", Quoted(case))?;
        }
        if !self.checks.is_empty() {
            let checks: Vec<_> = self.checks.iter().map(|id| Quoted(id).to_string()).collect();
            writeln!(f, "checks = [{}]", checks.join(", "))?;
        }
        writeln!(f, "down_to = {:?}", self.down_to)?;
        if let Some(baseline) = &self.baseline {
            writeln!(f, "baseline = {}", Quoted(baseline))?;
        }
        if let Some(snapshot) = &self.snapshot {
            writeln!(f, "snapshot = \"{snapshot}\"")?;
        }
        writeln!(f, "reason = {}", Quoted(&self.reason))
    }
}

/// A TOML string with control characters escaped, so that it is safe to print.
struct Quoted<'a>(&'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for c in self.0.chars() {
            match c {
                '"' | '\\' => write!(f, "\\{c}")?,
                c if c.is_control() => write!(f, "\\u{:04X}", u32::from(c))?,
                c => f.write_char(c)?,
            }
        }
        f.write_char('"')
    }
}
