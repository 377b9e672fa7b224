//! The parts of the `forge-harness` command that other programs drive too.

pub mod driver;
pub mod improve;
#[cfg(feature = "team")]
pub mod mcp;
#[cfg(feature = "team")]
mod memory {
    pub use forge_harness_team::memory::{
        Fix, MAX_QUERY_CHARACTERS as MOST_QUERY_CHARACTERS, Memory, MemoryContent as Content,
        MemoryKind as Kind, MemoryQuery as Query, MemoryUnavailable as Lack,
    };
}
pub mod runs;
/// Old names, until their last callers are gone.
pub mod store {
    #[cfg(feature = "team")]
    pub use forge_harness_team::database::{Database as Store, DatabaseArgs};
    pub use forge_harness_team::upload::{LocalRepo as Repo, UploadBody as Content};
}
