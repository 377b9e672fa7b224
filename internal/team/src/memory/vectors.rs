//! Embeds texts and finds the nearest. On SQLite every vector is compared here, and on Postgres
//! pgvector does it.

use std::sync::Arc;

use anyhow::Result;
use forge_harness_verifier::{Embedder, Source};
use futures_util::TryStreamExt;
use sqlx::{Executor, Row};

use super::{MemoryQuery, MemoryUnavailable};
use crate::database::{
    Backend, Database,
    sql::{Statement, statement, text, variant_name},
};

/// The bounds on `hnsw.ef_search`, the number of candidates that a scan of the index keeps.
const MIN_SCAN_WIDTH: usize = 200;
const MAX_SCAN_WIDTH: usize = 1000;

/// The advisory lock makes it safe for many processes to run this at once.
const CREATE_TABLE: &str = "SELECT pg_advisory_xact_lock(hashtext('forge-harness vectors')); \
    CREATE EXTENSION IF NOT EXISTS vector; \
    CREATE TABLE IF NOT EXISTS vectors (digest TEXT NOT NULL, model TEXT NOT NULL, \
        vector vector(384) NOT NULL, PRIMARY KEY (digest, model)); \
    CREATE INDEX IF NOT EXISTS vectors_by_meaning ON vectors USING hnsw (vector vector_ip_ops)";

/// The embedding model, and its vectors in a database.
pub struct VectorIndex {
    db: Database,
    embedder: Embedder,
    /// Identifies the model. It is stored with each vector, as two models' can't be compared.
    pub model: String,
}

/// A query's vector, and the SQL conditions on the wordings that it may find.
pub struct SearchScope {
    vector: Arc<[f32]>,
    conditions: Vec<String>,
    values: Vec<String>,
}

pub struct Nearest {
    /// The key and the similarity of each wording, the nearest first.
    pub wordings: Vec<(i64, f64)>,
    /// Whether the scope has no other wordings.
    pub is_complete: bool,
}

impl VectorIndex {
    pub async fn open(db: &Database) -> Result<Self> {
        if db.backend() == Backend::Postgres {
            create_pgvector_table(db).await?;
        }
        let source = Source::minilm();
        let embedder = Embedder::load(&source).await.map_err(MemoryUnavailable::Model)?;
        Ok(Self { db: db.clone(), embedder, model: source.fingerprint()? })
    }

    /// Embeds `text` and stores its vector, unless it has one. Returns whether it was new.
    pub async fn add(&self, digest: &str, text: &str) -> Result<bool> {
        let with_key = |sql: &str| statement(sql).bind(digest.to_owned()).bind(self.model.clone());
        let known = with_key("SELECT digest FROM vectors WHERE digest = $1 AND model = $2");
        if known.fetch_optional(self.db.pool()).await?.is_some() {
            return Ok(false);
        }
        let vector = self.embedder.embed(text).await?.vector;
        let insert = |value: &str| {
            with_key(&format!(
                "INSERT INTO vectors VALUES ($1, $2, {value}) ON CONFLICT DO NOTHING"
            ))
        };
        let insert = match self.db.backend() {
            Backend::Sqlite => {
                insert("$3").bind(vector.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>())
            }
            Backend::Postgres => insert("CAST($3 AS vector)").bind(serde_json::to_string(&vector)?),
        };
        insert.execute(self.db.pool()).await?;
        Ok(true)
    }

    pub async fn scope(&self, query: &MemoryQuery, with_sealed: bool) -> Result<SearchScope> {
        let vector = self.embedder.embed(&query.text).await?.vector;
        let filters = [
            ("v.model", Some(self.model.clone())),
            ("m.kind", query.kind.map(variant_name)),
            ("s.repo", query.repo.clone()),
            ("s.package", query.package.clone()),
            ("s.name", query.suite.clone()),
        ];
        let given = filters.into_iter().filter_map(|(column, value)| Some((column, text(&value?))));
        let numbered =
            given.zip(1..).map(|((column, value), n)| (format!("{column} = ${n}"), value));
        let (mut conditions, values): (Vec<_>, _) = numbered.unzip();
        conditions.extend((!with_sealed).then(|| "w.sealed = 0".into()));
        Ok(SearchScope { vector, conditions, values })
    }

