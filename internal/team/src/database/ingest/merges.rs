//! Runs that were merged from shards. A shard's trials count once, however often it is merged.

use std::{collections::HashSet, num::NonZeroU16, sync::Arc};

use anyhow::Result;
use forge_harness_core::Digest;
use forge_harness_gate::{Shard, Verdict};
use forge_harness_store::report::Report;
use sqlx::AnyConnection;

use super::results;
use crate::{
    database::{
        spend::DAY,
        sql::{text, variant_name},
    },
    time,
    upload::{RunPage, codec},
};

/// Equal between runs that were merged from the same shards. `None` for a run that is no merge.
pub fn shards_digest(report: &Report) -> Option<String> {
    let all = report.merged.keys().fold(Digest::default(), Digest::and);
    (!report.merged.is_empty()).then(|| all.to_string())
}

/// Whether this run's trials count. Of several merges of the same shards, only the first does. But
/// a resumed shard keeps its id, so a valid merge replaces an invalid one, which is demoted here.
pub async fn counts_for_its_shards(
    connection: &mut AnyConnection,
    suite: i64,
    report: &Report,
) -> Result<bool> {
    let Some(shards) = shards_digest(report) else { return Ok(true) };
    let sql = "SELECT key, verdict FROM runs \
               WHERE suite = $1 AND shards = $2 AND id <> $3 AND kind <> 'replayed'";
    let other = sqlx::query_as(sql).bind(suite).bind(shards).bind(report.run.as_deref().map(text));
    let other: Option<(i64, String)> = other.fetch_optional(&mut *connection).await?;
    let Some((other, verdict)) = other else { return Ok(true) };
    let replaces = verdict == variant_name(Verdict::Invalid) && report.verdict != Verdict::Invalid;
    if replaces {
        let sql = "UPDATE runs SET kind = 'replayed' WHERE key = $1";
        sqlx::query(sql).bind(other).execute(&mut *connection).await?;
        results::remove(connection, suite, other).await?;
    }
    Ok(replaces)
}

/// The cases of the run `key` whose trials another merge already counts. That happens when only
/// some of the shards were run again.
pub async fn counted_already(
    connection: &mut AnyConnection,
    suite: i64,
    key: i64,
    report: &Report,
) -> Result<HashSet<Arc<str>>> {
    let mut counted = HashSet::new();
    let Some(count) = u16::try_from(report.merged.len()).ok().and_then(NonZeroU16::new) else {
        return Ok(counted);
    };
    let sql = "SELECT r.key, p.page FROM runs r JOIN pages p ON p.run = r.key \
               WHERE r.suite = $1 AND r.key <> $2 AND r.started >= $3 AND r.shards IS NOT NULL \
               AND r.kind <> 'replayed' AND COALESCE(r.commit_id, '') = $4";
    // Look a day further back, as the clocks of other machines may be off.
    let first_shard = report.merged.keys().filter_map(|id| time::from_id(id)).min();
    let since = first_shard.map_or(0, |time| time - DAY);
    let commit = report.checkout.as_ref().map_or("", |checkout| &checkout.commit);
    let others = sqlx::query_as(sql).bind(suite).bind(key).bind(since).bind(text(commit));
    let others: Vec<(i64, Vec<u8>)> = others.fetch_all(&mut *connection).await?;
    for (other, packed) in others {
        let theirs = codec::unpack::<RunPage>(&packed, usize::MAX)?.report;
        if !theirs.merged.keys().any(|shard| report.merged.contains_key(shard)) {
            continue;
        }
        let sql = "SELECT c.id FROM cases c JOIN results x \
                   ON x.suite = c.suite AND x.number = c.number AND x.run = $2 WHERE c.suite = $1";
        let stored = sqlx::query_scalar(sql).bind(suite).bind(other).fetch_all(&mut *connection);
        let stored: HashSet<String> = stored.await?.into_iter().collect();
        for shard in Shard::all(count) {
            if fingerprint(report, shard) == fingerprint(&theirs, shard) {
                let ids = report.cases.iter().map(|case| &case.result.id);
                let ids = ids.filter(|id| shard.holds(id) && stored.contains(&text(id)));
                counted.extend(ids.cloned());
            }
        }
    }
    Ok(counted)
}

/// Identifies one run of a shard. A merged report does not say which run id belongs to which shard,
/// but only the same trials give every case the same counts and latency, to the microsecond.
fn fingerprint(report: &Report, shard: Shard) -> Vec<impl PartialEq> {
    let cases = report.cases.iter().filter(|case| shard.holds(&case.result.id));
    cases.map(|case| (&case.result.id, case.result.candidate, case.latency_us)).collect()
}
