//! Old names, until their last user has switched to `forge_harness_store::loops`.

pub use forge_harness_store::loops::{
    History, Iteration, IterationResult as Fate, LoopLimits as Limits, SpecScores as Scores,
    files::{load, save},
    optional_duration as spoken,
};

pub fn new(id: String, suite: &super::binary::Suite, branch: String, start: String) -> History {
    let (package, suite) = (suite.package.clone(), suite.name_in_runs.clone());
    History { id, package, suite, branch, start, ..History::default() }
}
