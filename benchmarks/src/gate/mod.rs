//! A seeded simulation of the gate's error rates, detection rates and cost.

mod agent;
mod real;
mod rival;
mod scenario;
mod table;

pub use agent::{Agent, Scoring, reference_rates, typical_rates};
pub use real::{Group, Pair};
pub use rival::{CONTENDERS, Contender};
pub use scenario::{Baseline, Change, Outcomes, Scenario, shifted};
pub use table::{Figure, QUICK_SLACK, Row, Target, rows};
