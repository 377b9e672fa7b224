//! Times a search of 1,000 and of 50,000 entries: on SQLite and, under `.ci/postgres`, on Postgres.
//!
//! The first thousand are embedded by MiniLM. The rest are copies whose vectors are blends of three
//! of those, which saves minutes of embedding.

#![allow(dead_code, reason = "the tests' fixtures do more than this needs")]

#[path = "../tests/it/team/database.rs"]
mod database;
#[path = "../tests/it/team/sample.rs"]
mod sample;

use std::time::Instant;

use anyhow::Result;
use database::TestDatabase;
use forge_harness_team::memory::{Memory, MemoryKind, MemoryQuery};
use forge_harness_verifier::{Embedder, Embedding, Source};
use futures_util::future::try_join_all;
use serde_json::Value;

const REAL: usize = 1000;
const COPIES: usize = 49;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let rows = include_str!("../tests/it/team/memory/paraphrases.jsonl").lines();
    let rows: Vec<Value> = rows.map(serde_json::from_str).collect::<Result<_, _>>()?;
    let text =
        |row: usize, at| rows[row % rows.len()].pointer(at).and_then(Value::as_str).unwrap_or("");
    let queries: Vec<_> = (0..rows.len()).map(|row| text(row, "/paraphrases/0")).collect();
    let cases: Vec<_> =
        (0..REAL).map(|n| (n.to_string(), format!("{} ({n})", text(n, "/question")))).collect();
    // One in a hundred fails, for a filter that leaves out nearly all.
    let trials: Vec<_> = (cases.iter().zip(0..))
        .map(|((id, question), n)| {
            (&**id, &**question, text(n / rows.len(), "/answer"), n % 100 != 0)
        })
        .collect();

    let database = TestDatabase::new();
    let db = database.open().await;
    db.add(sample::of_run(sample::with_trials(0, "c", &trials))).await?;
    let memory = Memory::new(db);
    memory.load().await?;
    let start = Instant::now();
    let embedded = memory.update(|_| {}).await?.embedded;
    println!("embedded {embedded} texts in {:.1?}", start.elapsed());
    time(&memory, REAL, &queries).await?;

    let embedder = Embedder::load(&Source::minilm()).await?;
    let texts: Vec<_> = trials.iter().map(|it| format!("{}\n{}", it.1, it.2)).collect();
    multiply(&database, &try_join_all(texts.iter().map(|text| embedder.embed(text))).await?);
    let found = time(&memory, REAL * (COPIES + 1), &queries).await?;
    if database.is_postgres() {
        database.execute("DROP INDEX vectors_by_meaning");
        println!("without the index:");
        let exact = time(&memory, REAL * (COPIES + 1), &queries).await?;
        let pairs = found.iter().zip(&exact);
        let same: usize =
            pairs.map(|(ours, all)| ours.iter().filter(|it| all.contains(it)).count()).sum();
        println!("the index found {same} of the {} nearest", exact.concat().len());
    }
    Ok(())
}

/// Gives the similarities of each search's hits.
async fn time(memory: &Memory, entries: usize, queries: &[&str]) -> Result<Vec<Vec<f64>>> {
    let mut found = Vec::new();
    for (name, kind) in [("all", None), ("1 in 100", Some(MemoryKind::Failure))] {
        let mut times = Vec::new();
        for query in queries {
            // The model remembers a text, and has to embed each query anew.
            let padding = " ".repeat(found.len() + entries / REAL);
            let query = MemoryQuery { kind, ..MemoryQuery::new(format!("{query}{padding}")) };
            let start = Instant::now();
            let hits = memory.search(&query).await?;
            times.push(start.elapsed());
            found.push(hits.iter().map(|hit| hit.similarity).collect());
        }
        times.sort();
        let [least, median, most] = [0, times.len() / 2, times.len() - 1].map(|at| times[at]);
        println!("{entries} entries, {name}: {least:.1?} / {median:.1?} / {most:.1?}");
    }
    Ok(found)
}

fn multiply(database: &TestDatabase, real: &[Embedding]) {
    let (model, postgres) =
        (Source::minilm().fingerprint().expect("it is pinned"), database.is_postgres());
    let mut sql = String::from(if postgres { "DROP INDEX vectors_by_meaning;" } else { "" });
    for copy in 1..=COPIES {
        let key = format!("key + {}", copy * REAL);
        let vectors = (0..REAL).map(|n| {
            let vector =
                blend([n, n * 7 + copy * 13, n * 31 + copy * 101].map(|n| &real[n % REAL]));
            let hex = vector.iter().map(|x| format!("{:08x}", x.to_bits().swap_bytes()));
            let blob = || format!("x'{}'", String::from_iter(hex));
            let literal = if postgres { format!("'{vector:?}'") } else { blob() };
            format!("('copy {}', '{model}', {literal})", copy * REAL + n + 1)
        });
        sql += &format!(
            "INSERT INTO memories SELECT {key}, suite, kind, 'copy ' || ({key}) FROM memories WHERE key <= {REAL}; \
             INSERT INTO sightings SELECT memory + {0}, source, number, seen FROM sightings WHERE memory <= {REAL}; \
             INSERT INTO wordings (memory, digest, sealed, content) SELECT memory + {0}, 'copy ' || (memory + {0}), 0, content \
             FROM wordings WHERE memory <= {REAL} AND key IN (SELECT MIN(key) FROM wordings GROUP BY memory); \
             INSERT INTO vectors VALUES {1};",
            copy * REAL,
            vectors.collect::<Vec<_>>().join(", ")
        );
        database.execute(&std::mem::take(&mut sql));
    }
    if postgres {
        database.execute(
            "SET maintenance_work_mem = '512MB'; SET max_parallel_maintenance_workers = 0; \
             CREATE INDEX vectors_by_meaning ON vectors USING hnsw (vector vector_ip_ops); ANALYZE",
        );
    }
}

fn blend(parts: [&Embedding; 3]) -> Vec<f32> {
    let [a, b, c] = parts.map(|part| &part.vector);
    let sum: Vec<_> = (0..a.len()).map(|at| 2.0 * a[at] + b[at] + c[at]).collect();
    let length = sum.iter().map(|x| x * x).sum::<f32>().sqrt();
    sum.iter().map(|x| x / length).collect()
}
