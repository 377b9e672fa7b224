//! Scorers of what an agent did. A step is one tool call, and steps count from 1.

mod calls;
mod diff;
mod expected;
mod matching;
mod pattern;
mod rules;
#[cfg(test)]
mod tests;

pub use calls::{
    CallSequence, Called, called, calls_exactly, calls_in_any_order, calls_in_order, max_steps,
    never_called, no_calls,
};
pub use expected::{ExpectedCall, call};
pub use pattern::{anything, including, one_of, optional};
pub use rules::{FollowsRules, follows_rules};
