//! Collects the rows of one dataset, which may come from several files.

use std::{collections::HashMap, path::Path};

use serde::de::DeserializeOwned;

use crate::{
    DatasetError, Row,
    builder::{RepeatCounts, TableBuilder},
    error::Result,
    file, format, limits,
    row_parser::{RowCheck, check},
    row_type::RowType,
};

pub(super) struct Loader {
    row_type: (RowType, RowCheck),
    rows: Vec<Row>,
    repeats: RepeatCounts,
}

impl Loader {
    pub fn of<T: DeserializeOwned>() -> Self {
        let row_type = (RowType::of::<T>(), check::<T> as RowCheck);
        Self { row_type, rows: Vec::new(), repeats: RepeatCounts::default() }
    }

    /// Adds the rows that `read` finds in a file, or in a list if there is none.
    pub fn add(
        mut self,
        file: Option<&str>,
        read: impl FnOnce(&mut TableBuilder) -> Result<()>,
    ) -> Result<Self> {
        let mut builder =
            TableBuilder::new(file.map(Into::into), self.row_type, self.rows.len(), self.repeats);
        self.repeats = (read(&mut builder).and_then(|()| builder.finish(&mut self.rows)))
            .map_err(|error| file.into_iter().fold(error, DatasetError::in_file))?;
        Ok(self)
    }

    pub fn add_files(self, root: &Path, pattern: &str, encoding: Option<&str>) -> Result<Self> {
        file::matching(root, pattern)?.iter().try_fold(self, |loader, path| {
            loader.add(Some(&file::shown(root, path)), |to| format::read_file(path, encoding, to))
        })
    }

    pub fn add_list(
        self,
        items: &mut dyn Iterator<Item = serde_json::Result<String>>,
    ) -> Result<Self> {
        // Collected first, so that an endless iterator meets the limit before any row is checked.
        let items: Vec<_> = items.take(limits::ROWS + 1).collect();
        self.add(None, |builder| {
            builder.expect_rows(items.len())?;
            items.into_iter().enumerate().try_for_each(|(index, item)| {
                let item = item.map_err(|error| DatasetError::new(error).at(index))?;
                format::read_row(&item, index, builder)
            })
        })
    }

    /// The rows, unless two share an id.
    pub fn finish(self) -> Result<Vec<Row>> {
        if !self.rows.iter().any(Row::has_written_id) {
            return Ok(self.rows);
        }
        let mut seen = HashMap::with_capacity(self.rows.len());
        for row in &self.rows {
            if let Some(first) = seen.insert(row.id(), row) {
                let cause = format!("the id {:?} is already used at {}", row.id(), first.place());
                return Err(row.locate(DatasetError::new(cause)));
            }
        }
        Ok(self.rows)
    }
}
