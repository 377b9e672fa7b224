//! Splits CSV and TSV into cells.
//!
//! The csv crate never refuses a file: it reads `"a"b` as `ab`, and an unclosed quote takes in every
//! later row. Both would change a dataset unseen, so this reader is strict about quotes.

use std::borrow::Cow;

use crate::{DatasetError, error::Result, file::line_breaks, limits};

/// Reads the records of a text whose lines end in LF.
#[derive(Clone)]
pub struct CsvReader<'a> {
    rest: &'a str,
    line: usize,
    delimiter: u8,
}

#[derive(Default)]
pub struct CsvRecord<'a> {
    pub line: usize,
    pub cells: Vec<Cell<'a>>,
}

pub struct Cell<'a> {
    pub text: Cow<'a, str>,
    pub quoted: bool,
}

impl CsvRecord<'_> {
    /// How many cells are not blank.
    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_blank()).count()
    }

    /// The line breaks within its cells.
    pub fn line_breaks(&self) -> usize {
        self.cells.iter().map(|cell| line_breaks(&cell.text)).sum()
    }

    /// Whether it was typed as `a, b, c`, with a space after every delimiter.
    pub fn is_spaced(&self) -> bool {
        let spaced = |cell: &Cell<'_>| cell.quoted || cell.is_blank() || cell.text.starts_with(' ');
        self.cells.len() > 1 && self.cells[1..].iter().all(spaced)
    }
}

impl Cell<'_> {
    pub fn is_blank(&self) -> bool {
        self.text.trim_start().is_empty()
    }
}

impl<'a> CsvReader<'a> {
    pub fn new(rest: &'a str, line: usize, delimiter: u8) -> Self {
        Self { rest, line, delimiter }
    }

    /// An upper bound on the records that are left.
    pub fn at_most(&self) -> usize {
        line_breaks(self.rest) + 1
    }

    /// Reads the next record into `record`. Returns false at the end of the text.
    pub fn read(&mut self, record: &mut CsvRecord<'a>) -> Result<bool> {
        if self.rest.is_empty() {
            return Ok(false);
        }
        record.line = self.line;
        record.cells.clear();
        loop {
            let cell = match skip_padding(self.rest).as_bytes() {
                [b'"', ..] => self.quoted()?,
                _ => self.bare(),
            };
            // Spreadsheets may pad a row with thousands of empty cells.
            if record.cells.len() >= limits::FIELDS && !cell.is_blank() {
                let cause = format!("the row has more than the limit of {} fields", limits::FIELDS);
                return Err(DatasetError::new(cause).at(record.line));
            } else if record.cells.len() < limits::FIELDS {
                record.cells.push(cell);
            }
            let [end, ..] = *self.rest.as_bytes() else { return Ok(true) };
            self.rest = self.rest.split_at(1).1;
            if end == b'\n' {
                self.line += 1;
                return Ok(true);
            }
        }
    }

    fn bare(&mut self) -> Cell<'a> {
        let (bytes, mut end) = (self.rest.as_bytes(), 0);
        // A plain loop, which in a debug build is several times as fast as an iterator.
        while end < bytes.len() && bytes[end] != self.delimiter && bytes[end] != b'\n' {
            end += 1;
        }
        let (text, rest) = self.rest.split_at(end);
        self.rest = rest;
        Cell { text: Cow::Borrowed(text), quoted: false }
    }

    fn quoted(&mut self) -> Result<Cell<'a>> {
        let inside = &skip_padding(self.rest)[1..];
        let (bytes, mut end, mut line, mut escapes) = (inside.as_bytes(), 0, self.line, false);
        loop {
            if end == bytes.len() {
                return Err(self.bad_quote("is never closed"));
            } else if bytes[end] == b'\n' {
                line += 1;
            } else if bytes[end] == b'"' {
                if bytes.get(end + 1) != Some(&b'"') {
                    break;
                }
                (end, escapes) = (end + 1, true);
            }
            end += 1;
        }
        let rest = skip_padding(&inside[end + 1..]);
        if !matches!(*rest.as_bytes(), [] | [b'\n', ..]) && rest.as_bytes()[0] != self.delimiter {
            return Err(self.bad_quote(&format!("ends on line {line} with more text after it")));
        }
        (self.rest, self.line) = (rest, line);
        let text = &inside[..end];
        let text = if escapes { text.replace("\"\"", "\"").into() } else { text.into() };
        Ok(Cell { text, quoted: true })
    }

    fn bad_quote(&self, fault: &str) -> DatasetError {
        let cause = format!(
            "a cell opens a quote that {fault}; put the whole cell in quotes and double those \
             inside it, as in \"say \"\"hi\"\"\""
        );
        DatasetError::new(cause).at(self.line)
    }
}

fn skip_padding(mut text: &str) -> &str {
    while let [b' ', ..] = text.as_bytes() {
        text = &text[1..];
    }
    text
}
