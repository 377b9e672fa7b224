//! Embeds what is new in the history. Every write can be made twice, and a run or a loop is marked as
//! done last, so an update may be cut short anywhere or run beside another.

use std::collections::{BTreeMap, HashMap, hash_map};

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use sqlx::{AssertSqlSafe, FromRow};

use super::{
    Content, Memory, Model,
    entry::{Entry, Wording},
    vectors,
};
use crate::store::sql::{upsert, word};

/// How many texts are with the model at once.
const BATCH: usize = 32;

/// What an update has done.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Updated {
    /// How many runs and loops were new or had changed.
    pub pending: usize,
    /// How many of them are done.
    pub done: usize,
    /// How many texts that took.
    pub embedded: usize,
    /// Each one that could not be read, with the cause.
    pub skipped: Vec<String>,
}

/// A run or a loop.
#[derive(FromRow)]
struct Source {
    is_loop: i64,
    key: i64,
    id: String,
    suite: i64,
    started: i64,
    digest: String,
}

/// A memory that the database has.
struct Known {
    key: i64,
    /// By digest, each with whether it is sealed, and whether it is known to have a vector.
    wordings: HashMap<String, (bool, bool)>,
}

impl Memory {
    /// Embeds the runs and loops that are new or have changed, and tells `progress` as it goes.
    pub async fn update(&self, mut progress: impl FnMut(&Updated) + Send) -> Result<Updated> {
        let (model, _turn) = (self.model().await?, self.updating.lock().await);
        let sources = self.pending(model).await?;
        let mut updated = Updated { pending: sources.len(), ..Updated::default() };
        let mut suites = HashMap::new();
        for source in sources {
            progress(&updated);
            let entries = match self.entries(&source).await {
                Ok(entries) => entries,
                Err(error) => {
                    updated.skipped.push(format!("{}: {error:#}", source.id));
                    continue;
                }
            };
            let known = match suites.entry(source.suite) {
                hash_map::Entry::Occupied(known) => known.into_mut(),
                hash_map::Entry::Vacant(room) => {
                    room.insert(self.known(source.suite, model).await?)
                }
            };
            let texts = self.record(&source, entries, known).await?;
            for batch in texts.chunks(BATCH) {
                let embedded =
                    try_join_all(batch.iter().map(|text| self.embed(text, model))).await?;
                updated.embedded += embedded.into_iter().filter(|&new| new).count();
                progress(&updated);
            }
            let columns = ["is_loop, source, model", "digest"];
            upsert(
                &mut *self.store.pool().acquire().await?,
                "embedded",
                columns,
                &[source],
                |row, it| {
                    row.bind(it.is_loop)
                        .bind(it.key)
                        .bind(model.identity.clone())
                        .bind(it.digest.clone())
                },
            )
            .await?;
            updated.done += 1;
        }
        Ok(updated)
    }

    /// Oldest first. Only whole and partial runs have trials that no other run has.
    async fn pending(&self, model: &Model) -> Result<Vec<Source>> {
        let select = |is_loop: u8, table: &str| {
            format!(
                "SELECT CAST({is_loop} AS BIGINT) AS is_loop, key, id, suite, started, digest \
                 FROM {table} t WHERE NOT EXISTS (SELECT 1 FROM embedded e WHERE e.model = $1 \
                 AND e.is_loop = {is_loop} AND e.source = t.key AND e.digest = t.digest)"
            )
        };
        let (runs, loops) = (select(0, "runs"), select(1, "loops"));
        let sql =
            format!("{runs} AND kind IN ('whole', 'partial') UNION ALL {loops} ORDER BY started");
        let sources = sqlx::query_as(AssertSqlSafe(sql)).bind(&model.identity);
        Ok(sources.fetch_all(self.store.pool()).await?)
    }

    async fn entries(&self, source: &Source) -> Result<Vec<Entry>> {
        if source.is_loop == 1 {
            let rows = self.store.iterations(source.key).await?.into_iter();
            return Ok(rows
                .filter_map(|row| Entry::of_iteration(row.number, row.iteration))
                .collect());
        }
        let page = self.store.page(source.key).await?.context("it has no page")?;
        let read = move || page.records().filter_map(|trial| Entry::of_trial(&trial)).collect();
        Ok(tokio::task::spawn_blocking(read).await?)
    }

