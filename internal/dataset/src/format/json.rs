//! Rows from JSONL and JSON.

use forge_harness_core::json_tree::{self, JsonCollection, JsonEntry};
use serde_json::value::RawValue;

use crate::{
    DatasetError,
    builder::TableBuilder,
    error::{Result, json_cause},
    field::{FieldRole, Notation, fold},
    file::LineFinder,
    table::RowTable,
};

/// Reads JSONL. Only LF ends a line: U+2028 and its like are text.
pub fn read_lines(text: &str, builder: &mut TableBuilder) -> Result<()> {
    let mut rows = Vec::new();
    for (line, row) in (1..).zip(text.split('\n')) {
        // Files that were joined end to end have a byte order mark at each seam.
        let row = row.trim_start_matches('\u{feff}').trim_ascii();
        if !row.is_empty() {
            rows.push((line, row));
            builder.expect_rows(rows.len())?;
        }
    }
    if let Some(&(line, "[" | "{")) = rows.first() {
        let cause = "JSONL has a whole row on each line; if this is JSON, name the file .json";
        return Err(DatasetError::new(cause).at(line));
    }
    rows.into_iter().try_for_each(|(line, row)| read_row(row, line, builder))
}

/// Reads JSON documents. Each is a list of rows, an object around such a list, or one row.
pub fn read_documents(text: &str, builder: &mut TableBuilder) -> Result<()> {
    let mut lines = LineFinder::new(text);
    let mut rows = Vec::new();
    let mut documents = serde_json::Deserializer::from_str(text).into_iter();
    let mut start = 0;
    while let Some(document) = documents.next() {
        let document = document.map_err(|error| syntax_in(text, &error).at(error.line()))?;
        let source = text[start..documents.byte_offset()].trim_start();
        start = documents.byte_offset();
        let found = rows_of(document, source, builder.type_fields());
        rows.extend(found.map_err(|error| error.at(lines.of(source)))?);
        builder.expect_rows(rows.len())?;
    }
    rows.into_iter().try_for_each(|row| read_row(row, lines.of(row), builder))
}

/// Adds the row that starts at `position`. An error in a field is placed on that field's line.
pub fn read_row(row: &str, position: usize, builder: &mut TableBuilder) -> Result<()> {
    if !row.starts_with('{') {
        return read_unnamed(row, builder)
            .and_then(|()| builder.end_row(position))
            .map_err(|error| error.at(position));
    }
    let entries = json_tree::entries(row).map_err(|error| syntax_in(row, &error).at(position))?;
    let added = entries.iter().try_for_each(|(key, value)| add(key, value, builder));
    added.and_then(|()| builder.end_row(position)).map_err(|error| {
        let lines_down = LineFinder::new(row).of(error.value_in(row)) - 1;
        error.at(position + lines_down)
    })
}

fn add(key: &str, value: &RawValue, builder: &mut TableBuilder) -> Result<()> {
    let (kind, text) =
        Notation::unquote(value.get()).map_err(|error| syntax(&error).in_field(key))?;
    let name = builder.key(key);
    builder.field(name, kind, &text)
}

fn read_unnamed(row: &str, builder: &mut TableBuilder) -> Result<()> {
    let row: &RawValue = serde_json::from_str(row).map_err(|error| syntax_in(row, &error))?;
    if row.get() == "null" {
        return Err(DatasetError::new("the row is empty"));
    }
    // If the type has a reserved field such as `id` or `critical`, the tuple's items get the field
    // names, so that the loader sees them too. Other tuples are left to serde, because a type's
    // list of fields includes its aliases.
    let fields = builder.type_fields();
    if fields.iter().any(|field| FieldRole::of(field).is_reserved())
        && let Ok(items) = json_tree::items(row.get())
        && items.len() <= fields.len()
    {
        return fields.iter().zip(items).try_for_each(|(key, item)| add(key, item, builder));
    }
    let (kind, text) = Notation::unquote(row.get()).map_err(|error| syntax(&error))?;
    builder.field(RowTable::WHOLE, kind, &text)
}

fn rows_of<'a>(
    document: JsonCollection<'a>,
    source: &'a str,
    type_fields: &[&str],
) -> Result<Vec<&'a str>> {
    let rows = match document {
        JsonCollection::List(rows) => rows,
        JsonCollection::Object(entries) => match list_in(&entries, type_fields)? {
            Some(list) => json_tree::items(list.get()).map_err(|error| syntax(&error))?,
            None if entries.is_empty() => Vec::new(),
            None if is_by_columns(&entries) => {
                let cause = "this is a table by columns; in pandas, save it with `orient=\"records\"`. \
                             If it is all one row, put it in a list";
                return Err(DatasetError::new(cause));
            }
            None => return Ok(vec![source]),
        },
    };
    Ok(rows.into_iter().map(RawValue::get).collect())
}

/// Whether each value is an object from row numbers to cells, as pandas writes by default.
fn is_by_columns(entries: &[JsonEntry<'_>]) -> bool {
    let is_numbered = |cells: Vec<JsonEntry<'_>>| {
        !cells.is_empty() && cells.iter().all(|(row, _)| row.parse::<u32>().is_ok())
    };
    entries.iter().all(|(_, column)| json_tree::entries(column.get()).is_ok_and(is_numbered))
}

/// Keys beside a list of rows that only describe the file.
const DESCRIPTIONS: [&str; 5] = ["$schema", "version", "name", "title", "description"];

/// The list of rows in an object such as `{"cases": [...]}`, or none if the object is itself a row.
fn list_in<'a>(entries: &[JsonEntry<'a>], type_fields: &[&str]) -> Result<Option<&'a RawValue>> {
    let is_field = |key: &str| type_fields.iter().any(|field| fold(field) == fold(key));
    let holds_rows = |(key, value): &&JsonEntry<'_>| {
        let inside = value.get().strip_prefix('[').map(str::trim_start);
        inside.is_some_and(|inside| inside.starts_with('{') || key == "cases") && !is_field(key)
    };
    let Some((list_key, list)) = entries.iter().find(holds_rows) else { return Ok(None) };
    let others: Vec<_> = entries
        .iter()
        .filter(|(key, value)| !std::ptr::eq(*value, *list) && !DESCRIPTIONS.contains(&&**key))
        .map(|(key, _)| key)
        .collect();
    match others.first() {
        None => Ok(Some(list)),
        Some(_) if list_key != "cases" && others.iter().any(|key| is_field(key)) => Ok(None),
        Some(other) => Err(DatasetError::new(format!(
            "`{list_key}` looks like a list of rows, but `{other}` stands beside it; move \
             `{other}` into the rows, or if this is all one row, put it in a list"
        ))),
    }
}

/// A syntax error. It names comments and trailing commas, which serde_json does not.
pub fn syntax_in(text: &str, error: &serde_json::Error) -> DatasetError {
    let above = text.split_inclusive('\n').take(error.line().saturating_sub(1));
    let offset = above.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
    match text.split_at_checked(offset) {
        Some((_, rest)) if rest.starts_with(['/', '#']) && error.is_syntax() => {
            DatasetError::new("not valid JSON: JSON has no comments")
        }
        Some((before, rest))
            if rest.starts_with([']', '}']) && before.trim_end().ends_with(',') =>
        {
            DatasetError::new("not valid JSON: trailing comma")
        }
        _ => syntax(error),
    }
}

fn syntax(error: &serde_json::Error) -> DatasetError {
    DatasetError::new(json_cause(error))
}
