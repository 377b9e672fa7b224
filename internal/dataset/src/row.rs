use std::{fmt, sync::Arc};

use forge_harness_core::Digest;
use serde::de::DeserializeOwned;

use crate::{
    DatasetError, Marks, Place,
    field::FieldRole,
    row_parser::RowParser,
    table::{RowTable, StoredRow},
};

/// One row of a dataset. Cheap to clone: the rows of a file share their text.
#[derive(Clone)]
pub struct Row {
    table: Arc<RowTable>,
    index: usize,
}

impl Row {
    pub(super) fn new(table: Arc<RowTable>, index: usize) -> Self {
        Self { table, index }
    }

    /// The row's `id` field, or else a digest of its content. Unique in the dataset.
    pub fn id(&self) -> &str {
        self.table.text(self.stored().id)
    }

    /// Changes when the row is edited. It leaves out `id`, `tags`, `held_out` and whatever the
    /// task's type does not read.
    pub fn digest(&self) -> Digest {
        self.stored().digest
    }

    /// The [digest](Self::digest) with the unread values too, as snapshots of 0.1.0 have it.
    pub fn full_digest(&self) -> Digest {
        self.stored().full_digest
    }

    /// Whether the row has an `id` field that the task's type can read.
    pub fn reads_written_id(&self) -> bool {
        let fields = self.table.row_type.fields;
        self.has_written_id()
            && (fields.is_empty() || fields.iter().any(|it| FieldRole::of(it) == FieldRole::Id))
    }

    /// Where the row was written.
    pub fn place(&self) -> Place<'_> {
        let position = self.stored().position as usize;
        match &self.table.file {
            Some(file) => Place::File { file, line: position },
            None => Place::List { index: position },
        }
    }

    /// What the row says about how its case counts.
    pub fn marks(&self) -> &Marks {
        &self.table.marks[self.stored().marks as usize]
    }

    /// The row as a `T`.
    ///
    /// # Errors
    ///
    /// When the row is not a `T`. Loading has ruled that out for the type that it was given.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, DatasetError> {
        RowParser::new(&self.table, self.stored()).parse().map_err(|error| self.locate(error))
    }

    pub(super) fn has_written_id(&self) -> bool {
        self.table.has_written_id(self.stored())
    }

    pub(super) fn locate(&self, error: DatasetError) -> DatasetError {
        match self.place() {
            Place::File { file, line } => error.in_file(file).at(line),
            Place::List { index } => error.at(index),
        }
    }

    fn stored(&self) -> &StoredRow {
        &self.table.rows[self.index]
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Row").field("id", &self.id()).field("place", &self.place()).finish()
    }
}
