//! What each shard of a run leaves, and their merge into one verdict.

mod merge;
mod note;

pub use merge::merge;
pub use note::{ShardIdentity, ShardNote};
