//! Writes the candidate's result on each case of a run.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use anyhow::Result;
use forge_harness_gate::CaseResult;
use forge_harness_store::report::{CaseMark, Report};
use sqlx::AnyConnection;

use crate::database::{
    flaky,
    sql::{bigint, text, upsert},
};

/// The number of each of the report's cases. A case that is new to the suite gets the next free one.
pub async fn number_cases(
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

/// Stores the results of the measured cases, except those that another run has `counted`.
pub async fn add(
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
    let tallies = flaky::encode_tallies(results.iter().map(|(number, it)| (*number, it.candidate)));
    upsert(connection, "tallies", ["run", "tallies"], &[tallies], |statement, tallies| {
        statement.bind(run).bind(tallies.clone())
    })
    .await
}

pub async fn remove(connection: &mut AnyConnection, suite: i64, run: i64) -> Result<()> {
    // The condition on `number` is redundant, but lets the database use the primary key.
    let results = "DELETE FROM results WHERE suite = $1 AND run = $2 \
                   AND number IN (SELECT number FROM cases WHERE suite = $1)";
    sqlx::query(results).bind(suite).bind(run).execute(&mut *connection).await?;
    sqlx::query("DELETE FROM tallies WHERE run = $1").bind(run).execute(connection).await?;
    Ok(())
}
