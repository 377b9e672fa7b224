//! Decides which trials to run, and what their scores prove.
//!
//! The gate is pure: it does no I/O and reads no clock. Ask it for a [plan](Gate::plan), run those
//! trials in any order, let it [observe](Gate::observe) each, and ask again until it
//! [is finished](Gate::is_finished).
//!
//! ```
//! use forge_harness_gate::{Baselines, CaseInfo, Gate, Policy, Scores, Side, Verdict};
//!
//! let cases = vec![CaseInfo::new("greets"), CaseInfo::new("refunds")];
//! let mut gate = Gate::new(cases, Baselines::live("old_bot"), Policy::default());
//! while !gate.is_finished() {
//!     for trial in gate.plan() {
//!         let broken = trial.id.side == Side::Candidate && trial.id.case == 1;
//!         gate.observe(trial.id, Scores::pass_or_fail("equals", !broken).into());
//!     }
//! }
//! assert_eq!(gate.decision().verdict, Verdict::Reject);
//! ```

mod accept;
mod bounds;
mod case;
mod check_id;
pub mod compare;
mod conclude;
mod contrast;
mod critical;
mod decide;
mod decision;
mod evidence;
mod finding;
mod fix;
mod inquiry;
mod judge;
mod ledger;
mod limit;
mod look;
mod own_errors;
mod policy;
pub mod proposal;
mod reason;
mod record;
mod schedule;
mod shard;
mod stats;
mod summary;
mod terms;
#[cfg(test)]
mod tests;
mod trial;
mod verdict;

pub use accept::{Accept, AcceptStatus, AcceptUse};
pub use case::{Against, Baselines, CaseInfo, SnapshotInfo, StoredCase, StoredCheck, Tally};
pub use check_id::CheckId;
pub use conclude::{Circumstances, NewSnapshot, conclude};
pub use decision::{Decision, Difference};
pub use finding::{CaseResult, Counts, CriticalFailure, Finding, Regression};
pub use limit::Limit;
pub use own_errors::OwnErrors;
pub use policy::{Policy, PolicyError};
pub use reason::{Caveat, Reason};
pub use record::Depth;
pub use schedule::Gate;
pub use shard::{Shard, ShardError, Sharding};
pub use stats::weighted_mean;
pub use summary::{GroupSummary, Repeats, Summary};
pub use terms::GateInputs;
pub use trial::{
    CheckScore, Grade, Measurement, Planned, Purpose, Scores, Side, TrialEnding, TrialId,
};
pub use verdict::Verdict;

// Old names, to be deleted with their last use.
pub use self::{
    CaseInfo as Case, GateInputs as Terms, GroupSummary as Group, SnapshotInfo as Snapshot,
    StoredCase as Stored, TrialEnding as Ending,
};

/// Scores closer than this are the same score. It covers a snapshot's rounding to 4 decimals.
const TOLERANCE: f64 = 1e-4;
