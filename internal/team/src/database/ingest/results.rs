//! Writes the candidate's result on each case of a run.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use anyhow::Result;
use forge_harness_gate::{CaseResult, Counts};
use forge_harness_store::report::{CaseMark, Report};
use sqlx::AnyConnection;

use crate::database::{
    flaky,
    record::{record, upsert},
    sql::{bigint, text},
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
            let row = record! { suite: suite, number: number, id: &id, held_out: held_out };
            changed.insert(number, row);
        }
        numbers.push(number);
    }
    upsert(connection, "cases", "suite, number", changed.into_values().collect()).await?;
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

pub async fn remove(connection: &mut AnyConnection, suite: i64, run: i64) -> Result<()> {
    // The condition on `number` is redundant, but lets the database use the primary key.
    let results = "DELETE FROM results WHERE suite = $1 AND run = $2 \
                   AND number IN (SELECT number FROM cases WHERE suite = $1)";
    sqlx::query(results).bind(suite).bind(run).execute(&mut *connection).await?;
    sqlx::query("DELETE FROM tallies WHERE run = $1").bind(run).execute(connection).await?;
    Ok(())
}
