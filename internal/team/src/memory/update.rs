//! Embeds what is new in the history.
//!
//! Every write is idempotent, and a run or a loop is marked as embedded last. So an update may be
//! interrupted anywhere, or run beside another.

use std::collections::{BTreeMap, HashMap, hash_map::Entry};

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use sqlx::FromRow;

use super::{
    content::{MemoryKind, Sighting, Wording},
    vectors::VectorIndex,
};
use crate::database::{
    Database, loops, runs,
    sql::{Flag, record, statement, upsert, variant_name},
};

/// How many texts are embedded concurrently.
const BATCH: usize = 32;

/// How far an update has come.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct UpdateProgress {
    /// How many runs and loops were new or had changed.
    pub pending: usize,
    /// How many of them are done.
    pub done: usize,
    /// How many texts have been embedded.
    pub embedded: usize,
    /// Each run or loop that could not be read, with the cause.
    pub skipped: Vec<String>,
}

/// A run or a loop that has not been embedded in its current state.
#[derive(FromRow)]
struct PendingSource {
    #[sqlx(try_from = "Flag")]
    is_loop: bool,
    key: i64,
    id: String,
    suite: i64,
    started: i64,
    digest: String,
}

struct StoredMemory {
    key: i64,
    /// By digest.
    wordings: HashMap<String, StoredWording>,
}

struct StoredWording {
    sealed: bool,
    has_vector: bool,
}

/// A suite's memories, by identity.
type SuiteMemories = HashMap<String, StoredMemory>;

pub async fn embed_pending(
    db: &Database,
    index: &VectorIndex,
    mut report: impl FnMut(&UpdateProgress) + Send,
) -> Result<UpdateProgress> {
    let sources = pending(db, &index.model).await?;
    let mut progress = UpdateProgress { pending: sources.len(), ..UpdateProgress::default() };
    let mut suites = HashMap::new();
    for source in sources {
        report(&progress);
        let sightings = match sightings(db, &source).await {
            Ok(sightings) => sightings,
            Err(error) => {
                progress.skipped.push(format!("{}: {error:#}", source.id));
                continue;
            }
        };
        let memories = match suites.entry(source.suite) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(memories(db, source.suite, &index.model).await?),
        };
        for batch in store(db, &source, sightings, memories).await?.chunks(BATCH) {
            let added =
                try_join_all(batch.iter().map(|it| index.add(&it.digest, &it.text))).await?;
            progress.embedded += added.into_iter().filter(|&is_new| is_new).count();
            report(&progress);
        }
        let PendingSource { is_loop, key, digest, .. } = source;
        let row = record! { is_loop: is_loop, source: key, model: &index.model, digest: &digest };
        let connection = &mut *db.pool().acquire().await?;
        upsert(connection, "embedded", "is_loop, source, model", vec![row]).await?;
        progress.done += 1;
    }
    Ok(progress)
}

/// Oldest first. Only whole and partial runs are included, as the others repeat their trials.
async fn pending(db: &Database, model: &str) -> Result<Vec<PendingSource>> {
    let select = |is_loop: u8, table: &str| {
        format!(
            "SELECT CAST({is_loop} AS BIGINT) AS is_loop, key, id, suite, started, digest \
             FROM {table} t WHERE NOT EXISTS (SELECT 1 FROM embedded e WHERE e.model = $1 \
             AND e.is_loop = {is_loop} AND e.source = t.key AND e.digest = t.digest)"
        )
    };
    let (runs, loops) = (select(0, "runs"), select(1, "loops"));
    let sql = format!("{runs} AND kind IN ('whole', 'partial') UNION ALL {loops} ORDER BY started");
    db.fetch_all(statement(sql).bind(model.to_owned())).await
}

async fn sightings(db: &Database, source: &PendingSource) -> Result<Vec<Sighting>> {
    if source.is_loop {
        let rows = loops::iterations(db, source.key).await?.into_iter();
        return Ok(rows.filter_map(|it| Sighting::of_iteration(it.number, it.iteration)).collect());
    }
    let page = runs::page(db, source.key).await?.context("it has no page")?;
    let read = move || page.records().filter_map(|trial| Sighting::of_trial(&trial)).collect();
    Ok(tokio::task::spawn_blocking(read).await?)
}

async fn memories(db: &Database, suite: i64, model: &str) -> Result<SuiteMemories> {
    let sql = "SELECT m.identity, m.key, w.digest, w.sealed, v.digest \
               FROM memories m JOIN wordings w ON w.memory = m.key \
               LEFT JOIN vectors v ON v.digest = w.digest AND v.model = $2 WHERE m.suite = $1";
    let rows: Vec<(String, i64, String, Flag, Option<String>)> =
        sqlx::query_as(sql).bind(suite).bind(model).fetch_all(db.pool()).await?;
    let mut memories = SuiteMemories::new();
    for (identity, key, digest, sealed, vector) in rows {
        let memory = memories.entry(identity).or_insert(StoredMemory { key, wordings: [].into() });
        let wording = StoredWording { sealed: sealed.into(), has_vector: vector.is_some() };
        memory.wordings.insert(digest, wording);
    }
    Ok(memories)
}

/// Stores the sightings and their new wordings. Returns the wordings that may lack a vector.
async fn store(
    db: &Database,
    source: &PendingSource,
    sightings: Vec<Sighting>,
    memories: &mut SuiteMemories,
) -> Result<Vec<Wording>> {
    // The maps sort the rows by key, so that two updates can't deadlock.
    let (mut seen, mut contents, mut to_embed) =
        (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    for Sighting { identity, number, content, wordings } in sightings {
        let memory = match memories.entry(identity) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let key = add_memory(db, source.suite, entry.key(), content.kind()).await?;
                entry.insert(StoredMemory { key, wordings: HashMap::new() })
            }
        };
        let row = record! { memory: memory.key, source: source.key, number: number, seen: source.started };
        seen.insert((memory.key, number), row);
        for wording in wordings.into_iter().filter(|it| !it.text.trim().is_empty()) {
            let (digest, sealed) = (wording.digest.clone(), wording.sealed);
            let alike = memory.wordings.values().filter(|it| it.sealed == sealed).count();
            let is_wanted = match memory.wordings.get(&digest) {
                // A proposal is always written again, as its outcome can change.
                Some(stored) => !stored.has_vector || source.is_loop,
                None => alike < content.max_wordings(),
            };
            if is_wanted {
                memory.wordings.insert(digest.clone(), StoredWording { sealed, has_vector: true });
                let json = serde_json::to_string(&content)?;
                let row =
                    record! { memory: memory.key, digest: &digest, sealed: sealed, content: &json };
                contents.insert((memory.key, digest.clone()), row);
                to_embed.insert(digest, wording);
            }
        }
    }
    let connection = &mut *db.pool().acquire().await?;
    upsert(connection, "sightings", "memory, source, number", seen.into_values().collect()).await?;
    upsert(connection, "wordings", "memory, digest", contents.into_values().collect()).await?;
    Ok(to_embed.into_values().collect())
}

async fn add_memory(db: &Database, suite: i64, identity: &str, kind: MemoryKind) -> Result<i64> {
    let sql = "INSERT INTO memories (suite, identity, kind) VALUES ($1, $2, $3) \
               ON CONFLICT (suite, identity) DO UPDATE SET kind = excluded.kind RETURNING key";
    let keys = sqlx::query_scalar(sql).bind(suite).bind(identity).bind(variant_name(kind));
    keys.fetch_all(db.pool()).await?.pop().context("the memory got no key")
}
