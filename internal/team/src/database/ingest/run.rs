//! Writes a run's rows, all in one transaction.

use anyhow::Result;
use forge_harness_core::Digest;
use forge_harness_gate::Verdict;
use sqlx::AnyConnection;

use super::{merges, results};
use crate::{
    database::{
        Database,
        record::{Record, record, upsert},
        spend::{self, Payment, SpendTotals},
        sql::{now, text, variant_name},
        suites,
    },
    upload::{Added, RunKind, RunUpload, codec},
};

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
    upsert(connection, "runs", "suite, id", vec![row(suite, &id, &digest, &run)]).await?;
    let key = find(connection, suite, &id).await?.ok_or(sqlx::Error::RowNotFound)?.0;
    upsert(connection, "pages", "run", vec![record! { run: key, page: page }]).await?;
    if earlier.is_some() {
        results::remove(connection, suite, key).await?;
    }
    let numbers = results::number_cases(connection, suite, report).await?;
    if matches!(run.kind, RunKind::Whole | RunKind::Partial) {
        let counted = merges::counted_already(connection, suite, key, report).await?;
        results::add(connection, suite, key, report, &numbers, &counted).await?;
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
        shards: merges::shards_digest(report).as_ref(),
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
