//! A seeded simulation of the gate's error rates, detection rates and cost.

mod agent;
mod real;
mod rival;
mod scenario;
mod table;

pub use agent::{ScoreModel, SimAgent, reference_rates, typical_rates};
pub use real::{Pair, TrueEffect};
pub use rival::{CONTENDERS, Contender};
pub use scenario::{Baseline, Outcomes, RateChange, Scenario, shifted};
pub use table::{Benchmark, Figure, FigureTarget, QUICK_SLACK, rows};
