//! Rules about tool calls, and the guard that holds a model to them.
//!
//! [`Rules`] describe a workflow. Bound to an agent's tools they make a [`Rulebook`], which says
//! what is wrong with a message. A [`Guard`] acts on that: it withholds the message and nudges the
//! model, within a budget. It never runs a tool and never rewrites an argument.
//!
//! ```
//! use forge_harness_agent::{Message, rules::{Rule, Rules, ToolDefinition}};
//! use serde_json::json;
//!
//! let tools = [ToolDefinition::new("find_order", "Looks an order up.", json!({}))];
//! let rulebook = Rules::new().require("find_order").without_schemas().for_tools(tools)?;
//! let objections = rulebook.check(&[Message::user("Where is it?")], &Message::assistant("Lost."));
//! assert_eq!(objections[0].rule, Rule::RequiredStep);
//! # Ok::<(), forge_harness_agent::rules::RulesError>(())
//! ```

mod definition;
mod description;
mod guard;
mod nudge;
mod progress;
mod rulebook;
mod schema;
#[cfg(test)]
mod tests;
mod verifier;
mod written_call;

pub use definition::ToolDefinition;
pub use description::{Rules, RulesError};
pub use forge_harness_core::review::{
    Action, Finding, Mode, Objection, Opinion, Review, Rule, Thresholds,
};
pub use guard::{Decision, Guard, GuardedTurn};
pub use rulebook::Rulebook;
#[doc(hidden)]
pub use schema::CompiledSchema as Schema;
pub use schema::{CompiledSchema, SchemaError, Violation};
pub use verifier::{Situation, Subject, Verifier, Verifying};
