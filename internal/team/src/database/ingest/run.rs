//! Writes a run's rows, all in one transaction.

use anyhow::Result;
use forge_harness_core::Digest;
use forge_harness_gate::Verdict;
use sqlx::AnyConnection;

use super::{merges, results};
use crate::{
    database::{
        Database,
        spend::{self, Payment, SpendTotals},
        sql::{Statement, bigint, now, text, upsert, variant_name},
        suites,
    },
    upload::{Added, RunKind, RunUpload, codec},
};

const COLUMNS: &str = "digest, started, stored, kind, code, commit_id, committed, subject, branch, \
    dirty, pull_request, verdict, reason, needs_review, pending_snapshot, score, baseline_score, \
    cases, passed, regressions, fixed, critical_failures, p95_latency, cost, shards";

pub async fn add(db: &Database, repo: &str, run: RunUpload) -> Result<Added> {
    // Packing is slow, so it happens before the suite is locked, and off the async threads.
    let (mut run, digest, page) = tokio::task::spawn_blocking(move || -> Result<_> {
        let digest = Digest::of(serde_json::to_vec(&run.page.report)?).to_string();
        let page = codec::pack(&run.page, usize::MAX)?;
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
    if !merges::counts_for_its_shards(connection, suite, report).await? {
        run.kind = RunKind::Replayed;
    }
    let columns = format!("{COLUMNS}, {}", SpendTotals::COLUMNS);
    upsert(connection, "runs", ["suite, id", &columns], &[&run], |statement, run| {
        bind(statement.bind(suite).bind(id.clone()).bind(digest.clone()), run)
    })
    .await?;
    let key = find(connection, suite, &id).await?.ok_or(sqlx::Error::RowNotFound)?.0;
    upsert(connection, "pages", ["run", "page"], &[page], |statement, page| {
        statement.bind(key).bind(page.clone())
    })
    .await?;
    if earlier.is_some() {
        results::remove(connection, suite, key).await?;
    }
    let numbers = results::number_cases(connection, suite, report).await?;
    if matches!(run.kind, RunKind::Whole | RunKind::Partial) {
        let counted = merges::counted_already(connection, suite, key, report).await?;
        results::add(connection, suite, key, report, &numbers, &counted).await?;
    }
    spend::record(connection, suite, &payments(&run)).await?;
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

/// Binds [`COLUMNS`] from `started` on, and then the spend.
fn bind(statement: Statement, run: &RunUpload) -> Statement {
    let report = &run.page.report;
    let (checkout, candidate) = (report.checkout.as_ref(), &report.candidate.summary);
    let statement = (statement.bind(run.started).bind(now()))
        .bind(variant_name(run.kind))
        .bind(run.code.to_string())
        .bind(checkout.map(|it| text(&it.commit)))
        .bind(run.committed)
        .bind(run.subject.as_deref().map(text))
        .bind(checkout.and_then(|it| it.branch.as_deref()).map(text))
        .bind(i64::from(checkout.is_some_and(|it| it.dirty)))
        .bind(checkout.and_then(|it| it.pull_request).map(i64::from))
        .bind(variant_name(report.verdict))
        .bind(text(report.reasons.first().map_or("", String::as_str)))
        .bind(i64::from(report.needs_review))
        .bind(report.next.iter().find(|step| step.label == "pending").map(|step| text(&step.text)))
        .bind(candidate.score)
        .bind(report.baseline.summary.score)
        .bind(bigint(candidate.cases))
        .bind(bigint(candidate.passed))
        .bind(bigint(report.regressions.len()))
        .bind(bigint(report.fixed.len()))
        .bind(bigint(report.critical_failures.len()))
        .bind(candidate.p95_latency)
        .bind(candidate.cost)
        .bind(merges::shards_digest(report));
    SpendTotals::from(report.spend.unwrap_or_default()).bind(statement)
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
