//! What the statements share.

use std::{fmt::Write, time::SystemTime};

use anyhow::{Context, Result};
use serde::{
    Deserialize, Serialize,
    de::{IntoDeserializer, value},
};
use sqlx::{
    Any, AnyConnection, AssertSqlSafe, Row,
    any::{AnyArguments, AnyRow},
    query::Query,
};

use super::{Filter, Spent, Suite};
use crate::store::folder::millis;

/// SQLite takes quadratic time over a statement's placeholders, and Postgres a round trip for each
/// statement.
const BATCH_VALUES: usize = 500;

/// Holds for the suites `s` that a [`Filter`] lets through. It takes `$1` to `$3` of [`filtered`].
pub const SUITE_MATCHES: &str = "($1 IS NULL OR s.repo = $1) AND ($2 IS NULL OR s.package = $2) \
                                 AND ($3 IS NULL OR s.name = $3)";
/// The columns of `s` that [`Suite::read`] needs, besides `suite`.
pub const SUITE: &str = "s.repo, s.package, s.name";

pub type Statement = Query<'static, Any, AnyArguments>;

/// `text` as both backends take it: Postgres refuses a NUL.
pub fn text(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

/// In milliseconds since 1970.
pub fn now() -> i64 {
    millis(SystemTime::now())
}

/// A statement that is put together from constants.
pub fn statement(sql: String) -> Statement {
    sqlx::query(AssertSqlSafe(sql))
}

/// A statement with the repository, package, suite and branch of `filter` as `$1` to `$4`.
pub fn filtered(sql: String, filter: &Filter) -> Statement {
    let Filter { repo, package, suite, branch } = filter;
    let bind = |statement: Statement, it: &Option<String>| statement.bind(it.as_deref().map(text));
    [repo, package, suite, branch].into_iter().fold(statement(sql), bind)
}

/// Inserts rows in batches. Where one with the same `key` exists, the other `columns` are updated.
pub async fn upsert<T>(
    connection: &mut AnyConnection,
    table: &str,
    [key, columns]: [&str; 2],
    rows: &[T],
    bind: impl Fn(Statement, &T) -> Statement,
) -> Result<()> {
    let width = key.split(", ").chain(columns.split(", ")).count();
    let updates: Vec<_> = columns.split(", ").map(|it| format!("{it} = excluded.{it}")).collect();
    let updates = updates.join(", ");
    for batch in rows.chunks(BATCH_VALUES / width) {
        let mut sql = format!("INSERT INTO {table} ({key}, {columns}) VALUES ($1");
        for value in 1..batch.len() * width {
            write!(sql, "{}${}", if value % width == 0 { "), (" } else { ", " }, value + 1)?;
        }
        write!(sql, ") ON CONFLICT ({key}) DO UPDATE SET {updates}")?;
        let statement = batch.iter().fold(statement(sql), &bind);
        statement.execute(&mut *connection).await?;
    }
    Ok(())
}

/// Gives a suite's key, and makes the other transactions that write to it wait for this one.
pub async fn lock_suite(connection: &mut AnyConnection, names: [&str; 3]) -> Result<i64> {
    let sql = "INSERT INTO suites (repo, package, name, writes) VALUES ($1, $2, $3, 1) \
               ON CONFLICT (repo, package, name) DO UPDATE SET writes = suites.writes + 1 \
               RETURNING key";
    let [repo, package, name] = names.map(text);
    let keys = sqlx::query_scalar(sql).bind(repo).bind(package).bind(name);
    keys.fetch_all(connection).await?.pop().context("the suite got no key")
}

/// The word that serde has for a variant.
pub fn word(variant: impl Serialize) -> String {
    serde_json::to_string(&variant).unwrap_or_default().replace('"', "")
}

/// The variant whose [`word`] is in a column.
pub fn variant<T: for<'de> Deserialize<'de>>(row: &AnyRow, column: &str) -> Result<T> {
    let word: value::StringDeserializer<value::Error> =
        row.try_get::<String, _>(column)?.into_deserializer();
    Ok(T::deserialize(word)?)
}

pub fn flag(row: &AnyRow, column: &str) -> Result<bool> {
    Ok(row.try_get::<i64, _>(column)? != 0)
}

/// A count, or a limit on rows, as a `BIGINT`.
pub fn count(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

impl Suite {
    pub(crate) fn read(row: &AnyRow) -> Result<Self> {
        Ok(Self {
            key: row.try_get("suite")?,
            repo: row.try_get("repo")?,
            package: row.try_get("package")?,
            name: row.try_get("name")?,
        })
    }
}

impl Spent {
    pub(super) const COLUMNS: &str = "calls, tokens, dollars, unpriced_calls";

    pub(super) fn bind(self, statement: Statement) -> Statement {
        statement.bind(self.calls).bind(self.tokens).bind(self.dollars).bind(self.unpriced_calls)
    }

    pub(super) fn read(row: &AnyRow) -> Result<Self> {
        Ok(Self {
            calls: row.try_get("calls")?,
            tokens: row.try_get("tokens")?,
            dollars: row.try_get("dollars")?,
            unpriced_calls: row.try_get("unpriced_calls")?,
        })
    }
}
