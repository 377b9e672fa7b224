mod files;
mod formats;
mod ids;
mod properties;
mod sheets;
mod types;
mod unread;
#[cfg(feature = "yaml")]
mod yaml;

use std::fs;

use serde::de::DeserializeOwned;

use super::{Case, DatasetError, Row, load};
use forge_harness_core::Digest;

fn read<T: DeserializeOwned>(
    name: &str,
    bytes: impl AsRef<[u8]>,
) -> Result<Vec<Row>, DatasetError> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), bytes).unwrap();
    load::<T>(folder.path(), name, None)
}

#[track_caller]
fn parsed<T: DeserializeOwned>(name: &str, bytes: impl AsRef<[u8]>) -> Vec<T> {
    read::<T>(name, bytes).unwrap().iter().map(|row| row.parse().unwrap()).collect()
}

/// Asserts that the file is refused, with a message that begins with `start`.
#[track_caller]
fn refused<T: DeserializeOwned>(name: &str, bytes: impl AsRef<[u8]>, start: &str) {
    let message = read::<T>(name, bytes).unwrap_err().to_string();
    assert!(message.starts_with(start), "{message}");
}

/// The id, digest and case of each row: all that a run sees of a file.
#[track_caller]
fn seen(name: &str, bytes: impl AsRef<[u8]>) -> Vec<(String, Digest, Case)> {
    let rows = read::<Case>(name, bytes).unwrap();
    rows.iter().map(|row| (row.id().to_owned(), row.digest(), row.parse().unwrap())).collect()
}

fn case(input: &str, expected: &str) -> Case {
    Case { input: input.to_owned(), expected: expected.to_owned() }
}
