//! How rows are stored: one text for all the values of a file, and offsets into it.

use forge_harness_core::Digest;

use super::{
    Marks,
    name::{Name, Role},
    value::{Kind, Value},
};

/// The rows of one file or list.
pub(super) struct Table {
    pub file: Option<String>,
    /// The fields of the type that the names were matched to.
    pub type_fields: &'static [&'static str],
    pub text: String,
    pub names: Vec<Name>,
    pub fields: Vec<Field>,
    /// Each combination of marks, once. The first is the default.
    pub marks: Vec<Marks>,
    pub entries: Vec<Entry>,
}

/// One row.
pub(super) struct Entry {
    pub id: Span,
    pub fields: Span,
    pub digest: Digest,
    /// A line of the file, or an index in the list.
    pub position: u32,
    pub marks: u32,
}

/// One value of a row.
pub(super) struct Field {
    pub name: u32,
    pub kind: Kind,
    pub text: Span,
}

/// A range at half the size.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Table {
    pub fn text(&self, span: Span) -> &str {
        &self.text[span.start as usize..span.end as usize]
    }

    pub fn fields(&self, entry: &Entry) -> &[Field] {
        &self.fields[entry.fields.start as usize..entry.fields.end as usize]
    }

    pub fn name(&self, field: &Field) -> &Name {
        &self.names[field.name as usize]
    }

    pub fn value(&self, field: &Field) -> Value<'_> {
        Value { kind: field.kind, text: self.text(field.text), role: self.name(field).role }
    }

    pub fn has_written_id(&self, entry: &Entry) -> bool {
        self.fields(entry).iter().any(|field| matches!(self.name(field).role, Role::Id))
    }

    /// Appends to the text.
    pub fn store(&mut self, text: &str) -> Span {
        let start = self.text.len() as u32;
        self.text.push_str(text);
        Span { start, end: self.text.len() as u32 }
    }
}
