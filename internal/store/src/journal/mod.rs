//! The journal of a run: a header, then a line of JSON for each finished trial.

mod check;
mod conversation;
mod diagnosis;
mod reader;
mod record;
mod stop;
mod writer;

pub use check::Check;
pub use conversation::{End, Ending, TurnEnd};
pub use diagnosis::{Category, Diagnosis, Hint};
pub use reader::{Header, Inputs, Journal, Offset};
pub use record::{Outcome, TrialRecord};
pub use stop::{Retry, Stop};
pub use writer::Writer;
