//! Turns the named values that a reader found into rows, the same way for every format.

use std::{collections::HashMap, sync::Arc};

use forge_harness_core::{Digest, near_miss};

use crate::{
    DatasetError, Marks, Row, digest,
    error::{Result, ValueError},
    field::{FieldName, FieldRole, FieldValue, Notation},
    limits, marks,
    row_parser::{RowCheck, RowParser},
    row_type::RowType,
    table::{RowTable, Span, StoredField, StoredRow},
    unread::{UnreadValues, ValuePlace},
};

/// A reader calls [`TableBuilder::field`] for each value of a row, then [`TableBuilder::end_row`].
pub(super) struct TableBuilder {
    table: RowTable,
    check: RowCheck,
    rows_in_earlier_files: usize,
    keys: HashMap<String, u32>,
    marks: HashMap<Marks, u32>,
    /// Where the open row starts, in the table's fields and in its text.
    first_field: usize,
    first_byte: usize,
    /// For each name, the last row (from 1) that had it, to catch a name that a row gives twice.
    last_row: Vec<usize>,
    digests: Vec<Digest>,
    unread: UnreadValues,
    repeats: RepeatCounts,
    /// How many of the table's names are known not to be misspelt.
    names_checked: usize,
}

/// For each content digest, how many rows without an id have had it, across all files of a dataset.
pub(super) type RepeatCounts = HashMap<Digest, u32>;

impl TableBuilder {
    pub fn new(
        file: Option<String>,
        (row_type, check): (RowType, RowCheck),
        rows_in_earlier_files: usize,
        repeats: RepeatCounts,
    ) -> Self {
        Self {
            table: RowTable::new(file, row_type),
            check,
            rows_in_earlier_files,
            keys: HashMap::new(),
            marks: HashMap::new(),
            first_field: 0,
            first_byte: 0,
            last_row: vec![0],
            digests: Vec::new(),
            unread: UnreadValues::default(),
            repeats,
            names_checked: 0,
        }
    }

    pub fn type_fields(&self) -> &'static [&'static str] {
        self.table.row_type.fields
    }

    /// Refuses `count` more rows if they would pass the limit, before the work of reading them.
    pub fn expect_rows(&self, count: usize) -> Result<()> {
        if self.rows_in_earlier_files + self.table.rows.len() + count > limits::ROWS {
            let cause = format!("the dataset has more than the limit of {} rows", limits::ROWS);
            return Err(DatasetError::new(cause));
        }
        Ok(())
    }

    pub fn add_name(&mut self, name: FieldName) -> u32 {
        self.table.names.push(name);
        self.last_row.push(0);
        self.table.names.len() as u32 - 1
    }

    /// The index of the name for the open row's next key. A new key is added to the table's names.
    pub fn key(&mut self, key: &str) -> u32 {
        // Most rows have the keys of the first, in its order, which saves hashing them.
        let usual = self.table.fields.len() - self.first_field + 1;
        if self.table.names.get(usual).is_some_and(|name| name.written == key) {
            return usual as u32;
        }
        if let Some(known) = self.keys.get(key) {
            return *known;
        }
        let name = self.add_name(FieldName::key(key, self.table.row_type.fields));
        self.keys.insert(key.to_owned(), name);
        name
    }

    pub fn field(&mut self, name: u32, kind: Notation, text: &str) -> Result<()> {
        let bytes = self.table.text.len() + text.len();
        let row = self.table.rows.len() + 1;
        let cause = if bytes - self.first_byte > limits::ROW_BYTES {
            format!("the row is larger than the limit of {} MiB", limits::ROW_BYTES / limits::MIB)
        } else if bytes > i32::MAX as usize {
            "the rows are larger than the limit of 2 GiB".to_owned()
        } else if self.table.fields.len() - self.first_field == limits::FIELDS {
            format!("the row has more than the limit of {} fields", limits::FIELDS)
        } else if std::mem::replace(&mut self.last_row[name as usize], row) == row {
            "given twice".to_owned()
        } else {
            let text = self.table.store(text);
            self.table.fields.push(StoredField { name, kind, text });
            return Ok(());
        };
        Err(DatasetError::new(cause).in_field(&self.table.names[name as usize].written))
    }

    /// Closes the open row, which starts at a line of the file or is at an index of the list.
    pub fn end_row(&mut self, position: usize) -> Result<()> {
        self.expect_rows(1)?;
        let (id, marks) = self.read_fields(&[])?;
        let content = digest::of_fields(&mut self.digests);
        // Made before the marks join the digest, so that marking a row does not change its id.
        let id = id.unwrap_or_else(|| self.supply_id(content));
        let digest = marks.add_to(content);
        let fields = Span { start: self.first_field as u32, end: self.table.fields.len() as u32 };
        let marks = self.intern(marks);
        let position = position as u32;
        let mut stored = StoredRow { id, fields, digest, full_digest: digest, position, marks };
        (self.check)(RowParser::new(&self.table, &stored).noting(&self.unread))?;
        let unread = self.unread.take();
        if !unread.is_empty() {
            let (_, marks) = self.read_fields(&unread)?;
            stored.digest = marks.add_to(digest::of_fields(&mut self.digests));
        }
        if self.names_checked < self.table.names.len() {
            refuse_misspelt(&self.table, &stored, self.check)?;
            self.names_checked = self.table.names.len();
        }
        self.table.rows.push(stored);
        (self.first_field, self.first_byte) = (self.table.fields.len(), self.table.text.len());
        Ok(())
    }

    /// The id of a row that has none: its digest, plus a number if an earlier row was identical.
    fn supply_id(&mut self, content: Digest) -> Span {
        let count = self.repeats.entry(content).or_default();
        *count += 1;
        match *count {
            1 => self.table.store(&content.to_string()),
            count => self.table.store(&format!("{content}-{count}")),
        }
    }

    pub fn finish(self, rows: &mut Vec<Row>) -> Result<RepeatCounts> {
        let mut table = self.table;
        if table.rows.is_empty() {
            return Err(DatasetError::new("the dataset has no rows"));
        }
        table.text.shrink_to_fit();
        table.fields.shrink_to_fit();
        table.rows.shrink_to_fit();
        let table = Arc::new(table);
        rows.extend((0..table.rows.len()).map(|index| Row::new(Arc::clone(&table), index)));
        Ok(self.repeats)
    }

    /// Finds the open row's id and marks, and leaves the digests of the rest in `self.digests`,
    /// without the `unread` values.
    fn read_fields(&mut self, unread: &[ValuePlace]) -> Result<(Option<Span>, Marks)> {
        let (mut id, mut marks, mut roles_seen) = (None, Marks::default(), 0u8);
        self.digests.clear();
        for (index, field) in self.table.fields[self.first_field..].iter().enumerate() {
            let (name, value) = (self.table.name(field), self.table.value(field));
            let role = 1 << name.role as u8;
            let read = match name.role {
                // So that adding a column changes the digest of only the rows that fill it.
                FieldRole::Content if value.is_empty_cell() => Ok(()),
                FieldRole::Content if unread.binary_search(&ValuePlace::Field(index)).is_ok() => {
                    Ok(())
                }
                FieldRole::Content | FieldRole::Whole => {
                    digest::of_value(name.digest, value, unread)
                        .map(|digest| self.digests.push(digest))
                }
                _ if roles_seen & role != 0 => Err(ValueError::new("given twice")),
                FieldRole::Id => written_id(value, field.text).map(|span| id = Some(span)),
                FieldRole::Critical => marks::flag(value).map(|flag| marks.critical = flag),
                FieldRole::MustPass => marks::flag(value).map(|flag| marks.must_pass = flag),
                FieldRole::HeldOut => marks::flag(value).map(|flag| marks.held_out = flag),
                FieldRole::Tags => marks::tags(value).map(|tags| marks.tags = tags),
            };
            read.map_err(|error| error.under(&name.written))?;
            roles_seen |= role;
        }
        Ok((id, marks))
    }

    /// The index of `marks` in the table, which stores each combination once.
    fn intern(&mut self, marks: Marks) -> u32 {
        if marks == self.table.marks[0] {
            return 0;
        }
        *self.marks.entry(marks).or_insert_with_key(|marks| {
            self.table.marks.push(marks.clone());
            self.table.marks.len() as u32 - 1
        })
    }
}

