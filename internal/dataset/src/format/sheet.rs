//! Rows from CSV and TSV.

use super::{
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
    /// The number of columns up to the last one with a header.
    width: usize,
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
        let width = names.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        Ok(Self { header, names, width, is_spaced: header.is_spaced() })
    }

    fn add_row(&self, record: &CsvRecord<'_>, builder: &mut TableBuilder) -> Result<()> {
        self.check_shape(record)?;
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

    fn check_shape(&self, record: &CsvRecord<'_>) -> Result<()> {
        let (cells, line) = (record.cells.len(), self.header.line);
        if cells < self.width || cells > self.names.len() {
            let fix = if cells < self.width {
                "an empty cell still needs its delimiter, and a line break needs quotes"
            } else {
                "put a cell that holds the delimiter in quotes"
            };
            return Err(DatasetError::new(format!(
                "the row has {cells} cell{}, but the header on line {line} has {}; {fix}",
                if cells == 1 { "" } else { "s" },
                self.width
            )));
        }
        let mut pairs = record.cells.iter().zip(&self.header.cells);
        // A row of a joined file may start with its byte order mark.
        let same = |a: &str, b: &str| a.trim_start_matches('\u{feff}').eq_ignore_ascii_case(b);
        if self.width > 1 && pairs.all(|(cell, header)| same(&cell.text, &header.text)) {
            return Err(DatasetError::new(format!("this repeats the header on line {line}")));
        }
        Ok(())
    }
}
