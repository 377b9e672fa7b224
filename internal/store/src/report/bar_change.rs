use std::{fmt, sync::Arc};

use forge_harness_gate::Accept;
use serde::{Deserialize, Serialize};

/// A difference from the base branch that moves the bar, now or once it is merged. A reviewer should
/// see each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum BarChange {
    /// An `[[accept]]` entry that the base branch lacks.
    Accept {
        /// The entry.
        entry: Accept,
    },
    /// A key of `forge.toml` has another value.
    Setting {
        /// The key.
        key: String,
        /// Its value on the base branch, as JSON.
        from: Option<String>,
        /// Its value here.
        to: Option<String>,
        /// Whether the run used the base branch's value.
        held: bool,
    },
    /// A case is gone.
    Removed {
        /// The case's id.
        case: Arc<str>,
    },
    /// A case was edited. It is still held to its old score.
    Edited {
        /// The case's id.
        case: Arc<str>,
        /// What changed.
        edit: String,
    },
    /// A case was added with a recording in which it fails, so it need not pass.
    KnownFailure {
        /// The case's id.
        case: Arc<str>,
    },
    /// The snapshot has a lower score, which is the bar once it is merged.
    Lowered {
        /// The case's id. `None` stands for the mean of the cases that both snapshots have.
        case: Option<Arc<str>>,
        /// The score on the base branch.
        from: f64,
        /// The score here.
        to: f64,
    },
    /// The snapshot was deleted.
    SnapshotDeleted,
}

impl fmt::Display for BarChange {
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
