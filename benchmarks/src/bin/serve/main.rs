//! Times every page of the dashboard and every call of its API, and fails if one misses the target.

mod history;
mod pages;

use std::{
    future,
    net::Ipv4Addr,
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use clap::Parser;
use cpu_time::ProcessTime;
use forge_harness_team::{
    database::{Database, DatabaseLocation, Filter, suites},
    server::{ServerToken, TeamServer},
};
use futures_util::future::try_join_all;
use pages::Timed;
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

const TARGET: Duration = Duration::from_millis(200);

/// Fills a history with a tenth of the runs and then with all, and times the server at both sizes.
#[derive(Parser)]
struct Options {
    /// An empty Postgres database or SQLite file, which is left filled [default: a temporary file]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
    /// How many runs.
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(100..))]
    runs: u32,
    /// How many cases each has.
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
    cases: u32,
    /// How often each is timed.
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    repeats: u32,
}

/// A signed-in user of the server.
struct User {
    http: Client,
    url: String,
    token: ServerToken,
}

/// What one page or call took.
struct Times {
    median: Duration,
    slowest: Duration,
    /// The mean of this process: the client, the server and SQLite, but not Postgres.
    cpu: Duration,
    bytes: usize,
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let Options { database, runs, cases, repeats } = Options::parse();
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("history.db");
    let database = DatabaseLocation::parse(database.as_deref().unwrap_or(&file.to_string_lossy()))?;
    let db = Database::open(&database).await?;
    let is_empty = suites::list(&db, &Filter::default()).await?.is_empty();
    ensure!(is_empty, "{database} holds a history, which this would spoil; give an empty database");

    let (address, token) = ((Ipv4Addr::LOCALHOST, 0).into(), ServerToken::random()?);
    let server = TeamServer::bind(address, Some(token.clone()), true).await?;
    let url = format!("http://{}", server.address);
    tokio::spawn(server.run(db.clone(), None, future::pending()));
    let user = User { http: Client::builder().no_proxy().build()?, url, token };

    let (mut tables, mut filled) = (Vec::new(), 0);
    for size in [runs / 10, runs] {
        eprintln!("filling to {size} runs of {cases} cases");
        history::fill(&db, filled..size, cases).await?;
        filled = size;
        let mut table = Vec::new();
        for Timed { name, steps } in pages::all(&user).await? {
            table.push((name, Times::of(repeats, async |_| user.load(&steps).await).await?));
        }
        table.extend(user.writes(size, cases, repeats).await?);
        tables.push(table);
    }

    let (backend, tenth) = (database.backend(), runs / 10);
    println!("{backend:?}, {cases} cases a run; median and slowest of {repeats}, in ms\n");
    println!("| | {tenth} runs | {runs} runs | slowest | CPU | KB |\n|---|--:|--:|--:|--:|--:|");
    let mut missed = 0;
    for ((name, few), (_, all)) in tables[0].iter().zip(&tables[1]) {
        let is_missed = all.slowest >= TARGET;
        missed += usize::from(is_missed);
        let [few, median, slowest, cpu] =
            [few.median, all.median, all.slowest, all.cpu].map(|time| time.as_secs_f64() * 1e3);
        let (mark, size) = (if is_missed { " MISSED" } else { "" }, all.bytes.div_ceil(1000));
        println!("| {name} | {few:.1} | {median:.1} | {slowest:.1}{mark} | {cpu:.1} | {size} |");
    }
    println!("\n{missed} of {} took {TARGET:?} or more at their slowest", tables[1].len());
    Ok(if missed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl User {
    async fn send(&self, request: RequestBuilder) -> Result<Vec<u8>> {
        let response = request.bearer_auth(self.token.expose()).send().await?;
        let (status, url) = (response.status(), response.url().clone());
        let body = response.bytes().await?;
        ensure!(status.is_success(), "{url}: {status}: {}", String::from_utf8_lossy(&body));
        Ok(body.into())
    }

    async fn get(&self, path: &str) -> Result<Vec<u8>> {
        self.send(self.http.get(format!("{}{path}", self.url))).await
    }

    async fn json(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_slice(&self.get(path).await?)?)
    }

    /// Makes each step's requests at once, and gives the bytes of all.
    async fn load(&self, steps: &[Vec<String>]) -> Result<usize> {
        let mut bytes = 0;
        for step in steps {
            let bodies = try_join_all(step.iter().map(|path| self.get(path))).await?;
            bytes += bodies.iter().map(Vec::len).sum::<usize>();
        }
        Ok(bytes)
    }

    /// Decides some promotions, and pushes some runs to a suite of their own.
    async fn writes(&self, size: u32, cases: u32, repeats: u32) -> Result<[(String, Times); 2]> {
        let queue = self.json(&format!("/api/queue?limit={repeats}")).await?;
        let waiting = queue["items"].as_array().map_or(&[][..], Vec::as_slice);
        let form = json!({"decision": "approve", "name": "Benchmark", "reason": "To be timed."});
        let decide = async |turn: usize| {
            let url = format!("{}{}/review", self.url, pages::path_of(&waiting[turn]["subject"]));
            let request = self.http.post(url).header("content-type", "application/json");
            Ok(self.send(request.body(form.to_string())).await?.len())
        };
        let decided = Times::of(waiting.len().try_into()?, decide).await?;

        let pack = |number| Ok(history::run("pushed", size + number, cases)?.pack()?);
        let uploads = (0..repeats).map(pack).collect::<Result<Vec<_>>>()?;
        let push = async |turn: usize| {
            let request = self.http.post(format!("{}/api/runs", self.url));
            self.send(request.body(uploads[turn].clone())).await.map(|_| uploads[turn].len())
        };
        Ok([
            ("`POST …/review`".into(), decided),
            ("`POST /api/runs`".into(), Times::of(repeats, push).await?),
        ])
    }
}

impl Times {
    /// The first time counts too: nothing is warmed up.
    async fn of(repeats: u32, act: impl AsyncFn(usize) -> Result<usize>) -> Result<Self> {
        let (mut times, mut bytes, cpu) = (Vec::new(), 0, ProcessTime::now());
        for turn in 0..repeats as usize {
            let start = Instant::now();
            bytes = act(turn).await?;
            times.push(start.elapsed());
        }
        ensure!(!times.is_empty(), "there was nothing to time");
        times.sort();
        let (median, slowest) = (times[times.len() / 2], times[times.len() - 1]);
        Ok(Self { median, slowest, cpu: cpu.elapsed() / repeats, bytes })
    }
}
