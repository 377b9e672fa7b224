//! Uploads: the one form in which a run or an improve loop enters a history.
//!
//! Each [`OutputFolder`] of a [`LocalRepo`] is read as an [`Upload`]. A [`PushClient`] sends that to
//! a server, and indexing adds it to a database directly.

mod folder;
mod payload;
mod push;
mod repo;

pub use folder::{OutputFolder, from_report};
pub use payload::{
    Added, LoopUpload, MAX_BYTES, MAX_UNPACKED_BYTES, RunKind, RunPage, RunUpload, Upload,
    UploadBody, UploadError,
};
#[cfg(feature = "database")]
pub(crate) use payload::{pack, unpack};
pub use push::{PushClient, PushError};
pub use repo::LocalRepo;
