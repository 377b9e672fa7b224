//! Uploads: the one form in which a run or an improve loop enters a history.
//!
//! Each [`OutputFolder`] of a [`LocalRepo`] is read as an [`Upload`]. A [`PushClient`] sends that to
//! a server, and indexing adds it to a database directly.

pub(crate) mod codec;
mod folder;
mod payload;
mod push;
mod repo;

pub use codec::{MAX_BYTES, MAX_UNPACKED_BYTES, UploadError};
pub use folder::{OutputFolder, from_report};
pub use payload::{Added, LoopUpload, RunKind, RunPage, RunUpload, Upload, UploadBody};
pub use push::{PushClient, PushError};
pub use repo::LocalRepo;
