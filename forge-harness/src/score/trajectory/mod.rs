//! Scorers of what an agent did. A step is one tool call, and steps count from 1.

mod actual;
mod count;
mod diff;
mod expected;
mod matching;
mod pattern;
mod rules;
mod sequence;
#[cfg(test)]
mod tests;

pub use count::{Called, called, max_steps, never_called};
pub use expected::{ExpectedCall, call};
pub use pattern::{anything, including, one_of, optional};
pub use rules::{FollowsRules, follows_rules};
pub use sequence::{CallSequence, calls_exactly, calls_in_any_order, calls_in_order, no_calls};
