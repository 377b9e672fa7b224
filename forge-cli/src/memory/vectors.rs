//! All that differs between the backends: SQLite's vectors are compared here, one by one, and
//! Postgres's by pgvector.

use anyhow::Result;
use futures_util::TryStreamExt;
use sqlx::{Executor, Row};

use super::{Lack, Query};
use crate::store::{
    Backend, Store,
    sql::{Statement, statement, word},
    text,
};

/// The most candidates that pgvector's index keeps in view.
const WIDEST_SCAN: usize = 1000;
const NARROWEST_SCAN: usize = 200;

/// The lock lets any number of processes be the first.
const CREATE: &str = "SELECT pg_advisory_xact_lock(hashtext('forge-harness vectors')); \
    CREATE EXTENSION IF NOT EXISTS vector; \
    CREATE TABLE IF NOT EXISTS vectors (digest TEXT NOT NULL, model TEXT NOT NULL, \
        vector vector(384) NOT NULL, PRIMARY KEY (digest, model)); \
    CREATE INDEX IF NOT EXISTS vectors_by_meaning ON vectors USING hnsw (vector vector_ip_ops)";

/// Wordings by key, each with its similarity, the nearest first.
pub struct Nearest {
    pub wordings: Vec<(i64, f64)>,
    /// Whether there are no others.
    pub complete: bool,
}

/// Makes sure that there is a table for vectors.
pub async fn prepare(store: &Store) -> Result<()> {
    if store.backend() == Backend::Sqlite {
        return Ok(());
    }
    // Before 0.8, a scan of the index can't go on when a filter has rejected its candidates.
    let sql = "SELECT CAST(to_regclass('vectors') AS TEXT) FROM pg_available_extensions \
               WHERE name = 'vector' AND CAST(string_to_array(COALESCE(installed_version, \
               default_version), '.') AS INT[]) >= ARRAY[0, 8]";
    let table: Option<Option<String>> =
        sqlx::query_scalar(sql).fetch_optional(store.pool()).await?;
    if table.ok_or(Lack::Pgvector)?.is_some() {
        return Ok(());
    }
    match store.pool().execute(CREATE).await {
        Err(sqlx::Error::Database(error)) if error.code().is_some_and(|code| code == "42501") => {
            Err(Lack::Extension.into())
        }
        created => Ok(created.map(drop)?),
    }
}

pub async fn has(store: &Store, model: &str, digest: &str) -> Result<bool> {
    let row = sqlx::query("SELECT digest FROM vectors WHERE digest = $1 AND model = $2");
    Ok(row.bind(digest).bind(model).fetch_optional(store.pool()).await?.is_some())
}

pub async fn add(store: &Store, model: &str, digest: &str, vector: &[f32]) -> Result<()> {
    let insert = |value: &str| {
        let sql = format!("INSERT INTO vectors VALUES ($1, $2, {value}) ON CONFLICT DO NOTHING");
        statement(sql).bind(digest.to_owned()).bind(model.to_owned())
    };
    let insert = match store.backend() {
        Backend::Sqlite => {
            insert("$3").bind(vector.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>())
        }
        Backend::Postgres => insert("CAST($3 AS vector)").bind(serde_json::to_string(vector)?),
    };
    Ok(insert.execute(store.pool()).await.map(drop)?)
}

/// At least `wanted` of the wordings that the query's filters let through, if there are that many.
pub async fn nearest(
    store: &Store,
    scope: &Scope,
    vector: &[f32],
    wanted: usize,
) -> Result<Nearest> {
    if store.backend() == Backend::Sqlite {
        let mut rows = scope.select("v.vector", "").fetch(store.pool());
        let mut wordings = Vec::new();
        while let Some(row) = rows.try_next().await? {
            wordings.push((row.try_get(0)?, dot(vector, row.try_get(1)?)));
        }
        wordings.sort_by(|a: &(i64, f64), b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        return Ok(Nearest { wordings, complete: true });
    }
    // As a subquery, the vector is parsed once.
    let distance = format!("(v.vector <#> (SELECT CAST(${} AS vector)))", scope.values.len() + 1);
    let (vector, width) =
        (serde_json::to_string(vector)?, wanted.clamp(NARROWEST_SCAN, WIDEST_SCAN));
    let mut transaction = store.pool().begin().await?;
    let settings = "SELECT set_config('hnsw.iterative_scan', 'strict_order', true), \
                    set_config('hnsw.ef_search', $1, true)";
    sqlx::query(settings).bind(width.to_string()).execute(&mut *transaction).await?;
    let mut wordings = Vec::new();
    // The index gives up after some thousands of rejected rows. `+ 0` then keeps it from being used.
    for order in ["", " + 0"] {
        let select = scope.select(&distance, &format!("ORDER BY {distance}{order} LIMIT {wanted}"));
        // A plan for one filter's values may be very wrong for another's.
        let rows =
            select.bind(vector.clone()).persistent(false).fetch_all(&mut *transaction).await?;
        let read = |row: &sqlx::any::AnyRow| Ok((row.try_get(0)?, -row.try_get::<f64, _>(1)?));
        wordings = rows.iter().map(read).collect::<Result<_>>()?;
        if wordings.len() == wanted {
            break;
        }
    }
    transaction.commit().await?;
    Ok(Nearest { complete: wordings.len() < wanted, wordings })
}

/// The wordings that a search may find.
pub struct Scope {
    conditions: Vec<String>,
    values: Vec<String>,
}

impl Scope {
    pub fn new(model: &str, query: &Query, with_sealed: bool) -> Self {
        let filters = [
            ("v.model", Some(model.into())),
            ("m.kind", query.kind.map(word)),
            ("s.repo", query.repo.clone()),
            ("s.package", query.package.clone()),
            ("s.name", query.suite.clone()),
        ];
        let given = filters.into_iter().filter_map(|(column, value)| Some((column, text(&value?))));
        let numbered =
            given.zip(1..).map(|((column, value), n)| (format!("{column} = ${n}"), value));
        let (mut conditions, values): (Vec<_>, _) = numbered.unzip();
        conditions.extend((!with_sealed).then(|| "w.sealed = 0".into()));
        Self { conditions, values }
    }

    fn select(&self, column: &str, end: &str) -> Statement {
        let sql = format!(
            "SELECT w.key, {column} FROM vectors v JOIN wordings w ON w.digest = v.digest \
             JOIN memories m ON m.key = w.memory JOIN suites s ON s.key = m.suite WHERE {} {end}",
            self.conditions.join(" AND ")
        );
        self.values.iter().cloned().fold(statement(sql), Statement::bind)
    }
}

/// The cosine, as both have length 1.
fn dot(vector: &[f32], stored: &[u8]) -> f64 {
    let pairs = vector.iter().zip(stored.as_chunks().0);
    pairs.map(|(a, b)| a * f32::from_le_bytes(*b)).sum::<f32>().into()
}
