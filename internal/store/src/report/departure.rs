//! How a change differs from its base branch in what decides the verdict.

use std::{fmt, sync::Arc};

use forge_harness_gate::Accept;
use serde::{Deserialize, Serialize};

/// One way in which a change moves the bar, now or once it is merged. A reviewer should see each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Departure {
    /// An `[[accept]]` entry that the base branch lacks.
    Accept {
        /// The entry.
        entry: Accept,
    },
    /// A key of `forge.toml`.
    Setting {
        /// Which.
        key: String,
        /// Its value on the base branch, as JSON.
        from: Option<String>,
        /// Its value here.
        to: Option<String>,
        /// Whether the run kept to the base branch's.
        held: bool,
    },
    /// A case is gone.
    Removed {
        /// Which.
        case: Arc<str>,
    },
    /// A case was edited. It is still held to its old score.
    Edited {
        /// Which.
        case: Arc<str>,
        /// What changed.
        edit: String,
    },
    /// A case was added with a recording in which it fails, so it need not pass.
    KnownFailure {
        /// Which.
        case: Arc<str>,
    },
    /// The snapshot has a lower score, which is the bar once it is merged.
    Lowered {
        /// Of which case. Without one, it is the mean of those that both snapshots have.
        case: Option<Arc<str>>,
        /// The base branch's.
        from: f64,
        /// This one's.
        to: f64,
    },
    /// The snapshot was deleted.
    SnapshotDeleted,
}

impl fmt::Display for Departure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Accept { entry: Accept { case, down_to, reason, .. } } => {
                let what = case.as_deref().unwrap_or("the suite's score");
                write!(f, "accepts that {what} falls to {down_to}: {reason}")
            }
            Self::Setting { key, from, to, held } => {
                let [from, to] = [from, to].map(|value| value.as_deref().unwrap_or("its default"));
                let when = if *held { ", which applies only once merged" } else { "" };
                write!(f, "changes {key} from {from} to {to}{when}")
            }
            Self::Removed { case } => write!(f, "removes {case}"),
            Self::Edited { case, edit } => write!(f, "edits {case} ({edit})"),
            Self::KnownFailure { case } => write!(f, "adds {case} as a case that may fail"),
            Self::Lowered { case, from, to } => {
                let what = case.as_deref().unwrap_or("all cases together");
                write!(f, "lowers the stored score of {what} from {from:.3} to {to:.3}")
            }
            Self::SnapshotDeleted => f.write_str("deletes the snapshot"),
        }
    }
}
