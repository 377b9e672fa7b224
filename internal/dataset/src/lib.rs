//! Reads the rows of a dataset, from files or from code.
//!
//! This crate is internal and promises nothing. Depend on `forge-harness` instead.
//!
//! Each format has a reader that hands its rows, as named values, to one table builder. The
//! builder gives a row its id, digest and marks, and checks it against the task's type, so those
//! rules are the same in every format.

mod builder;
mod case;
mod digest;
mod document;
mod error;
mod field;
mod file;
mod format;
mod limits;
mod loader;
mod marks;
mod row;
mod row_parser;
mod row_type;
pub mod source;
mod table;
#[cfg(test)]
mod tests;
mod unread;
mod value_deserializer;
mod with_row;

use std::path::Path;

use serde::{Serialize, de::DeserializeOwned};

pub use case::Case;
pub use document::Document;
pub use error::{DatasetError, Place};
use loader::Loader;
pub use marks::Marks;
pub use row::Row;
use row_type::RowType;

/// Reads the rows of a file, or of every file that a glob matches, in the order of their paths.
///
/// `pattern` starts at `root`. `encoding` is a label such as `"windows-1252"`, for files that are
/// not UTF-8 and have no byte order mark.
///
/// # Errors
///
/// When there are no rows, a file can't be read, a row is not a `T`, or two rows share an id.
pub fn load<T: DeserializeOwned>(
    root: &Path,
    pattern: &str,
    encoding: Option<&str>,
) -> Result<Vec<Row>, DatasetError> {
    Loader::of::<T>().add_files(root, pattern, encoding)?.finish()
}

/// Makes a row of each item: a struct or a map, a tuple of `T`'s fields, or its first field alone.
///
/// # Errors
///
/// When there are no items, an item is not a `T`, or two share an id.
pub fn from_values<T: DeserializeOwned>(
    items: impl IntoIterator<Item = impl Serialize>,
) -> Result<Vec<Row>, DatasetError> {
    from_json::<T>(&mut items.into_iter().map(|item| serde_json::to_string(&item)))
}

/// Like [`from_values`], for items that are already JSON text.
pub fn from_json<T: DeserializeOwned>(
    items: &mut dyn Iterator<Item = serde_json::Result<String>>,
) -> Result<Vec<Row>, DatasetError> {
    Loader::of::<T>().add_list(items)?.finish()
}

/// The field names of `T`, aliases included. Empty unless it is a plain struct.
pub fn field_names<T: DeserializeOwned>() -> &'static [&'static str] {
    RowType::of::<T>().fields
}
