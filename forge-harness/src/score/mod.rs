//! Scorers, and the checks that they make.
//!
//! A scorer looks at a reply and gives it a score from 0 to 1, a pass or a fail, and a reason. In a
//! task, `t.check` records that as a [`Check`].
//!
//! ```
//! use forge_harness::prelude::*;
//!
//! #[task]
//! async fn explains_a_locked_database(t: Trial) -> Result<()> {
//!     let reply = t.ask("My database is locked.").await?;
//!     t.check(&reply, contains("busy_timeout").ignore_case().weight(2.0));
//!     t.check(&reply, not(contains("DROP TABLE")).critical());
//!     Ok(())
//! }
//! # fn main() {}
//! ```
//!
//! A scorer's own options, such as `ignore_case`, come first, and are listed on its type in
//! [`builtin`]. The modifiers of [`Scorer`], such as `weight`, follow them and work on any scorer.
//!
//! | to check | start with |
//! |---|---|
//! | text | [`equals`], [`contains`], [`contains_all`], [`matches()`], [`token_f1()`] |
//! | a number | [`number()`] |
//! | JSON | [`json_equals`], [`json_fields`], [`valid_json`] |
//! | tool calls | [`called`], [`calls_exactly`], [`follows_rules`] |
//! | time and money | [`max_latency`], [`max_tokens`], [`max_cost`] |
//! | what only a model can tell | `Judge` |
//! | several things at once | [`not`], [`any_of`], [`all_of`] |
//!
//! # Writing your own
//!
//! Wrap a closure in [`custom()`], or implement [`Scorer`]. To test a scorer, run it with
//! [`checks`], as `t.check` does.
//!
//! ```
//! use forge_harness::{agent::Reply, score::{checks, prelude::*}};
//!
//! let brief = custom("brief", |reply| reply.text.lines().count() <= 3);
//! for checking in checks(brief, &Reply::new("Set busy_timeout.")) {
//!     assert!(checking.ready().expect("a closure answers at once")?.passed);
//! }
//! # Ok::<(), forge_harness::score::ScoreError>(())
//! ```

mod check;
mod combine;
mod custom;
mod edit_distance;
mod excerpt;
mod json;
#[cfg(feature = "json-schema")]
mod json_schema;
#[cfg(feature = "http")]
pub(crate) mod judge;
mod limit;
mod normalize;
mod number;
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
#[cfg(feature = "onnx")]
mod verified;

pub use check::{Checking, PendingCheck, checks};
pub(crate) use check::{failed, passed};
pub use combine::Scorers;
pub use forge_harness_store::journal::{Category, Check, Diagnosis, Hint};
#[doc(inline)]
pub use prelude::*;
pub use scorer::Part;
pub use scoring::{ScoreError, ScoreErrorKind, Scoring};
pub use signature::Signature;
pub use text::Texts;

/// The types that the built-in scorers return. Their methods are the scorers' options.
pub mod builtin {
    #[cfg(feature = "http")]
    pub use super::judge::JudgeScorer;
    pub use super::{
        combine::{Combined, Not},
        custom::{Custom, SimpleScorer},
        edit_distance::EditDistance,
        json::{JsonMatch, ValidJson},
        limit::Length,
        number::NumberMatch,
        pattern::RegexMatch,
        scorer::Modified,
        text::{ListMatch, TextMatch},
        trajectory::{CallSequence, Called, FollowsRules},
    };
    #[cfg(feature = "onnx")]
    pub use super::{
        onnx::{Classified, Grounded, Similar},
        verified::Verified,
    };
}

/// Every built-in scorer, and what writing one takes. The crate's prelude includes this.
pub mod prelude {
    #[cfg(feature = "json-schema")]
    pub use super::json_schema::json_schema;
    #[cfg(feature = "http")]
    pub use super::judge::Judge;
    pub use super::{
        combine::{all_of, any_of, not},
        custom::custom,
        edit_distance::edit_distance,
        json::{json_equals, json_fields, valid_json},
        limit::{length, max_cost, max_latency, max_tokens},
        number::number,
        pattern::matches,
        refused::refused,
        scorer::Scorer,
        scoring::Score,
        text::{contains, contains_all, contains_any, ends_with, equals, starts_with},
        token_f1::token_f1,
        trajectory::{
            ExpectedCall, anything, call, called, calls_exactly, calls_in_any_order,
            calls_in_order, follows_rules, including, max_steps, never_called, no_calls, one_of,
            optional,
        },
    };
    #[cfg(feature = "onnx")]
    pub use super::{
        onnx::{classified_as, grounded_in, grounded_in_tools, similar_to},
        verified::verified,
    };
}
