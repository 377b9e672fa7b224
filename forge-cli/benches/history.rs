//! Fills a database with 1,000 runs of 1,000 cases, and times the history's questions. It takes the
//! tests' database, so `FORGE_TEST_POSTGRES` moves it to Postgres.

#[allow(dead_code)]
#[path = "../tests/it/team/database.rs"]
mod database;
#[allow(dead_code)]
#[path = "../tests/it/team/sample.rs"]
mod sample;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use forge_harness::Digest;
use forge_harness_cli::store::{Filter, RunParcel};

const RUNS: i64 = 1000;
const CASES: usize = 1000;
const REPEATS: usize = 21;

#[tokio::main]
async fn main() -> Result<()> {
    let database = database::TestDatabase::new();
    let (store, mut adding) = (database.open().await, Vec::new());
    let cases: Vec<_> = (0..CASES).map(|case| format!("questions::case_{case}=1/1")).collect();
    let first = sample::run(0, "", &cases.join(" "));
    for number in 0..RUNS {
        let parcel = sample::of_run(vary(first.clone(), number));
        let start = Instant::now();
        store.add(parcel).await?;
        adding.push(start.elapsed());
    }
    println!("{:?}, {RUNS} runs of {CASES} cases", store.backend());
    print("add a run", adding);

    let (all, id) = (Filter::default(), "questions::case_500");
    let suite = store.suites(&all).await?.pop().context("there is no suite")?.key;
    time("trend, 100 commits", async || Ok(store.trend(suite, None, 100).await?.len())).await?;
    time("trend, all commits", async || Ok(store.trend(suite, None, usize::MAX).await?.len()))
        .await?;
    time("50 runs", async || Ok(store.runs(&all, None, 50).await?.len())).await?;
    time("50 runs, far back", async || Ok(store.runs(&all, Some(100), 50).await?.len())).await?;
    let case =
        async || Ok(store.case_history(suite, id, None).await?.map_or(0, |it| it.points.len()));
    time("one case", case).await?;
    time("flakiest", async || Ok(store.flakiest(suite, None, 20).await?.len())).await?;
    time("spend", async || Ok(store.spend(&all).await?.len())).await?;
    store.close().await;
    if let Some(file) = database.database().file() {
        println!("{:20}{:8} MB", "file", file.metadata()?.len() / 1_000_000);
    }
    Ok(())
}

/// Each commit has one run, in which one case in nine was tried again and flaked.
fn vary(mut run: RunParcel, number: i64) -> RunParcel {
    let (report, commit) = (&mut run.page.report, format!("{number:040x}"));
    (report.run, report.spend) = (Some(format!("run-{number}")), Some(sample::spend(1600)));
    for case in report.cases.iter_mut().skip(number as usize % 9).step_by(9) {
        (case.result.candidate.passed, case.result.candidate.trials) = (4, 6);
    }
    (run.started, run.code) = (run.started + number * 3_600_000, Digest::of(&commit));
    report.checkout.get_or_insert_default().commit = commit;
    run
}

/// `ask` gives the number of rows that it got.
async fn time(name: &str, ask: impl AsyncFn() -> Result<usize>) -> Result<()> {
    let mut times = Vec::new();
    for _ in 0..REPEATS {
        let start = Instant::now();
        ensure!(ask().await? > 0, "{name} found nothing");
        times.push(start.elapsed());
    }
    print(name, times);
    Ok(())
}

fn print(name: &str, mut times: Vec<Duration>) {
    times.sort();
    let [least, median] = [0, times.len() / 2].map(|rank| times[rank].as_secs_f64() * 1e3);
    println!("{name:20}{median:8.1} ms median{least:8.1} ms least");
}
