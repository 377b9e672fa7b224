//! OLD: replaced by `run`. Delete this module once it has no caller.
#![allow(missing_docs)]

mod folder;

pub use folder::{JOURNAL, OUTPUT, PastRun, REPORT, RunFolder, is_going_on};
pub const PRUNED: &str = "pruned";

pub fn prune(store: &std::path::Path, suite: &str, keep: usize) -> std::io::Result<()> {
    crate::run::RunStore::at(store).prune(suite, keep);
    Ok(())
}