/// The part of `span` that is the id: the value without the spaces around it.
fn written_id(value: FieldValue<'_>, span: Span) -> Result<Span, ValueError> {
    let id = value.text.trim();
    if value.is_blank() {
        Err(ValueError::new("the id is empty; fill it in, or leave out `id` to have one supplied"))
    } else if matches!(value.kind, Notation::Json) && id.starts_with(['[', '{']) {
        Err(ValueError::new("an id is a string, a number or a bool"))
    } else if id.contains(char::is_control) {
        Err(ValueError::new(format!("the id {id:?} has a control character")))
    } else {
        let start = span.end - value.text.trim_start().len() as u32;
        Ok(Span { start, end: start + id.len() as u32 })
    }
}

/// Without `tags`: `tag` is a common column, and a filter or floor for a tag that no case has is
/// refused anyway.
const MARKS: [&str; 3] = ["critical", "must_pass", "held_out"];

/// Refuses a column that was probably meant as a mark or as the answer, and would have no effect.
/// The row must be known to fit its type.
fn refuse_misspelt(table: &RowTable, stored: &StoredRow, check: RowCheck) -> Result<()> {
    let row_type = table.row_type;
    let names = || table.fields(stored).iter().map(|field| table.name(field));
    let lacks_answer = row_type.fields.contains(&"expected")
        && !names().any(|name| name.fills == Some("expected"));
    let unread =
        names().enumerate().filter(|(_, it)| it.role == FieldRole::Content && it.fills.is_none());
    for (index, name) in unread {
        let meanings = MARKS.into_iter().chain(lacks_answer.then_some("expected"));
        // A map or a flattened struct does not list its fields, so test whether a corrupt value
        // makes it fail.
        let is_read = || check(RowParser::new(table, stored).corrupting(index)).is_err();
        if let Some(meant) = near_miss(&name.written, meanings)
            && (!row_type.fields.is_empty() || !is_read())
        {
            let cause = format!(
                "this looks like `{meant}`, but has no effect; rename it, or if it means something \
                 else, give the row's type a field for it"
            );
            return Err(DatasetError::new(cause).in_field(&name.written));
        }
    }
    Ok(())
}
