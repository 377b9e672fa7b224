//! Builds statements that run on both SQLite and Postgres.
//!
//! Placeholders are `$1`, `$2` and so on. The backends share no `bool` and no `NUMERIC`, so use
//! `BIGINT`. A transaction must start with a write, or SQLite fails on a lock instead of waiting.

use std::{convert::identity, fmt::Write, time::SystemTime};

use anyhow::Result;
use serde::{
    Serialize,
    de::{DeserializeOwned, IntoDeserializer, value},
};
use sqlx::{Any, AnyConnection, AssertSqlSafe, any::AnyArguments, query::Query};

use crate::time;

pub type Statement = Query<'static, Any, AnyArguments>;

/// A statement whose SQL is put together from constants, never from input.
pub fn statement(sql: impl Into<String>) -> Statement {
    sqlx::query(AssertSqlSafe(sql.into()))
}

/// Replaces each NUL, which Postgres refuses in `TEXT`.
pub fn text(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

/// A count or a row limit as a `BIGINT`.
pub fn bigint(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

pub fn now() -> i64 {
    time::millis(SystemTime::now())
}

/// Reads a `BIGINT` of 0 or 1 into a `bool` field: `#[sqlx(try_from = "Flag")]`.
#[derive(sqlx::Type)]
#[sqlx(transparent)]
pub struct Flag(i64);

impl From<Flag> for bool {
    fn from(flag: Flag) -> Self {
        flag.0 != 0
    }
}

/// The serde name of a unit variant, which is how enums are stored.
pub fn variant_name(variant: impl Serialize) -> String {
    serde_json::to_string(&variant).unwrap_or_default().replace('"', "")
}

/// A column that holds a [`variant_name`].
#[derive(sqlx::Type)]
#[sqlx(transparent)]
pub struct Variant(String);

impl Variant {
    pub fn parse<T: DeserializeOwned>(self) -> sqlx::Result<T> {
        let parsed = T::deserialize(self.0.into_deserializer());
        parsed.map_err(|error: value::Error| sqlx::Error::Decode(error.into()))
    }
}

/// Lets fields of these enums be read with `#[sqlx(try_from = "Variant")]`.
macro_rules! stored_by_name {
    ($($enum:ty),+) => {$(
        impl TryFrom<Variant> for $enum {
            type Error = sqlx::Error;

            fn try_from(variant: Variant) -> sqlx::Result<Self> {
                variant.parse()
            }
        }
    )+};
}
pub(crate) use stored_by_name;

/// The values in one `INSERT`. SQLite takes quadratic time over a statement's placeholders, and
/// Postgres takes a round trip for each statement.
const BATCH_VALUES: usize = 500;

/// A row to write.
pub type Record = Vec<(&'static str, SqlValue)>;

/// Makes a [`Record`]: `record! { column: value, ... }`.
macro_rules! record {
    ($($column:ident: $value:expr),+ $(,)?) => {
        vec![$((stringify!($column), $crate::database::sql::SqlValue::from($value))),+]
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
