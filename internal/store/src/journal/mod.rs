//! The journal of a run: a header, then a line of JSON for each finished trial. A run keeps only
//! scores in memory, and reads transcripts back from here.

mod check;
mod conversation;
mod diagnosis;
mod header;
mod lines;
mod reader;
mod record;
mod stop;
#[cfg(test)]
mod tests;
mod writer;

pub use check::Check;
pub use conversation::{End, Ending, TurnEnd};
pub use diagnosis::{Category, Diagnosis, Hint};
pub use header::{JournalHeader, RunInputs};
pub use lines::JournalOffset;
pub use reader::Journal;
pub use record::{Outcome, TrialRecord};
pub use stop::{Retry, Stop};
pub use writer::JournalWriter;
