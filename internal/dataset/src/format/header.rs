//! Finds the header of a CSV or TSV file, and with it the delimiter.

use std::{cmp::Reverse, collections::BTreeSet};

use super::records::{Record, Records};
use crate::{
    DatasetError,
    name::{Name, Role},
};

const DELIMITERS: [u8; 4] = *b",;\t|";

/// How far down the header may be, not counting empty lines.
const LINES_SEARCHED: usize = 30;

/// Longer lines and cells are data, which the search need not spend time on.
const LONGEST_HEADER: usize = 64 * 1024;
const LONGEST_NAME: usize = 100;

pub struct Header<'a> {
    pub record: Record<'a>,
    /// The records below it.
    pub rows: Records<'a>,
    delimiter: u8,
}

/// A line of the file that has something on it.
struct Line<'a> {
    number: usize,
    /// The file from this line on.
    rest: &'a str,
    follows_gap: bool,
}

impl<'a> Line<'a> {
    fn split(&self, delimiter: u8) -> Result<Header<'a>, DatasetError> {
        let (mut record, mut rows) =
            (Record::default(), Records::new(self.rest, self.number, delimiter));
        rows.read(&mut record)?;
        Ok(Header { record, rows, delimiter })
    }
}

/// The header is the line that names the most of the type's fields. `usual` is the delimiter that
/// the file's extension stands for.
pub fn find<'a>(
    text: &'a str,
    usual: u8,
    type_fields: &[&'static str],
) -> Result<Option<Header<'a>>, DatasetError> {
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
        .map(|header| (named(&header.record, type_fields), header))
        .min_by_key(|(named, _)| Reverse(*named))
    {
        Some((1.., header)) => check_title(&lines, &header, type_fields).map(|()| Some(header)),
        _ => by_shape(&lines, &delimiters),
    }
}

/// A line within a quoted cell is text, however much it looks like a header.
fn drop_inside_quotes(lines: &mut Vec<Line<'_>>, delimiters: &[u8]) {
    let mut last_taken = 0;
    lines.retain(|line| {
        let starts_record = line.number > last_taken;
        if starts_record {
            let splits = delimiters.iter().flat_map(|delimiter| line.split(*delimiter));
            let taken = splits.map(|split| split.record.breaks()).max();
            last_taken = line.number + taken.unwrap_or(0);
        }
        starts_record
    });
}

/// How many different fields of the type, `id` among them, the cells name.
fn named(record: &Record<'_>, type_fields: &[&'static str]) -> usize {
    let cells = record.cells.iter().filter(|cell| cell.text.len() <= LONGEST_NAME);
    let names = cells.map(|cell| Name::key(&cell.text, type_fields));
    let known = names.filter(|name| name.fills.is_some() || name.role == Role::Id);
    known.map(|name| name.folded).collect::<BTreeSet<_>>().len()
}

fn first_lines(text: &str) -> Vec<Line<'_>> {
    let (mut lines, mut rest, mut follows_gap) = (Vec::new(), text, false);
    for (number, line) in (1..).zip(text.split_inclusive('\n')) {
        let is_empty = line.bytes().all(|b| b" \"\n".contains(&b) || DELIMITERS.contains(&b));
        if line.len() > LONGEST_HEADER && !lines.is_empty() {
            break;
        }
        if !is_empty {
            lines.push(Line { number, rest, follows_gap });
        }
        if lines.len() == LINES_SEARCHED {
            break;
        }
        (rest, follows_gap) = (&rest[line.len()..], is_empty);
    }
    lines
}

/// Lines above the header are skipped, so none of them may look like a row.
fn check_title(
    lines: &[Line<'_>],
    header: &Header<'_>,
    type_fields: &[&'static str],
) -> Result<(), DatasetError> {
    let (header_line, width) = (header.record.line, header.record.cells.len());
    let Some(at) = lines.iter().position(|line| line.number == header_line) else { return Ok(()) };
    let touching = lines[..=at].iter().rposition(|line| line.follows_gap).unwrap_or(0);
    for (index, line) in lines[..at].iter().enumerate().filter(|(_, l)| !l.rest.starts_with('#')) {
        let Ok(Header { record, .. }) = line.split(header.delimiter) else { continue };
        let is_wide = record.filled() > 1;
        // A title stands alone, where the header of another table has a row under it.
        let cause = if named(&record, type_fields) > 0 && !lines[index + 1].follows_gap {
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

/// Where no line names a known field, as for a map: the first line that is not plainly a title,
/// split by the one delimiter that it holds.
fn by_shape<'a>(lines: &[Line<'a>], delimiters: &[u8]) -> Result<Option<Header<'a>>, DatasetError> {
    let splits = |line: &Line<'a>| -> Vec<_> {
        delimiters.iter().flat_map(|delimiter| line.split(*delimiter)).collect()
    };
    // A spreadsheet pads a title with empty cells; people put an empty line under it.
    let is_padded = |line: &Line<'a>| {
        let splits = splits(line);
        splits.iter().any(|split| split.record.cells.len() > 1 && split.record.filled() == 1)
    };
    let is_wide = |split: &Header<'_>| split.record.filled() > 1;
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
