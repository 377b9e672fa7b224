//! Writes a run's rows, all in one transaction.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use anyhow::Result;
use forge_harness_core::Digest;
use forge_harness_gate::{CaseResult, Verdict};
use forge_harness_store::report::{Mark, Report};
use sqlx::AnyConnection;

use super::{
    Spent, Store, flaky, merges, now,
    spend::{self, Payment},
    sql::{self, Statement, count, upsert, word},
    text,
};
use crate::store::{Added, RunKind, RunParcel, parcel};

const COLUMNS: &str = "digest, started, stored, kind, code, commit_id, committed, subject, branch, \
    dirty, pull_request, verdict, reason, needs_review, pending_snapshot, score, baseline_score, \
    cases, passed, regressions, fixed, critical_failures, p95_latency, cost, shards";

impl Store {
    pub(super) async fn add_run(&self, repo: &str, run: RunParcel) -> Result<Added> {
        // Before the lock is taken, and off the threads that answer requests.
        let (mut run, digest, page) = tokio::task::spawn_blocking(move || -> Result<_> {
            let digest = Digest::of(serde_json::to_vec(&run.page.report)?).to_string();
            let page = parcel::gzip(&parcel::versioned(&run.page)?)?;
            Ok((run, digest, page))
        })
        .await??;
        let report = &run.page.report;
        let id = text(report.run.as_deref().unwrap_or_default());
        let mut transaction = self.pool().begin().await?;
        let connection = &mut *transaction;
        let suite = sql::lock_suite(connection, [repo, &report.package, &report.suite]).await?;

        let earlier = find(connection, suite, &id).await?;
        if let Some((key, known, kind, calls)) = &earlier {
            let spent = Spent::from(report.spend.unwrap_or_default()).calls;
            let is_stale = match run.kind {
                // Pruning may have cut the journal, which is all that tells what a killed run spent.
                RunKind::Unfinished => spent <= *calls || *kind != word(run.kind),
                // A copy from before it was resumed.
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
        let columns = format!("{COLUMNS}, {}", Spent::COLUMNS);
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
            remove_results(connection, suite, key).await?;
        }
        let numbers = number_cases(connection, suite, report).await?;
        if matches!(run.kind, RunKind::Whole | RunKind::Partial) {
            let counted = merges::counted_already(connection, suite, key, report).await?;
            add_results(connection, suite, key, report, &numbers, &counted).await?;
        }
        spend::record(connection, suite, &payments(&run)).await?;
        transaction.commit().await?;
        Ok(if earlier.is_some() { Added::Updated(key) } else { Added::New(key) })
    }
}

/// A run's key, digest, kind and calls.
async fn find(
    connection: &mut AnyConnection,
    suite: i64,
    id: &str,
) -> Result<Option<(i64, String, String, i64)>> {
    let sql = "SELECT key, digest, kind, calls FROM runs WHERE suite = $1 AND id = $2";
    Ok(sqlx::query_as(sql).bind(suite).bind(id).fetch_optional(connection).await?)
}

/// Binds [`COLUMNS`] from `started` on, and what was spent.
fn bind(statement: Statement, run: &RunParcel) -> Statement {
    let report = &run.page.report;
    let (checkout, candidate) = (report.checkout.as_ref(), &report.candidate.summary);
    let statement = (statement.bind(run.started).bind(now()))
        .bind(word(run.kind))
        .bind(run.code.to_string())
        .bind(checkout.map(|it| text(&it.commit)))
        .bind(run.committed)
        .bind(run.subject.as_deref().map(text))
        .bind(checkout.and_then(|it| it.branch.as_deref()).map(text))
        .bind(i64::from(checkout.is_some_and(|it| it.dirty)))
        .bind(checkout.and_then(|it| it.pull_request).map(i64::from))
        .bind(word(report.verdict))
        .bind(text(report.reasons.first().map_or("", String::as_str)))
        .bind(i64::from(report.needs_review))
        .bind(report.next.iter().find(|step| step.label == "pending").map(|step| text(&step.text)))
        .bind(candidate.score)
        .bind(report.baseline.summary.score)
        .bind(count(candidate.cases))
        .bind(count(candidate.passed))
        .bind(count(report.regressions.len()))
        .bind(count(report.fixed.len()))
        .bind(count(report.critical_failures.len()))
        .bind(candidate.p95_latency)
        .bind(candidate.cost)
        .bind(merges::shards(report));
    Spent::from(report.spend.unwrap_or_default()).bind(statement)
}

fn payments(run: &RunParcel) -> Vec<Payment<'_>> {
    let report = &run.page.report;
    let own = report.run.iter().zip(report.spend).filter(|_| report.merged.is_empty());
    let shards = report.merged.iter().map(|(id, spend)| (id, *spend));
    let branch = report.checkout.as_ref().and_then(|checkout| checkout.branch.as_deref());
    let payment =
        |(payer, spend)| Payment { payer, is_loop: false, started: run.started, branch, spend };
    own.chain(shards).map(|(id, spend)| (id.as_str(), spend)).map(payment).collect()
}

/// The number of each of the report's cases. Those that the suite has not had yet get one.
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
        let (id, next) = (text(&case.result.id), count(known.len()));
        let held_out = i64::from(case.marks.contains(&Mark::HeldOut));
        let (number, was_held_out) = *known.entry(id.clone()).or_insert((next, held_out));
        if number == next || held_out > was_held_out {
            changed.insert(number, (id, held_out));
        }
        numbers.push(number);
    }
    let (changed, columns) = (Vec::from_iter(changed), ["suite, number", "id, held_out"]);
    upsert(connection, "cases", columns, &changed, |statement, (number, (id, held_out))| {
        statement.bind(suite).bind(*number).bind(id.clone()).bind(*held_out)
    })
    .await?;
    Ok(numbers)
}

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
        .filter(|(_, result)| result.candidate.trials > 0 && !counted.contains(&result.id))
        .collect();
    let results = Vec::from_iter(results);
    let columns = ["suite, number, run", "passed, trials, score, regressed"];
    upsert(connection, "results", columns, &results, |statement, (number, result)| {
        let counts = result.candidate;
        (statement.bind(suite).bind(*number).bind(run))
            .bind(i64::from(counts.passed.min(counts.trials)))
            .bind(i64::from(counts.trials))
            .bind(counts.score.unwrap_or_default())
            .bind(i64::from(result.finding.is_regression()))
    })
    .await?;
    let tallies = flaky::tallies(results.iter().map(|(number, it)| (*number, it.candidate)));
    upsert(connection, "tallies", ["run", "tallies"], &[tallies], |statement, tallies| {
        statement.bind(run).bind(tallies.clone())
    })
    .await
}

pub(super) async fn remove_results(
    connection: &mut AnyConnection,
    suite: i64,
    run: i64,
) -> Result<()> {
    // Naming the numbers lets the primary key find the rows.
    let results = "DELETE FROM results WHERE suite = $1 AND run = $2 \
                   AND number IN (SELECT number FROM cases WHERE suite = $1)";
    sqlx::query(results).bind(suite).bind(run).execute(&mut *connection).await?;
    sqlx::query("DELETE FROM tallies WHERE run = $1").bind(run).execute(connection).await?;
    Ok(())
}
