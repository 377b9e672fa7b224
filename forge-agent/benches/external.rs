//! The overhead of an external agent's turn and of a call through the proxy, each beside the bare
//! operation.
//!
//! `cargo bench -p forge-harness-agent --bench external --profile dev`

use std::{
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
    time::Instant,
};

use forge_harness_agent::{
    __private::{Endpoint, ModelRequest},
    Agent, CommandAgent, Protocol, Result, Turn, WorkerAgent,
    mock::{Answer, Mock},
    proxy::Standalone,
};
use serde_json::json;

const ROUNDS: usize = 300;
const ECHO: &str = r#"
import json, sys
for line in sys.stdin:
    turn = json.loads(line)
    print(json.dumps({"id": turn["id"], "answer": turn["input"]}))
"#;

async fn time(name: &str, mut once: impl AsyncFnMut() -> Result<()>) -> Result<()> {
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        let start = Instant::now();
        once().await?;
        times.push(start.elapsed().as_micros());
    }
    times.sort_unstable();
    println!("{name:<32} fastest {:>6} µs   median {:>6} µs", times[0], times[ROUNDS / 2]);
    Ok(())
}

async fn children() -> Result<()> {
    let mut python = Command::new("python3");
    python.args(["-uc", ECHO]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut python = python.spawn()?;
    let (mut input, output) = python.stdin.take().zip(python.stdout.take()).ok_or("no pipes")?;
    let mut lines = BufReader::new(output).lines();
    time("a line to Python and back", async || {
        input.write_all(b"{\"id\": \"a\", \"input\": \"Hi\"}\n")?;
        Ok(lines.next().transpose().map(drop)?)
    })
    .await?;
    drop(input);
    python.wait()?;

    let turn = Turn::new("Hi");
    let worker = || WorkerAgent::new("python3").args(["-c", ECHO]);
    time("WorkerAgent", async || worker().respond(&turn).await.map(drop)).await?;
    time("starting `cat`", async || Ok(Command::new("cat").output().map(drop)?)).await?;
    time("CommandAgent", async || CommandAgent::new("cat").respond(&turn).await.map(drop)).await
}

async fn calls() -> Result<()> {
    let mock = Mock::with(|_| Answer::text("word ".repeat(100)));
    let proxy = Standalone::new(&*mock.url()).token("bench").start()?;
    for (name, words, stream) in
        [("1 KB", 200, false), ("100 KB", 20_000, false), ("stream", 200, true)]
    {
        let messages = json!([{"role": "user", "content": "word ".repeat(words)}]);
        let body = json!({"model": "mock", "stream": stream, "messages": messages}).to_string();
        for (way, url) in [("direct", mock.url()), ("proxied", proxy.url())] {
            let endpoint = Endpoint::new(&url)?.header("authorization", "Bearer bench")?;
            let request = ModelRequest::new(Protocol::Chat, endpoint, "mock", body.clone());
            time(&format!("{name}, {way}"), async || {
                let scope = forge_harness_agent::calls::Scope::current();
                Ok(request.send(&scope, &mut |_| {}).await.map(drop)?)
            })
            .await?;
        }
    }
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    children().await?;
    calls().await
}
