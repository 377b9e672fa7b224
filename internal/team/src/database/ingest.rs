//! Writes a run's rows, all in one transaction. A shard's trials count once, however often it is
//! merged.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    num::NonZeroU16,
    sync::Arc,
};

use anyhow::Result;
use forge_harness_core::Digest;
use forge_harness_gate::{CaseResult, Counts, Shard, Verdict};
use forge_harness_store::report::{CaseMark, Report};
use sqlx::AnyConnection;

use super::{
    Database, flaky,
    spend::{self, DAY, Payment, SpendTotals},
    sql::{Record, bigint, now, record, text, upsert, variant_name},
    suites,
};
use crate::{
    time,
    upload::{self, Added, RunKind, RunPage, RunUpload},
};

pub async fn add_run(db: &Database, repo: &str, run: RunUpload) -> Result<Added> {
    // Packing is slow, so it happens before the suite is locked, and off the async threads.
    let (mut run, digest, page) = tokio::task::spawn_blocking(move || -> Result<_> {
        let digest = Digest::of(serde_json::to_vec(&run.page.report)?).to_string();
        let page = upload::pack(&run.page, usize::MAX)?;
        Ok((run, digest, page))
    })
    .await??;
    let report = &run.page.report;
    let id = text(report.run.as_deref().unwrap_or_default());
    let mut transaction = db.pool().begin().await?;
    let connection = &mut *transaction;
    let suite = suites::lock(connection, [repo, &report.package, &report.suite]).await?;

    let earlier = find(connection, suite, &id).await?;
    if let Some((key, known, kind, calls)) = &earlier {
        let spent = SpendTotals::from(report.spend.unwrap_or_default()).calls;
        let is_stale = match run.kind {
            // Only the journal tells what a killed run spent, and pruning may have shortened it.
            RunKind::Unfinished => spent <= *calls || *kind != variant_name(run.kind),
            // This is a copy from before the run was resumed.
            _ => spent < *calls && report.verdict == Verdict::Invalid,
        };
        if *known == digest || is_stale {
            transaction.rollback().await?;
            return Ok(Added::Known(*key));
        }
    }
    if !counts_for_its_shards(connection, suite, report).await? {
        run.kind = RunKind::Replayed;
    }
    upsert(connection, "runs", "suite, id", vec![row(suite, &id, &digest, &run)]).await?;
    let key = find(connection, suite, &id).await?.ok_or(sqlx::Error::RowNotFound)?.0;
    upsert(connection, "pages", "run", vec![record! { run: key, page: page }]).await?;
    if earlier.is_some() {
        remove_results(connection, suite, key).await?;
    }
    let numbers = number_cases(connection, suite, report).await?;
    if matches!(run.kind, RunKind::Whole | RunKind::Partial) {
        let counted = counted_already(connection, suite, key, report).await?;
        add_results(connection, suite, key, report, &numbers, &counted).await?;
    }
    spend::store(connection, suite, &payments(&run)).await?;
    transaction.commit().await?;
    Ok(if earlier.is_some() { Added::Updated(key) } else { Added::New(key) })
}

/// The key, digest, kind and calls of the stored run with this id.
async fn find(
    connection: &mut AnyConnection,
    suite: i64,
    id: &str,
) -> Result<Option<(i64, String, String, i64)>> {
    let sql = "SELECT key, digest, kind, calls FROM runs WHERE suite = $1 AND id = $2";
    Ok(sqlx::query_as(sql).bind(suite).bind(id).fetch_optional(connection).await?)
}

fn row(suite: i64, id: &str, digest: &str, run: &RunUpload) -> Record {
    let report = &run.page.report;
    let (checkout, candidate) = (report.checkout.as_ref(), &report.candidate.summary);
    SpendTotals::from(report.spend.unwrap_or_default()).added_to(record! {
        suite: suite, id: id, digest: digest, started: run.started, stored: now(),
        kind: &variant_name(run.kind), code: &run.code.to_string(),
        commit_id: checkout.map(|it| &it.commit),
        committed: run.committed, subject: run.subject.as_ref(),
        branch: checkout.and_then(|it| it.branch.as_ref()),
        dirty: checkout.is_some_and(|it| it.dirty),
        pull_request: checkout.and_then(|it| it.pull_request),
        verdict: &variant_name(report.verdict), needs_review: report.needs_review,
        reason: report.reasons.first().map_or("", String::as_str),
        pending_snapshot: report.next.iter().find(|it| it.label == "pending").map(|it| &it.text),
        score: candidate.score, baseline_score: report.baseline.summary.score,
        cases: candidate.cases, passed: candidate.passed,
        regressions: report.regressions.len(), fixed: report.fixed.len(),
        critical_failures: report.critical_failures.len(),
        p95_latency: candidate.p95_latency, cost: candidate.cost,
        shards: shards_digest(report).as_ref(),
    })
}

