//! Scorers, and the checks that they make.
//!
//! A [`Scorer`] looks at a reply and gives a [`Score`]. [`checks`] runs one, as `t.check` does,
//! and gives the [`Check`]s that a trial records.
//!
//! ```
//! use forge_harness::{agent::Reply, score::{checks, prelude::*}};
//!
//! let reply = Reply::new("Set busy_timeout.");
//! for checking in checks(contains("busy_timeout").weight(2.0), &reply) {
//!     let check = checking.ready().expect("`contains` answers at once")?;
//!     assert!(check.passed);
//!     assert_eq!(check.label, r#"contains("busy_timeout")"#);
//! }
//! # Ok::<(), forge_harness::score::ScoreError>(())
//! ```

mod check;
mod combine;
mod custom;
mod decimal;
mod edit_distance;
mod error;
mod json;
#[cfg(feature = "json-schema")]
mod json_schema;
mod json_tree;
#[cfg(feature = "http")]
pub(crate) mod judge;
mod length;
mod limit;
mod list;
mod modified;
mod normal;
mod number;
mod numeral;
#[cfg(feature = "onnx")]
mod onnx;
mod pattern;
mod refused;
mod scorer;
mod scoring;
mod signature;
#[cfg(test)]
mod tests;
mod text;
mod token_f1;
mod trajectory;

pub use check::{Checking, PendingCheck, checks};
pub(crate) use check::{failed, passed};
pub use combine::{Combined, Not, Scorers, all_of, any_of, not};
pub use custom::{Custom, custom};
pub use edit_distance::{EditDistance, edit_distance};
pub use error::{ScoreError, ScoreErrorKind};
pub use forge_harness_gate::CheckId;
pub use forge_harness_store::journal::{Category, Check, Diagnosis, Hint};
pub use json::{JsonMatch, ValidJson, json_equals, json_fields, valid_json};
#[cfg(feature = "json-schema")]
pub use json_schema::{JsonSchema, json_schema};
#[cfg(feature = "http")]
pub use judge::{Judge, Judged};
pub use length::{Length, length};
pub use limit::{Limit, max_cost, max_latency, max_tokens};
pub use list::{ListMatch, Texts, contains_all, contains_any};
pub use modified::Modified;
pub use number::{Number, number};
#[cfg(feature = "onnx")]
pub use onnx::*;
pub use pattern::{Matches, matches};
pub use refused::{Refused, refused};
pub use scorer::{Part, Scorer};
pub use scoring::{Score, Scoring};
pub use signature::Signature;
pub use text::{TextMatch, contains, ends_with, equals, starts_with};
pub use token_f1::{TokenF1, token_f1};
pub use trajectory::*;

/// The everyday scorers, which the crate's prelude includes.
pub mod prelude {
    #[cfg(feature = "http")]
    pub use super::Judge;
    #[cfg(feature = "json-schema")]
    pub use super::json_schema::json_schema;
    #[cfg(feature = "onnx")]
    pub use super::onnx::{classified_as, grounded_in, grounded_in_tools, similar_to, verified};
    pub use super::trajectory::{
        ExpectedCall, anything, call, called, calls_exactly, calls_in_any_order, calls_in_order,
        follows_rules, including, max_steps, never_called, no_calls, one_of, optional,
    };
    pub use super::{
        Score, Scorer, all_of, any_of, contains, contains_all, contains_any, custom::custom,
        edit_distance::edit_distance, ends_with, equals, json_equals, json_fields, length::length,
        matches, max_cost, max_latency, max_tokens, not, number::number, refused::refused,
        starts_with, token_f1::token_f1, valid_json,
    };
}
