//! From the trials in a journal to the gate and the report.

mod notes;
mod passes;
mod replay;

pub use notes::TrialNotes;
pub use passes::snapshot_passes_nothing;
pub use replay::{Entry, entries, replay};