/// A merged run pays nothing itself: its spend is recorded under the ids of its shards.
fn payments(run: &RunUpload) -> Vec<Payment<'_>> {
    let report = &run.page.report;
    let own = report.run.iter().zip(report.spend).filter(|_| report.merged.is_empty());
    let shards = report.merged.iter().map(|(id, spend)| (id, *spend));
    let branch = report.checkout.as_ref().and_then(|checkout| checkout.branch.as_deref());
    let payment =
        |(payer, spend)| Payment { payer, is_loop: false, started: run.started, branch, spend };
    own.chain(shards).map(|(id, spend)| (id.as_str(), spend)).map(payment).collect()
}

/// The number of each of the report's cases. A case that is new to the suite gets the next free one.
async fn number_cases(
    connection: &mut AnyConnection,
    suite: i64,
    report: &Report,
) -> Result<Vec<i64>> {
    let sql = "SELECT id, number, held_out FROM cases WHERE suite = $1";
    let rows: Vec<(String, i64, i64)> =
        sqlx::query_as(sql).bind(suite).fetch_all(&mut *connection).await?;
    let mut known: HashMap<_, _> =
        rows.into_iter().map(|(id, number, held_out)| (id, (number, held_out))).collect();
    let (mut numbers, mut changed) = (Vec::new(), BTreeMap::new());
    for case in &report.cases {
        let (id, next) = (text(&case.result.id), bigint(known.len()));
        let held_out = i64::from(case.marks.contains(&CaseMark::HeldOut));
        let (number, was_held_out) = *known.entry(id.clone()).or_insert((next, held_out));
        if number == next || held_out > was_held_out {
            let row = record! { suite: suite, number: number, id: &id, held_out: held_out };
            changed.insert(number, row);
        }
        numbers.push(number);
    }
    upsert(connection, "cases", "suite, number", changed.into_values().collect()).await?;
    Ok(numbers)
}

/// Stores the results of the measured cases, except those that another run has `counted`.
async fn add_results(
    connection: &mut AnyConnection,
    suite: i64,
    run: i64,
    report: &Report,
    numbers: &[i64],
    counted: &HashSet<Arc<str>>,
) -> Result<()> {
    let results = numbers.iter().copied().zip(report.cases.iter().map(|case| &case.result));
    let results: BTreeMap<i64, &CaseResult> = results
        // A replayed trial is an earlier run's, and was counted with that.
        .filter(|(_, result)| !result.not_reached)
        .filter(|(_, result)| result.candidate.trials > 0 && !counted.contains(&result.id))
        .collect();
    let row = |(&number, result): (&i64, &&CaseResult)| {
        let Counts { passed, trials, score, .. } = result.candidate;
        record! {
            suite: suite, number: number, run: run, passed: passed.min(trials), trials: trials,
            score: score.unwrap_or_default(), regressed: result.finding.is_regression(),
        }
    };
    upsert(connection, "results", "suite, number, run", results.iter().map(row).collect()).await?;
    let tallies = flaky::encode_tallies(results.iter().map(|(number, it)| (*number, it.candidate)));
    upsert(connection, "tallies", "run", vec![record! { run: run, tallies: tallies }]).await
}

async fn remove_results(connection: &mut AnyConnection, suite: i64, run: i64) -> Result<()> {
    // The condition on `number` is redundant, but lets the database use the primary key.
    let results = "DELETE FROM results WHERE suite = $1 AND run = $2 \
                   AND number IN (SELECT number FROM cases WHERE suite = $1)";
    sqlx::query(results).bind(suite).bind(run).execute(&mut *connection).await?;
    sqlx::query("DELETE FROM tallies WHERE run = $1").bind(run).execute(connection).await?;
    Ok(())
}

/// Equal between runs that were merged from the same shards. `None` for a run that is no merge.
fn shards_digest(report: &Report) -> Option<String> {
    let all = report.merged.keys().fold(Digest::default(), Digest::and);
    (!report.merged.is_empty()).then(|| all.to_string())
}

/// Whether this run's trials count. Of several merges of the same shards, only the first does. But
/// a resumed shard keeps its id, so a valid merge replaces an invalid one, which is demoted here.
async fn counts_for_its_shards(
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
        remove_results(connection, suite, other).await?;
    }
    Ok(replaces)
}

/// The cases of the run `key` whose trials another merge already counts. That happens when only
/// some of the shards were run again.
async fn counted_already(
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
        let theirs = upload::unpack::<RunPage>(&packed, usize::MAX)?.report;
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
