//! A seeded simulation of the gate's error rates, detection rates and cost.

mod agent;
mod rival;
mod scenario;

pub use agent::{ScoreModel, reference_rates, typical_rates};
pub use rival::{CONTENDERS, Contender};
pub use scenario::{
    Baseline, Figure, FigureTarget, Outcomes, QUICK_SLACK, RateChange, Scenario, shifted,
};
