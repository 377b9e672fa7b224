//! A seeded simulation of the gate's error rates, detection rates and cost.

mod agent;
mod rival;
mod scenario;
mod target;

pub use agent::{ScoreModel, reference_rates, typical_rates};
pub use rival::{CONTENDERS, Contender};
pub use scenario::{Baseline, Outcomes, Provider, RateChange, Scenario, shifted};
pub use target::{Figure, FigureTarget, QUICK_SLACK};
