//! A Python agent with tools, whose every part is a file of the repo.

use forge_harness::prelude::*;

#[candidate]
fn desk() -> impl Agent {
    WorkerAgent::new("python3").args(["-B", "worker.py"])
}

#[derive(serde::Deserialize)]
struct Row {
    input: String,
    #[serde(default)]
    judged: bool,
}

#[task(cases = "tests/cases.jsonl")]
async fn asks(t: Trial, row: Row) -> Result<()> {
    let reply = t.ask(&row.input).await?;
    t.check(&reply, contains("right"));
    if row.judged {
        t.check(&reply, Judge::new("judge").rubric("Is right."));
    }
    Ok(())
}

forge_harness::main!();
