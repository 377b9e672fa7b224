//! The history of runs and improve loops, in an embedded SQLite file or a team's Postgres.
//!
//! A [`Repo`] finds the folders that runs and loops left, and packs each as a [`Parcel`]. `push`
//! sends those to a server, and indexing adds them to a `Store` directly. Only the `Store` needs
//! the feature `team`.

#[cfg(feature = "team")]
mod database;
mod folder;
mod parcel;
mod push;
mod repo;

#[cfg(feature = "team")]
pub use database::*;
pub use folder::Folder;
pub use parcel::{
    Added, Content, LoopParcel, MOST_BYTES, MOST_UNPACKED_BYTES, Page, Parcel, Refusal, RunKind,
    RunParcel,
};
pub use push::{Server, Unsent};
pub use repo::Repo;
