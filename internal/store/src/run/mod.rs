//! Runs on disk: their ids, the files in a run's folder, and how runs are listed, found and pruned.

mod find;
mod folder;
mod id;
mod pending;
mod store;

pub use find::{AmbiguousId, FoundRun, by_prefix};
pub use folder::{LockedRun, RunFolder};
pub use id::{RunId, parse_timestamp, timestamp};
pub use pending::PendingSnapshot;
pub use store::{RunStore, package_folders};
