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
//!
//! # Method
//!
//! *Screening* runs each case until it is cleared or suspected. *Confirmation* reruns each case that
//! moved, under a sequential test. Whole *rounds* are then added while the suite's score is in doubt.
//! These tests share one *error rate*: how often an unchanged agent may be rejected, and how often
//! promoted.
//!
//! | module | job |
//! |---|---|
//! | `gate` | takes a run through its phases, and owns the parts below |
//! | `design` | what is fixed before the first trial, and each test's part of the error rate |
//! | `experiment`, `queue` | the trials so far, and those that are still out |
//! | `case_test` | regressions, fixes, `must_pass` and critical checks |
//! | `suite_test`, `limit`, `own_errors` | the suite's score, floors and limits, and the agent's errors |
//! | `solid_cases` | a drop that is spread over the cases that hardly ever failed |
//! | `reach`, `drift` | what a recording shows: the cases that a change leaves alone, and a model that got worse |
//! | `recorder`, `bar` | the further trials for a snapshot, and which of its lines they replace |
//! | `decide`, `summary`, `sensitivity` | the [`Decision`], from the results of those tests |
//! | `stats` | odds, e-values, Fisher's exact test and the stratified z, on plain numbers |

mod accept;
mod bar;
mod baselines;
pub mod bisect;
mod case;
mod case_test;
pub mod compare;
mod conclude;
mod decide;
mod decision;
mod design;
mod drift;
mod effort;
mod experiment;
mod finding;
mod gate;
mod inputs;
mod limit;
pub mod measure;
mod own_errors;
mod policy;
pub mod proposal;
mod queue;
mod reason;
mod recorder;
mod sensitivity;
mod shard;
mod solid_cases;
mod stats;
mod suite_test;
mod summary;
#[cfg(test)]
mod tests;
mod trial;
mod verdict;

pub use accept::{Accept, AcceptStatus, AcceptUse};
pub use baselines::{Against, BaseInfo, Baselines, SnapshotInfo};
pub use case::{CaseInfo, Edit, StoredCase, StoredCheck, Tally};
pub use conclude::{Circumstances, NewSnapshot, conclude};
pub use decision::{Decision, Difference};
pub use effort::Effort;
pub use finding::{CaseResult, Counts, CriticalFailure, Finding, Regression};
pub use gate::Gate;
pub use inputs::GateInputs;
pub use limit::Limit;
pub use own_errors::OwnErrors;
pub use policy::{Policy, PolicyError};
pub use reason::{Caveat, Reason};
pub use recorder::Depth;
pub use shard::{Shard, ShardError, Sharding};
pub use solid_cases::SolidFailures;
pub use stats::weighted_mean;
pub use summary::{GroupSummary, Repeats, Summary};
pub use trial::{
    CheckId, CheckScore, Grade, Measurement, Planned, Purpose, Scores, Side, TrialEnding, TrialId,
};
pub use verdict::Verdict;

/// Scores closer than this are the same score. It covers a snapshot's rounding to 4 decimals.
const TOLERANCE: f64 = 1e-4;
