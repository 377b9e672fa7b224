//! Scorers of what an agent did. A step is one tool call, and steps count from 1.

mod count;
mod diff;
mod expected;
mod made;
mod matching;
mod pattern;
mod rules;
mod sequence;
#[cfg(test)]
mod tests;

pub use count::{Called, MaxSteps, called, max_steps, never_called};
pub use expected::{ExpectedCall, call};
pub use pattern::{anything, including, one_of, optional};
pub use rules::{FollowsRules, follows_rules};
pub use sequence::{Calls, calls_exactly, calls_in_any_order, calls_in_order, no_calls};
