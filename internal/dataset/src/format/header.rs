//! Finds the header of a CSV or TSV file, and with it the delimiter.

use std::{cmp::Reverse, collections::BTreeSet};

use super::csv::{CsvReader, CsvRecord};
use crate::{
    DatasetError,
    error::Result,
    field::{FieldName, FieldRole},
};

const DELIMITERS: [u8; 4] = *b",;\t|";

/// How far down the header may be, not counting empty lines.
const LINES_SEARCHED: usize = 30;

/// Longer lines and cells can't be a header, so the search skips them.
const LONGEST_HEADER: usize = 64 * 1024;
const LONGEST_NAME: usize = 100;

pub struct SheetHeader<'a> {
    pub record: CsvRecord<'a>,
    /// Reads the records below the header.
    pub rows: CsvReader<'a>,
    delimiter: u8,
}

/// A line of the file that is not empty.
struct SheetLine<'a> {
    number: usize,
    /// The file from this line on.
    rest: &'a str,
    /// Whether the line above it is empty.
    follows_gap: bool,
}

impl<'a> SheetLine<'a> {
    fn split(&self, delimiter: u8) -> Result<SheetHeader<'a>> {
        let (mut record, mut rows) =
            (CsvRecord::default(), CsvReader::new(self.rest, self.number, delimiter));
        rows.read(&mut record)?;
        Ok(SheetHeader { record, rows, delimiter })
    }
}

/// The header is the line that names the most of the type's fields. `usual` is the delimiter that
/// the file's extension stands for.
pub fn find<'a>(
    text: &'a str,
    usual: u8,
    type_fields: &[&'static str],
) -> Result<Option<SheetHeader<'a>>> {
    let mut lines = first_lines(text);
    let mut delimiters = vec![usual];
    delimiters.extend(DELIMITERS.iter().filter(|delimiter| **delimiter != usual));
    // Excel reads and writes this line.
    if let Some([b's', b'e', b'p', b'=', stated, b'\n', ..]) =
        lines.first().map(|l| l.rest.as_bytes())
    {
        delimiters = vec![*stated];
        lines.remove(0);
    }
    drop_inside_quotes(&mut lines, &delimiters);
    let splits = lines.iter().flat_map(|line| delimiters.iter().flat_map(|d| line.split(*d)));
    match splits
        .map(|header| (count_known_fields(&header.record, type_fields), header))
        .min_by_key(|(known, _)| Reverse(*known))
    {
        Some((1.., header)) => check_title(&lines, &header, type_fields).map(|()| Some(header)),
        _ => find_by_shape(&lines, &delimiters),
    }
}

/// Drops the lines that are inside a quoted cell, however much they look like a header.
fn drop_inside_quotes(lines: &mut Vec<SheetLine<'_>>, delimiters: &[u8]) {
    let mut last_taken = 0;
    lines.retain(|line| {
        let starts_record = line.number > last_taken;
        if starts_record {
            let splits = delimiters.iter().flat_map(|delimiter| line.split(*delimiter));
            let taken = splits.map(|split| split.record.line_breaks()).max();
            last_taken = line.number + taken.unwrap_or(0);
        }
        starts_record
    });
}

/// How many different fields of the type, `id` among them, the cells name.
fn count_known_fields(record: &CsvRecord<'_>, type_fields: &[&'static str]) -> usize {
    let cells = record.cells.iter().filter(|cell| cell.text.len() <= LONGEST_NAME);
    let names = cells.map(|cell| FieldName::key(&cell.text, type_fields));
    let known = names.filter(|name| name.fills.is_some() || name.role == FieldRole::Id);
    known.map(|name| name.folded).collect::<BTreeSet<_>>().len()
}

fn first_lines(text: &str) -> Vec<SheetLine<'_>> {
    let (mut lines, mut rest, mut follows_gap) = (Vec::new(), text, false);
    for (number, line) in (1..).zip(text.split_inclusive('\n')) {
        let is_empty = line.bytes().all(|b| b" \"\n".contains(&b) || DELIMITERS.contains(&b));
        if line.len() > LONGEST_HEADER && !lines.is_empty() {
            break;
        }
        if !is_empty {
            lines.push(SheetLine { number, rest, follows_gap });
        }
        if lines.len() == LINES_SEARCHED {
            break;
        }
        (rest, follows_gap) = (&rest[line.len()..], is_empty);
    }
    lines
}

/// Refuses a line above the header that looks like data, since those lines are skipped as a title.
fn check_title(
    lines: &[SheetLine<'_>],
    header: &SheetHeader<'_>,
    type_fields: &[&'static str],
) -> Result<()> {
    let (header_line, width) = (header.record.line, header.record.cells.len());
    let Some(at) = lines.iter().position(|line| line.number == header_line) else { return Ok(()) };
    let touching = lines[..=at].iter().rposition(|line| line.follows_gap).unwrap_or(0);
    for (index, line) in lines[..at].iter().enumerate().filter(|(_, l)| !l.rest.starts_with('#')) {
        let Ok(SheetHeader { record, .. }) = line.split(header.delimiter) else { continue };
        let is_wide = record.filled() > 1;
        // A title has an empty line under it, whereas the header of another table has a row.
        let cause = if count_known_fields(&record, type_fields) > 0 && !lines[index + 1].follows_gap
        {
            format!(
                "this looks like a header, and so does line {header_line}; keep one table a file"
            )
        } else if index >= touching && record.cells.len() == width && (width == 1 || is_wide) {
            format!(
                "this looks like a row, but the header is below it on line {header_line}; move \
                 the header up, or if this is a title, put an empty line under it"
            )
        } else {
            continue;
        };
        return Err(DatasetError::new(cause).at(line.number));
    }
    Ok(())
}

/// Finds the header where no line names a known field, as when rows are read into a map. It is the
/// first line that is not plainly a title, split by the one delimiter that it holds.
fn find_by_shape<'a>(
    lines: &[SheetLine<'a>],
    delimiters: &[u8],
) -> Result<Option<SheetHeader<'a>>> {
    let splits = |line: &SheetLine<'a>| -> Vec<_> {
        delimiters.iter().flat_map(|delimiter| line.split(*delimiter)).collect()
    };
    // A spreadsheet pads a title with empty cells; people put an empty line under it.
    let is_padded = |line: &SheetLine<'a>| {
        let splits = splits(line);
        splits.iter().any(|split| split.record.cells.len() > 1 && split.record.filled() == 1)
    };
    let is_wide = |split: &SheetHeader<'_>| split.record.filled() > 1;
    let Some(first) = lines.first() else { return Ok(None) };
    let first_wide = lines.iter().position(|line| splits(line).iter().any(is_wide));
    let Some(line) = first_wide
        .filter(|at| lines[*at].follows_gap || lines[..*at].iter().all(is_padded))
        .map(|at| &lines[at])
    else {
        return first.split(delimiters[0]).map(Some);
    };
    let mut wide = splits(line).into_iter().filter(is_wide);
    match (wide.next(), wide.next()) {
        (Some(one), Some(other)) => Err(DatasetError::new(format!(
            "the delimiter could be {:?} or {:?}; say which in a first line such as `sep=;`",
            char::from(one.delimiter),
            char::from(other.delimiter)
        ))
        .at(line.number)),
        _ if lines.iter().find(|l| l.number > line.number).is_some_and(|l| l.follows_gap) => {
            let cause = "this could be a title or the header; remove the title, or the empty line \
                         under the header";
            Err(DatasetError::new(cause).at(line.number))
        }
        (header, _) => Ok(header),
    }
}
