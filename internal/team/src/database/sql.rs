//! Builds statements that run on both SQLite and Postgres.
//!
//! Placeholders are `$1`, `$2` and so on. The backends share no `bool` and no `NUMERIC`, so use
//! `BIGINT`. A transaction must start with a write, or SQLite fails on a lock instead of waiting.

use std::time::SystemTime;

use serde::{
    Serialize,
    de::{DeserializeOwned, IntoDeserializer, value},
};
use sqlx::{Any, AssertSqlSafe, any::AnyArguments, query::Query};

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
