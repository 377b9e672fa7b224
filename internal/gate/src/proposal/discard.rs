//! The reasons for which a proposal is discarded.

use crate::Verdict;

/// Why a proposal is not kept. The proposer reads these messages, so none names or quotes a case.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Discard {
    /// It failed the probe.
    #[error("it did not help the failures that it aimed at")]
    NoPromise,
    /// The gate did not promote it on the visible cases.
    #[error("the gate said {0}: {1}")]
    Gate(Verdict, String),
    /// The gate promoted it, but suspects a regression.
    #[error("it probably breaks a case")]
    Suspected,
    /// A critical failure appeared only when it was recorded.
    #[error("it met a critical failure when it was recorded")]
    Critical,
    /// The gate did not pass it on all cases, the held-out ones included.
    #[error("on all cases, the gate said {0}: {1}")]
    WholeSuite(Verdict, String),
    /// The held-out cases got worse.
    #[error("it made the agent worse on unseen cases")]
    HeldOut,
    /// The current spec now scores higher too.
    #[error("something besides the spec has changed the scores since they were recorded")]
    Drift,
    /// The proposer, or the agent under the proposal, changed this file in the worktree.
    #[error("it changed {0}, and only the spec may change")]
    ChangedFile(String),
    /// It won a trade, but gave up more quality than the loop had gained.
    #[error("its score is below the one that the loop started with")]
    BelowStart,
    /// A trial ended in an error.
    #[error("it could not be measured")]
    Unmeasured,
}
