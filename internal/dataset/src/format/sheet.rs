//! Rows from CSV and TSV.

use super::{
    aligned_json::AlignedJson,
    csv::{CsvReader, CsvRecord},
    header::{self, SheetHeader},
};
use crate::{
    DatasetError,
    builder::TableBuilder,
    error::Result,
    field::{FieldName, Notation},
    limits,
};

pub fn read(text: &str, usual_delimiter: u8, builder: &mut TableBuilder) -> Result<()> {
    let found = header::find(text, usual_delimiter, builder.type_fields())?;
    let Some(SheetHeader { record: header, mut rows, .. }) = found else { return Ok(()) };
    let columns = Columns::new(&header, builder).map_err(|error| error.at(header.line))?;
    if builder.expect_rows(rows.at_most()).is_err() {
        builder.expect_rows(count(rows.clone())?)?;
    }
    let mut record = CsvRecord::default();
    while next_row(&mut rows, &mut record)? {
        columns.add_row(&record, builder).map_err(|error| error.at(record.line))?;
    }
    Ok(())
}

/// An object for each row, on the row's line.
pub fn to_json(text: &str, usual_delimiter: u8) -> Result<String> {
    let (mut json, mut record) = (AlignedJson::default(), CsvRecord::default());
    let found = header::find(text, usual_delimiter, &[])?;
    let Some(SheetHeader { record: header, mut rows, .. }) = found else { return Ok(json.text) };
    while next_row(&mut rows, &mut record)? {
        check_shape(&header, &record).map_err(|error| error.at(record.line))?;
        json.go_to(record.line);
        json.text.push('{');
        let cells = header.cells.iter().zip(&record.cells);
        for (name, cell) in cells.filter(|(name, _)| !name.is_blank()) {
            json.key(name.text.trim());
            json.string(&cell.text);
        }
        json.text.push('}');
    }
    Ok(json.text)
}

fn next_row<'a>(rows: &mut CsvReader<'a>, record: &mut CsvRecord<'a>) -> Result<bool> {
    while rows.read(record)? {
        if !record.cells.iter().all(|cell| cell.is_blank()) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Counts the rows, stopping once they pass the limit.
fn count(mut rows: CsvReader<'_>) -> Result<usize> {
    let (mut count, mut record) = (0, CsvRecord::default());
    while count <= limits::ROWS && next_row(&mut rows, &mut record)? {
        count += 1;
    }
    Ok(count)
}

struct Columns<'a> {
    header: &'a CsvRecord<'a>,
    /// Each column's index in the table's names. `None` for a column without a header.
    names: Vec<Option<u32>>,
    is_spaced: bool,
}

impl<'a> Columns<'a> {
    fn new(header: &'a CsvRecord<'a>, builder: &mut TableBuilder) -> Result<Self> {
        let (mut names, mut seen) = (Vec::new(), Vec::new());
        for cell in &header.cells {
            if cell.is_blank() {
                names.push(None);
                continue;
            }
            let name = FieldName::header(cell.text.trim(), builder.type_fields());
            if seen.contains(&name.folded) {
                return Err(DatasetError::new("two columns have this name").in_field(&name.written));
            }
            seen.push(name.folded.clone());
            names.push(Some(builder.add_name(name)));
        }
        Ok(Self { header, names, is_spaced: header.is_spaced() })
    }

    fn add_row(&self, record: &CsvRecord<'_>, builder: &mut TableBuilder) -> Result<()> {
        check_shape(self.header, record)?;
        let is_spaced = self.is_spaced && record.is_spaced();
        for (column, cell) in record.cells.iter().enumerate() {
            let text = if is_spaced && !cell.quoted { cell.text.trim() } else { &cell.text };
            match self.names[column] {
                Some(name) => builder.field(name, Notation::Cell, text)?,
                None if cell.is_blank() => {}
                // pandas and R number the rows in a first column with no header.
                None if column == 0 && text.trim().parse::<u64>().is_ok() => {}
                None => {
                    let cause = format!("column {} holds {text:?} but has no header", column + 1);
                    return Err(DatasetError::new(cause));
                }
            }
        }
        builder.end_row(record.line)
    }
}

fn check_shape(header: &CsvRecord<'_>, record: &CsvRecord<'_>) -> Result<()> {
    // The number of columns up to the last one with a header.
    let width = header.cells.iter().rposition(|cell| !cell.is_blank()).map_or(0, |last| last + 1);
    let (cells, line) = (record.cells.len(), header.line);
    if cells < width || cells > header.cells.len() {
        let fix = if cells < width {
            "an empty cell still needs its delimiter, and a line break needs quotes"
        } else {
            "put a cell that holds the delimiter in quotes"
        };
        return Err(DatasetError::new(format!(
            "the row has {cells} cell{}, but the header on line {line} has {}; {fix}",
            if cells == 1 { "" } else { "s" },
            width
        )));
    }
    let mut pairs = record.cells.iter().zip(&header.cells);
    // A row of a joined file may start with its byte order mark.
    let same = |a: &str, b: &str| a.trim_start_matches('\u{feff}').eq_ignore_ascii_case(b);
    if width > 1 && pairs.all(|(cell, header)| same(&cell.text, &header.text)) {
        return Err(DatasetError::new(format!("this repeats the header on line {line}")));
    }
    Ok(())
}
