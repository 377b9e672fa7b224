//! Scorers, and the checks that they make. `forge-harness` exports this crate as its `score` module.

#![cfg_attr(docsrs, feature(doc_cfg))]

mod check;
#[cfg(feature = "proxy")]
mod code;
mod combine;
mod custom;
mod data;
mod edit_distance;
mod excerpt;
mod json;
#[cfg(feature = "json-schema")]
mod json_schema;
#[cfg(feature = "http")]
mod judge;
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
        data::Checks,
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

/// What the harness needs beyond the public API.
#[doc(hidden)]
pub mod __private {
    pub use crate::{
        check::{failed, passed},
        data::{checks_schema, checks_table},
    };

    #[cfg(feature = "http")]
    pub mod judge {
        pub use crate::judge::{Detail, FinalAnswer, JudgeInput, JudgePrompt, model_digest};
    }
}