    /// At least `wanted` of the nearest wordings in `scope`, if it has that many.
    pub async fn nearest(&self, scope: &SearchScope, wanted: usize) -> Result<Nearest> {
        match self.db.backend() {
            Backend::Sqlite => self.compare_all(scope).await,
            Backend::Postgres => self.ask_pgvector(scope, wanted).await,
        }
    }

    async fn compare_all(&self, scope: &SearchScope) -> Result<Nearest> {
        let mut rows = scope.select("v.vector", "").fetch(self.db.pool());
        let mut wordings = Vec::new();
        while let Some(row) = rows.try_next().await? {
            wordings.push((row.try_get(0)?, dot(&scope.vector, row.try_get(1)?)));
        }
        wordings.sort_by(|a: &(i64, f64), b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        Ok(Nearest { wordings, is_complete: true })
    }

    async fn ask_pgvector(&self, scope: &SearchScope, wanted: usize) -> Result<Nearest> {
        // In a subquery, the vector is parsed once and not for each row.
        let distance =
            format!("(v.vector <#> (SELECT CAST(${} AS vector)))", scope.values.len() + 1);
        let vector = serde_json::to_string(&scope.vector)?;
        let mut transaction = self.db.pool().begin().await?;
        let settings = "SELECT set_config('hnsw.iterative_scan', 'strict_order', true), \
                        set_config('hnsw.ef_search', $1, true)";
        let width = wanted.clamp(MIN_SCAN_WIDTH, MAX_SCAN_WIDTH);
        sqlx::query(settings).bind(width.to_string()).execute(&mut *transaction).await?;
        let mut wordings = Vec::new();
        // The index gives up once the filters have rejected some thousands of rows. The second try
        // adds `+ 0`, which forces an exact scan.
        for order in ["", " + 0"] {
            let select =
                scope.select(&distance, &format!("ORDER BY {distance}{order} LIMIT {wanted}"));
            // Not prepared, as the plan for one filter's values may be very slow for another's.
            let rows = select.bind(vector.clone()).persistent(false).fetch_all(&mut *transaction);
            let read = |row: &sqlx::any::AnyRow| Ok((row.try_get(0)?, -row.try_get::<f64, _>(1)?));
            wordings = rows.await?.iter().map(read).collect::<Result<_>>()?;
            if wordings.len() == wanted {
                break;
            }
        }
        transaction.commit().await?;
        Ok(Nearest { is_complete: wordings.len() < wanted, wordings })
    }
}

impl SearchScope {
    fn select(&self, column: &str, end: &str) -> Statement {
        let sql = format!(
            "SELECT w.key, {column} FROM vectors v JOIN wordings w ON w.digest = v.digest \
             JOIN memories m ON m.key = w.memory JOIN suites s ON s.key = m.suite WHERE {} {end}",
            self.conditions.join(" AND ")
        );
        self.values.iter().cloned().fold(statement(sql), Statement::bind)
    }
}

/// No migration does this, so that a history without memory needs no extension.
async fn create_pgvector_table(db: &Database) -> Result<()> {
    // Before pgvector 0.8, a scan of the index can't continue after a filter rejects its candidates.
    let sql = "SELECT CAST(to_regclass('vectors') AS TEXT) FROM pg_available_extensions \
               WHERE name = 'vector' AND CAST(string_to_array(COALESCE(installed_version, \
               default_version), '.') AS INT[]) >= ARRAY[0, 8]";
    let table: Option<Option<String>> = sqlx::query_scalar(sql).fetch_optional(db.pool()).await?;
    if table.ok_or(MemoryUnavailable::Pgvector)?.is_some() {
        return Ok(());
    }
    match db.pool().execute(CREATE_TABLE).await {
        // 42501 is `insufficient_privilege`.
        Err(sqlx::Error::Database(error)) if error.code().is_some_and(|code| code == "42501") => {
            Err(MemoryUnavailable::Extension.into())
        }
        created => Ok(created.map(drop)?),
    }
}

/// The dot product, which is the cosine similarity as both vectors have length 1.
fn dot(vector: &[f32], stored: &[u8]) -> f64 {
    let pairs = vector.iter().zip(stored.as_chunks().0);
    pairs.map(|(a, b)| a * f32::from_le_bytes(*b)).sum::<f32>().into()
}
