use std::fmt;

use serde::{Deserialize, Serialize};

/// The gate's answer in one word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The candidate is shown to be better.
    Promote,
    /// It is not shown to be worse, nor better. The baseline stays.
    Hold,
    /// A regression, a lower score, a critical failure or a broken limit.
    Reject,
    /// It could not be measured.
    #[default]
    Invalid,
}

impl Verdict {
    /// The exit code of a suite that ends this way.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Promote | Self::Hold => 0,
            Self::Reject => 101,
            Self::Invalid => 2,
        }
    }

    /// Whether a suite that ends this way passes.
    pub fn passes(self) -> bool {
        matches!(self, Self::Promote | Self::Hold)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Promote => "promote",
            Self::Hold => "hold",
            Self::Reject => "reject",
            Self::Invalid => "invalid",
        })
    }
}
