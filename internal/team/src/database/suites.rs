//! The suites that have a run or a loop, and the filter that chooses among them.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, FromRow};

use super::{
    Database,
    sql::{Statement, bigint, statement, text},
};

/// Narrows a query. The default matches everything.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    /// Only this repository.
    pub repo: Option<String>,
    /// Only this package.
    pub package: Option<String>,
    /// Only the suites of this name.
    pub suite: Option<String>,
    /// Only what ran on this branch.
    pub branch: Option<String>,
}

/// A suite of one package of one repository.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, FromRow)]
pub struct SuiteRow {
    /// The suite's key in this database.
    #[sqlx(rename = "suite")]
    pub key: i64,
    /// The repository's name.
    pub repo: String,
    /// The package's name.
    pub package: String,
    /// The suite's name.
    pub name: String,
}

impl Filter {
    /// The condition on the table `suites s`, for a statement made by [`Self::bind`].
    pub(super) const CONDITION: &str = "($1 IS NULL OR s.repo = $1) \
        AND ($2 IS NULL OR s.package = $2) AND ($3 IS NULL OR s.name = $3)";

    /// A statement with the repository, package, suite and branch as `$1` to `$4`.
    pub(super) fn bind(&self, sql: String) -> Statement {
        let values = [&self.repo, &self.package, &self.suite, &self.branch];
        let values = values.into_iter().map(|value| value.as_deref().map(text));
        values.fold(statement(sql), Statement::bind)
    }

    /// Selects matching rows of `runs` or `loops`, newest first, from before the key `before`.
    pub(super) fn newest(&self, table: &str, before: Option<i64>, limit: usize) -> Statement {
        let condition = format!(
            "{} AND ($4 IS NULL OR t.branch = $4) AND ($5 IS NULL OR \
             (t.started, t.key) < (SELECT started, key FROM {table} WHERE key = $5)) \
             ORDER BY t.started DESC, t.key DESC LIMIT $6",
            Self::CONDITION
        );
        self.bind(select_with_suite(table, &condition)).bind(before).bind(bigint(limit))
    }
}

impl SuiteRow {
    /// A filter for this suite alone.
    pub fn filter(&self, branch: Option<&str>) -> Filter {
        let [repo, package, suite] =
            [&self.repo, &self.package, &self.name].map(|it| Some(it.clone()));
        Filter { repo, package, suite, branch: branch.map(Into::into) }
    }
}

/// Selects rows of `table`, which `condition` knows as `t`, each with the columns of a [`SuiteRow`].
pub(crate) fn select_with_suite(table: &str, condition: &str) -> String {
    format!(
        "SELECT t.*, s.repo, s.package, s.name FROM {table} t JOIN suites s ON s.key = t.suite \
         WHERE {condition}"
    )
}

/// The matching suites, sorted by name. The filter's branch is ignored.
pub async fn list(db: &Database, filter: &Filter) -> Result<Vec<SuiteRow>> {
    let sql = format!("SELECT s.*, s.key AS suite FROM suites s WHERE {}", Filter::CONDITION);
    let mut suites: Vec<SuiteRow> = db.fetch_all(filter.bind(sql)).await?;
    // Not sorted in SQL, where the order would depend on the server's locale.
    suites.sort_by(|a, b| (&a.repo, &a.package, &a.name).cmp(&(&b.repo, &b.package, &b.name)));
    Ok(suites)
}

pub(crate) async fn get(db: &Database, key: i64) -> Result<Option<SuiteRow>> {
    db.fetch_optional(sqlx::query("SELECT *, key AS suite FROM suites WHERE key = $1").bind(key))
        .await
}

/// The hundred branches on which the suite ran most recently, the latest first.
pub(crate) async fn branches(db: &Database, suite: i64) -> Result<Vec<String>> {
    let sql = "SELECT branch FROM runs WHERE suite = $1 AND branch IS NOT NULL \
               GROUP BY branch ORDER BY MAX(started) DESC LIMIT 100";
    Ok(sqlx::query_scalar(sql).bind(suite).fetch_all(db.pool()).await?)
}

/// How often a run or a loop of any suite has been added or updated.
pub async fn write_count(db: &Database) -> Result<i64> {
    let sql = "SELECT CAST(COALESCE(SUM(writes), 0) AS BIGINT) FROM suites";
    Ok(sqlx::query_scalar(sql).fetch_one(db.pool()).await?)
}

/// Creates the suite if it is new, and locks its row until the transaction ends, so that writers
/// to one suite take turns. Returns its key.
pub(super) async fn lock(connection: &mut AnyConnection, names: [&str; 3]) -> Result<i64> {
    let sql = "INSERT INTO suites (repo, package, name, writes) VALUES ($1, $2, $3, 1) \
               ON CONFLICT (repo, package, name) DO UPDATE SET writes = suites.writes + 1 \
               RETURNING key";
    let [repo, package, name] = names.map(text);
    let keys = sqlx::query_scalar(sql).bind(repo).bind(package).bind(name);
    keys.fetch_all(connection).await?.pop().context("the suite got no key")
}