    /// A suite's memories, by identity.
    async fn known(&self, suite: i64, model: &Model) -> Result<HashMap<String, Known>> {
        let sql = "SELECT m.identity, m.key, w.digest, w.sealed, v.digest \
                   FROM memories m JOIN wordings w ON w.memory = m.key \
                   LEFT JOIN vectors v ON v.digest = w.digest AND v.model = $2 WHERE m.suite = $1";
        let rows = sqlx::query_as(sql).bind(suite).bind(&model.identity);
        let rows: Vec<(String, i64, String, i64, Option<String>)> =
            rows.fetch_all(self.store.pool()).await?;
        let mut known = HashMap::new();
        for (identity, key, digest, sealed, vector) in rows {
            let memory = known.entry(identity).or_insert(Known { key, wordings: HashMap::new() });
            memory.wordings.insert(digest, (sealed == 1, vector.is_some()));
        }
        Ok(known)
    }

    /// Stores the entries, and gives the texts that may lack a vector.
    async fn record(
        &self,
        source: &Source,
        entries: Vec<Entry>,
        known: &mut HashMap<String, Known>,
    ) -> Result<Vec<Wording>> {
        let (mut sightings, mut contents, mut texts) =
            (Vec::new(), BTreeMap::new(), BTreeMap::new());
        for Entry { identity, number, content, wordings } in entries {
            let memory = match known.entry(identity) {
                hash_map::Entry::Occupied(memory) => memory.into_mut(),
                hash_map::Entry::Vacant(room) => {
                    let key = self.add(source.suite, room.key(), &content).await?;
                    room.insert(Known { key, wordings: HashMap::new() })
                }
            };
            sightings.push((memory.key, number));
            for wording in wordings.into_iter().filter(|it| !it.text.trim().is_empty()) {
                let alike = memory.wordings.values().filter(|it| it.0 == wording.sealed).count();
                let wanted = match memory.wordings.get(&wording.digest) {
                    // A proposal's fate can change.
                    Some(&(_, embedded)) => !embedded || source.is_loop == 1,
                    None => alike < content.kind().most_wordings(),
                };
                if wanted {
                    memory.wordings.insert(wording.digest.clone(), (wording.sealed, true));
                    let row = (i64::from(wording.sealed), serde_json::to_string(&content)?);
                    contents.insert((memory.key, wording.digest.clone()), row);
                    texts.insert(wording.digest.clone(), wording);
                }
            }
        }
        // In one order, so that two updates can't wait for each other's rows.
        sightings.sort_unstable();
        sightings.dedup();
        let connection = &mut *self.store.pool().acquire().await?;
        upsert(
            connection,
            "sightings",
            ["memory, source, number", "seen"],
            &sightings,
            |row, it| row.bind(it.0).bind(source.key).bind(it.1).bind(source.started),
        )
        .await?;
        let (columns, contents) = (["memory, digest", "sealed, content"], Vec::from_iter(contents));
        upsert(connection, "wordings", columns, &contents, |row, ((memory, digest), it)| {
            row.bind(*memory).bind(digest.clone()).bind(it.0).bind(it.1.clone())
        })
        .await?;
        Ok(texts.into_values().collect())
    }

    async fn add(&self, suite: i64, identity: &str, content: &Content) -> Result<i64> {
        let sql = "INSERT INTO memories (suite, identity, kind) VALUES ($1, $2, $3) \
                   ON CONFLICT (suite, identity) DO UPDATE SET kind = excluded.kind RETURNING key";
        let keys = sqlx::query_scalar(sql).bind(suite).bind(identity).bind(word(content.kind()));
        keys.fetch_all(self.store.pool()).await?.pop().context("the memory got no key")
    }

    /// Whether the text was new to this model.
    async fn embed(&self, wording: &Wording, model: &Model) -> Result<bool> {
        if vectors::has(&self.store, &model.identity, &wording.digest).await? {
            return Ok(false);
        }
        let embedding = model.embedder.embed(&wording.text).await?;
        vectors::add(&self.store, &model.identity, &wording.digest, &embedding.vector).await?;
        Ok(true)
    }
}
