//! What the candidate is compared with, and which accept entries hold against that.

use std::fmt;

use forge_harness_core::Digest;
use serde::{Deserialize, Serialize};

use crate::{Accept, AcceptStatus, AcceptUse};

/// What the candidate is compared with: a live baseline, a snapshot, both or neither.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Baselines {
    /// What identifies the live baseline, such as its name and a digest of its definition. Accept
    /// entries quote it, and lapse when it changes.
    pub live: Option<String>,
    /// The snapshot that the cases' stored scores come from.
    pub snapshot: Option<SnapshotInfo>,
    /// Set where the live baseline is the base.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<BaseInfo>,
}

impl Baselines {
    /// A live baseline alone.
    pub fn live(identity: impl Into<String>) -> Self {
        Self { live: Some(identity.into()), ..Self::default() }
    }

    /// The base as the live baseline, beside a snapshot if there is one.
    pub fn with_base(base: BaseInfo, snapshot: Option<SnapshotInfo>) -> Self {
        Self { live: Some(base.revision.clone()), snapshot, base: Some(base) }
    }
}

/// What the gate needs to know of the base: the agent as it is at a git revision.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BaseInfo {
    /// The revision as people are shown it, such as `main (1a2b3c4)`.
    pub revision: String,
    /// The accept entries that it has already. They were for earlier changes, so they have lapsed.
    pub accepts: Vec<Accept>,
}

/// What the gate needs to know of a snapshot as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SnapshotInfo {
    /// A digest of its scores. Accept entries quote it, and lapse when it changes.
    pub digest: Digest,
    /// Whether every case answered the same each time when it was recorded.
    pub steady: bool,
}

/// One of the two kinds of baseline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Against {
    /// The baseline agent, run beside the candidate.
    Live,
    /// The stored scores.
    Snapshot,
}

impl Against {
    pub(crate) const BOTH: [Self; 2] = [Self::Live, Self::Snapshot];
}

impl fmt::Display for Against {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Live => "the baseline",
            Self::Snapshot => "the snapshot",
        })
    }
}

impl Accept {
    /// An entry for the baselines of this run, with `down_to` rounded down to 4 decimals.
    pub(crate) fn propose(case: Option<&str>, down_to: f64, baselines: &Baselines) -> Self {
        Self {
            case: case.map(str::to_owned),
            checks: Vec::new(),
            down_to: (down_to.max(0.0) * 1e4 + 1e-3).floor() / 1e4,
            baseline: baselines.live.clone(),
            snapshot: baselines.snapshot.map(|snapshot| snapshot.digest),
            reason: "say why this is worth it".to_owned(),
        }
    }

    pub(crate) fn holds(&self, against: Against, baselines: &Baselines) -> bool {
        match against {
            // An entry is not tied to the commit that it names, or it would lapse with each rebase.
            Against::Live => match &baselines.base {
                Some(base) => !base.accepts.iter().any(|merged| merged.is_same_trade(self)),
                None => self.baseline.is_some() && self.baseline == baselines.live,
            },
            Against::Snapshot => {
                baselines.snapshot.is_some_and(|s| Some(s.digest) == self.snapshot)
            }
        }
    }

    pub(crate) fn has_lapsed(&self, baselines: &Baselines) -> bool {
        !Against::BOTH.into_iter().any(|against| self.holds(against, baselines))
    }

    /// Its status in a run where it covered nothing.
    pub(crate) fn unused(&self, baselines: &Baselines) -> AcceptUse {
        let lapsed = self.has_lapsed(baselines);
        let status = if lapsed { AcceptStatus::Lapsed } else { AcceptStatus::Unused };
        AcceptUse { entry: self.clone(), status }
    }
}
