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
mod error;
mod field;
mod file;
mod format;
mod limits;
mod marks;
mod row;
mod row_parser;
mod table;
#[cfg(test)]
mod tests;
mod unread;
mod value_deserializer;

use std::{collections::HashMap, path::Path};

use serde::{Serialize, de::DeserializeOwned};

use builder::{RepeatCounts, TableBuilder};
pub use case::Case;
pub use error::{DatasetError, Place};
pub use marks::Marks;
pub use row::Row;
use row_parser::RowType;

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
    load_as(RowType::of::<T>(), root, pattern, encoding)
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
    from_json_as(RowType::of::<T>(), items)
}

/// The field names of `T`, aliases included. Empty unless it is a plain struct.
pub fn field_names<T: DeserializeOwned>() -> &'static [&'static str] {
    RowType::of::<T>().fields
}

/// The part of [`load`] that is not generic, and so is compiled only once.
fn load_as(
    row_type: RowType,
    root: &Path,
    pattern: &str,
    encoding: Option<&str>,
) -> Result<Vec<Row>, DatasetError> {
    let (mut rows, mut repeats) = (Vec::new(), RepeatCounts::default());
    for path in file::matching(root, pattern)? {
        let shown = file::shown(root, &path);
        let mut builder = TableBuilder::new(Some(shown.clone()), row_type, rows.len(), repeats);
        repeats = format::read_file(&path, encoding, &mut builder)
            .and_then(|()| builder.finish(&mut rows))
            .map_err(|error| error.in_file(&shown))?;
    }
    with_unique_ids(rows)
}

fn from_json_as(
    row_type: RowType,
    items: &mut dyn Iterator<Item = serde_json::Result<String>>,
) -> Result<Vec<Row>, DatasetError> {
    let mut builder = TableBuilder::new(None, row_type, 0, RepeatCounts::default());
    // Collected first, so that an endless iterator meets the limit before any row is checked.
    let items: Vec<_> = items.take(limits::ROWS + 1).collect();
    builder.expect_rows(items.len())?;
    for (index, item) in items.into_iter().enumerate() {
        let item = item.map_err(|error| DatasetError::new(error).at(index))?;
        format::read_row(&item, index, &mut builder)?;
    }
    let mut rows = Vec::new();
    builder.finish(&mut rows)?;
    with_unique_ids(rows)
}

fn with_unique_ids(rows: Vec<Row>) -> Result<Vec<Row>, DatasetError> {
    if !rows.iter().any(Row::has_written_id) {
        return Ok(rows);
    }
    let mut seen = HashMap::with_capacity(rows.len());
    for row in &rows {
        if let Some(first) = seen.insert(row.id(), row) {
            let cause = format!("the id {:?} is already used at {}", row.id(), first.place());
            return Err(row.locate(DatasetError::new(cause)));
        }
    }
    Ok(rows)
}
