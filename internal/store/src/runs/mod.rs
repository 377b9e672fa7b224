//! The folders of runs.

mod folder;
mod prune;

pub use folder::{JOURNAL, OUTPUT, PastRun, REPORT, RunFolder, is_going_on};
pub use prune::{PRUNED, prune};
