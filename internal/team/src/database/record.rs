//! Writes rows, with each column's name beside its value.

use std::{convert::identity, fmt::Write};

use anyhow::Result;
use sqlx::AnyConnection;

use super::sql::{Statement, bigint, statement, text};

/// The values in one `INSERT`. SQLite takes quadratic time over a statement's placeholders, and
/// Postgres takes a round trip for each statement.
const BATCH_VALUES: usize = 500;

/// A row to write.
pub type Record = Vec<(&'static str, SqlValue)>;

/// Makes a [`Record`]: `record! { column: value, ... }`.
macro_rules! record {
    ($($column:ident: $value:expr),+ $(,)?) => {
        vec![$((stringify!($column), $crate::database::record::SqlValue::from($value))),+]
    };
}
pub(crate) use record;

/// A value that both backends store. Postgres needs the type even of a `NULL`.
#[derive(Clone)]
pub enum SqlValue {
    Integer(Option<i64>),
    Real(Option<f64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
}

macro_rules! sql_value_from {
    ($($type:ty => $variant:ident($convert:expr),)+) => {$(
        impl From<$type> for SqlValue {
            fn from(value: $type) -> Self {
                Some(value).into()
            }
        }

        impl From<Option<$type>> for SqlValue {
            fn from(value: Option<$type>) -> Self {
                Self::$variant(value.map($convert))
            }
        }
    )+};
}

sql_value_from! {
    i64 => Integer(identity),
    u32 => Integer(i64::from),
    bool => Integer(i64::from),
    usize => Integer(bigint),
    f64 => Real(identity),
    &str => Text(text),
    &String => Text(|it| text(it)),
    Vec<u8> => Bytes(identity),
}

/// Inserts records that all have the same columns. Where a row with the same `key` columns exists,
/// its other columns are updated.
pub async fn upsert(
    db: &mut AnyConnection,
    table: &str,
    key: &str,
    rows: Vec<Record>,
) -> Result<()> {
    let Some(first) = rows.first() else { return Ok(()) };
    let columns: Vec<_> = first.iter().map(|(column, _)| *column).collect();
    let updated = columns.iter().filter(|column| !key.split(", ").any(|it| it == **column));
    let updates = Vec::from_iter(updated.map(|it| format!("{it} = excluded.{it}"))).join(", ");
    let (width, columns) = (columns.len(), columns.join(", "));
    for batch in rows.chunks(BATCH_VALUES / width) {
        let mut sql = format!("INSERT INTO {table} ({columns}) VALUES ($1");
        for value in 1..batch.len() * width {
            write!(sql, "{}${}", if value % width == 0 { "), (" } else { ", " }, value + 1)?;
        }
        write!(sql, ") ON CONFLICT ({key}) DO UPDATE SET {updates}")?;
        let statement = batch.iter().flatten().fold(statement(sql), bind);
        statement.execute(&mut *db).await?;
    }
    Ok(())
}

fn bind(statement: Statement, (_, value): &(&str, SqlValue)) -> Statement {
    match value {
        SqlValue::Integer(value) => statement.bind(value),
        SqlValue::Real(value) => statement.bind(value),
        SqlValue::Text(value) => statement.bind(value),
        SqlValue::Bytes(value) => statement.bind(value),
    }
}
