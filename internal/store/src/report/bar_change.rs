use std::{collections::HashSet, fmt, sync::Arc};

use forge_harness_gate::Accept;
use serde::{Deserialize, Serialize};

/// A difference from the base branch that moves the bar, now or once it is merged. A reviewer should
/// see each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's comment explains its fields")]
pub enum BarChange {
    /// An `[[accept]]` entry that the base branch lacks.
    Accept { entry: Accept },
    /// A key of `forge.toml` has another value than on the base branch. The values are JSON, and
    /// `held` says whether the run used the base branch's.
    Setting { key: String, from: Option<String>, to: Option<String>, held: bool },
    /// The case with this id is gone.
    Removed { case: Arc<str> },
    /// A case was edited, in the way that `edit` says. It is still held to its old score.
    Edited { case: Arc<str>, edit: String },
    /// The case `from` has a new id. It is still held to its old score.
    Renamed { from: Arc<str>, case: Arc<str> },
    /// A case was added with a recording in which it fails, so it need not pass.
    KnownFailure { case: Arc<str> },
    /// The snapshot has a lower score than the base branch's, which is the bar once it is merged.
    /// Without a `case`, the scores are means over the cases that both snapshots have.
    Lowered { case: Option<Arc<str>>, from: f64, to: f64 },
    /// The snapshot was deleted.
    SnapshotDeleted,
}

impl BarChange {
    /// Makes one list of those of all shards. One may take for removed what another finds renamed.
    pub(crate) fn reconcile(all: &mut Vec<Self>) {
        let former_id = |change: &Self| match change {
            Self::Renamed { from, .. } => Some(from.clone()),
            _ => None,
        };
        let (renamed, mut seen) =
            (HashSet::<_>::from_iter(all.iter().filter_map(former_id)), HashSet::new());
        all.retain(|change| !matches!(change, Self::Removed { case } if renamed.contains(case)));
        all.retain(|change| seen.insert(change.to_string()));
        // A long list is cut short, and renames matter least.
        all.sort_by_key(|change| matches!(change, Self::Renamed { .. }));
    }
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
            Self::Renamed { from, case } => write!(f, "renames {from} to {case}"),
            Self::KnownFailure { case } => write!(f, "adds {case} as a case that may fail"),
            Self::Lowered { case, from, to } => {
                let what = case.as_deref().unwrap_or("all cases together");
                write!(f, "lowers the stored score of {what} from {from:.3} to {to:.3}")
            }
            Self::SnapshotDeleted => f.write_str("deletes the snapshot"),
        }
    }
}
