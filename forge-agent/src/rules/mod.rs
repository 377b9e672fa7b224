//! Rules about tool calls, and the guard that enforces them.
//!
//! [`Rules`] describe a workflow. A [`Guard`] checks each message of a model against them. It
//! withholds one that breaks them and nudges the model to try again, a few times at most. It never
//! runs a tool and never rewrites an argument.
//!
//! ```
//! use forge_harness_agent::rules::{Guard, Rules};
//!
//! let rules = Rules::new().prerequisite("refund", "find_order").terminal("close_ticket");
//! let guard = Guard::new(rules).retries(2);
//! ```

mod completed;
mod definition;
mod guard;
mod nudge;
pub(crate) mod rulebook;
pub(crate) mod schema;
#[cfg(test)]
mod tests;
mod verifier;
mod workflow;

pub use definition::ToolDefinition;
#[doc(inline)]
pub use forge_harness_core::review::{
    Action, Finding, Mode, Objection, Opinion, Review, Rule, Thresholds,
};
pub use guard::{Decision, Guard, GuardedTurn};
pub(crate) use rulebook::Rulebook;
pub(crate) use schema::CompiledSchema;
pub use schema::SchemaError;
pub use verifier::{Situation, Subject, Verifier, Verifying};
pub use workflow::{Rules, RulesError};
