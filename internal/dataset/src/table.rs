//! How rows are stored: one text for all the values of a file, and offsets into it.

use forge_harness_core::Digest;

use crate::{
    Marks,
    field::{FieldName, FieldRole, FieldValue, Notation},
    row_type::RowType,
};

/// The rows of one file or list.
#[derive(Default)]
pub(super) struct RowTable {
    pub file: Option<String>,
    /// The type that the names were matched to.
    pub row_type: RowType,
    pub text: String,
    pub names: Vec<FieldName>,
    pub fields: Vec<StoredField>,
    /// Each combination of marks, once. The first is the default.
    pub marks: Vec<Marks>,
    pub rows: Vec<StoredRow>,
}

pub(super) struct StoredRow {
    pub id: Span,
    pub fields: Span,
    /// Covers what the type reads.
    pub digest: Digest,
    pub full_digest: Digest,
    /// A line of the file, or an index in the list.
    pub position: u32,
    /// An index into the table's marks.
    pub marks: u32,
}

pub(super) struct StoredField {
    /// An index into the table's names.
    pub name: u32,
    pub kind: Notation,
    pub text: Span,
}

/// A range of `u32`s, half the size of a `Range<usize>`.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: u32,
    pub end: u32,
}

impl RowTable {
    /// The index of the name for the only value of a row that has no named fields.
    pub const WHOLE: u32 = 0;

    pub fn new(file: Option<String>, row_type: RowType) -> Self {
        let (names, marks) = (vec![FieldName::whole()], vec![Marks::default()]);
        Self { file, row_type, names, marks, ..Self::default() }
    }

    pub fn text(&self, span: Span) -> &str {
        &self.text[span.start as usize..span.end as usize]
    }

    pub fn fields(&self, stored: &StoredRow) -> &[StoredField] {
        &self.fields[stored.fields.start as usize..stored.fields.end as usize]
    }

    pub fn name(&self, field: &StoredField) -> &FieldName {
        &self.names[field.name as usize]
    }

    pub fn value(&self, field: &StoredField) -> FieldValue<'_> {
        let value = FieldValue::new(field.kind, self.text(field.text));
        FieldValue { role: self.name(field).role, ..value }
    }

    pub fn has_written_id(&self, stored: &StoredRow) -> bool {
        self.fields(stored).iter().any(|field| matches!(self.name(field).role, FieldRole::Id))
    }

    pub fn store(&mut self, text: &str) -> Span {
        let start = self.text.len() as u32;
        self.text.push_str(text);
        Span { start, end: self.text.len() as u32 }
    }
}
