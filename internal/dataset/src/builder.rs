//! Turns the named values that a reader found into rows, the same way for every format.

use std::{collections::HashMap, sync::Arc};

use forge_harness_core::Digest;

use super::{
    DatasetError, Marks, Row, content,
    fields::Fields,
    limits, marks,
    mismatch::Mismatch,
    misspelt,
    name::{Name, Role},
    row_type::RowType,
    table::{Entry, Field, Span, Table},
    value::{Kind, Value},
};

/// A reader calls [`Builder::field`] for each value of a row, then [`Builder::end_row`].
pub(super) struct Builder {
    table: Table,
    row_type: RowType,
    rows_in_earlier_files: usize,
    keys: HashMap<String, u32>,
    marks: HashMap<Marks, u32>,
    /// Where the open row starts, in the table's fields and in its text.
    first_field: usize,
    first_byte: usize,
    /// For each name, one more than the last row that had it.
    last_row: Vec<usize>,
    digests: Vec<Digest>,
    repeats: Repeats,
    /// How many of the table's names are known not to be misspelt.
    names_checked: usize,
}

/// How many rows without an id have had each content, in all the files of a dataset.
pub(super) type Repeats = HashMap<Digest, u32>;

/// The name of a value that is a whole row. Every table has it first.
const WHOLE: u32 = 0;

impl Builder {
    pub fn new(
        file: Option<String>,
        row_type: RowType,
        rows_in_earlier_files: usize,
        repeats: Repeats,
    ) -> Self {
        let table = Table {
            file,
            type_fields: row_type.fields,
            text: String::new(),
            names: vec![Name::whole()],
            fields: Vec::new(),
            marks: vec![Marks::default()],
            entries: Vec::new(),
        };
        Self {
            table,
            row_type,
            rows_in_earlier_files,
            keys: HashMap::new(),
            marks: HashMap::new(),
            first_field: 0,
            first_byte: 0,
            last_row: vec![0],
            digests: Vec::new(),
            repeats,
            names_checked: 0,
        }
    }

