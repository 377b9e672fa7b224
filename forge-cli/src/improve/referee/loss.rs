//! The ways in which a proposal loses.

use forge_harness_gate::{Decision, Finding, Verdict};

use super::has;

/// Why a proposal that was tried does not stay. None of it names a case or quotes one.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Loss {
    /// The probe showed no promise.
    #[error("it did not help the failures that it aimed at")]
    NoPromise,
    /// The gate did not promote.
    #[error("the gate said {0}: {1}")]
    Gate(Verdict, String),
    /// The gate promoted, with a case that looks worse.
    #[error("it probably breaks a case")]
    Suspected,
    /// A critical failure showed only in the recording.
    #[error("it met a critical failure when it was recorded")]
    Critical,
    /// The gate does not pass the recording, which has the held-out cases too.
    #[error("on all cases, the gate said {0}: {1}")]
    WholeSuite(Verdict, String),
    /// The held-out cases fell.
    #[error("it made the agent worse on unseen cases")]
    HeldOut,
    /// The spec to beat has gained too.
    #[error("something besides the spec has changed the scores since they were recorded")]
    Drift,
    /// The proposer, or the agent under the proposal, changed this file in the worktree.
    #[error("it changed {0}, and only the spec may change")]
    ChangedFile(String),
    /// It won a trade, at too much quality.
    #[error("its score is below the one that the loop started with")]
    BelowStart,
    /// A trial ended in an error.
    #[error("it could not be measured")]
    Unmeasured,
}

impl Loss {
    /// That of a decision which is not good enough.
    pub(super) fn of(decision: &Decision, said: fn(Verdict, String) -> Self) -> Self {
        if decision.verdict == Verdict::Invalid && has(decision, Finding::Unmeasured) {
            return Self::Unmeasured;
        }
        let reasons: Vec<_> = decision.reasons.iter().map(ToString::to_string).collect();
        said(decision.verdict, reasons.join("; "))
    }
}