    pub fn type_fields(&self) -> &'static [&'static str] {
        self.row_type.fields
    }

    /// Refuses `count` more rows if they would pass the limit, before the work of reading them.
    pub fn expect_rows(&self, count: usize) -> Result<(), DatasetError> {
        if self.rows_in_earlier_files + self.table.entries.len() + count > limits::ROWS {
            let cause = format!("the dataset has more than the limit of {} rows", limits::ROWS);
            return Err(DatasetError::new(cause));
        }
        Ok(())
    }

    pub fn add_name(&mut self, name: Name) -> u32 {
        self.table.names.push(name);
        self.last_row.push(0);
        self.table.names.len() as u32 - 1
    }

    /// The name for the next key of the open row.
    pub fn key(&mut self, key: &str) -> u32 {
        // Most rows have the keys of the first, in its order, which saves hashing them.
        let usual = self.table.fields.len() - self.first_field + 1;
        if self.table.names.get(usual).is_some_and(|name| name.written == key) {
            return usual as u32;
        }
        if let Some(known) = self.keys.get(key) {
            return *known;
        }
        let name = self.add_name(Name::key(key, self.row_type.fields));
        self.keys.insert(key.to_owned(), name);
        name
    }

    /// Gives the open row its only value, which has no name.
    pub fn whole(&mut self, kind: Kind, text: &str) -> Result<(), DatasetError> {
        self.field(WHOLE, kind, text)
    }

    pub fn field(&mut self, name: u32, kind: Kind, text: &str) -> Result<(), DatasetError> {
        let bytes = self.table.text.len() + text.len();
        let row = self.table.entries.len() + 1;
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
            self.table.fields.push(Field { name, kind, text });
            return Ok(());
        };
        Err(DatasetError::new(cause).in_field(&self.table.names[name as usize].written))
    }

    /// Closes the open row, which starts at a line of the file or is at an index of the list.
    pub fn end_row(&mut self, position: usize) -> Result<(), DatasetError> {
        self.expect_rows(1)?;
        let (id, marks) = self.read_fields()?;
        let mut digest = content::of_fields(&mut self.digests);
        // The marks come after the id is made: a row that becomes critical is still the same case.
        let id = id.unwrap_or_else(|| self.supply_id(digest));
        if marks.critical {
            digest = digest.and("critical");
        }
        if marks.must_pass {
            digest = digest.and("must_pass");
        }
        let fields = Span { start: self.first_field as u32, end: self.table.fields.len() as u32 };
        let marks = self.share(marks);
        let entry = Entry { id, fields, digest, position: position as u32, marks };
        (self.row_type.check)(Fields::new(&self.table, &entry))?;
        if self.names_checked < self.table.names.len() {
            misspelt::check(&self.table, &entry, self.row_type)?;
            self.names_checked = self.table.names.len();
        }
        self.table.entries.push(entry);
        (self.first_field, self.first_byte) = (self.table.fields.len(), self.table.text.len());
        Ok(())
    }

    /// The first row with some content is named by its digest, and the next ones are numbered.
    fn supply_id(&mut self, content: Digest) -> Span {
        let count = self.repeats.entry(content).or_default();
        *count += 1;
        match *count {
            1 => self.table.store(&content.to_string()),
            count => self.table.store(&format!("{content}-{count}")),
        }
    }

    pub fn finish(self, rows: &mut Vec<Row>) -> Result<Repeats, DatasetError> {
        let mut table = self.table;
        if table.entries.is_empty() {
            return Err(DatasetError::new("the dataset has no rows"));
        }
        table.text.shrink_to_fit();
        table.fields.shrink_to_fit();
        table.entries.shrink_to_fit();
        let table = Arc::new(table);
        rows.extend((0..table.entries.len()).map(|index| Row::new(Arc::clone(&table), index)));
        Ok(self.repeats)
    }

    /// Finds the open row's id and marks, and leaves the digests of the rest in `self.digests`.
    fn read_fields(&mut self) -> Result<(Option<Span>, Marks), DatasetError> {
        let (mut id, mut marks, mut roles_seen) = (None, Marks::default(), 0u8);
        self.digests.clear();
        for field in &self.table.fields[self.first_field..] {
            let (name, value) = (self.table.name(field), self.table.value(field));
            let role = 1 << name.role as u8;
            let read = match name.role {
                // So that a new column changes only the rows that fill it.
                Role::Content if matches!(value.kind, Kind::Cell) && value.text.is_empty() => {
                    Ok(())
                }
                Role::Content | Role::Whole => {
                    content::of_value(name.digest, value.kind, value.text)
                        .map(|digest| self.digests.push(digest))
                }
                _ if roles_seen & role != 0 => Err(Mismatch::new("given twice")),
                Role::Id => written_id(value, field.text).map(|span| id = Some(span)),
                Role::Critical => marks::flag(value).map(|flag| marks.critical = flag),
                Role::MustPass => marks::flag(value).map(|flag| marks.must_pass = flag),
                Role::HeldOut => marks::flag(value).map(|flag| marks.held_out = flag),
                Role::Tags => marks::tags(value).map(|tags| marks.tags = tags),
            };
            if let Err(mismatch) = read {
                return Err(mismatch.under(&name.written).into());
            }
            roles_seen |= role;
        }
        Ok((id, marks))
    }

    fn share(&mut self, marks: Marks) -> u32 {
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
fn written_id(value: Value<'_>, span: Span) -> Result<Span, Mismatch> {
    let id = value.text.trim();
    if value.is_blank() {
        Err(Mismatch::new("the id is empty; fill it in, or leave out `id` to have one supplied"))
    } else if matches!(value.kind, Kind::Json) && id.starts_with(['[', '{']) {
        Err(Mismatch::new("an id is a string, a number or a bool"))
    } else if id.contains(char::is_control) {
        Err(Mismatch::new(format!("the id {id:?} has a control character")))
    } else {
        let start = span.end - value.text.trim_start().len() as u32;
        Ok(Span { start, end: start + id.len() as u32 })
    }
}
