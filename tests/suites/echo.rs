//! An agent that repeats the question, on rows that bring their checks.

use forge_harness::prelude::*;

#[derive(serde::Deserialize)]
struct Row {
    input: String,
    checks: Checks,
}

#[candidate]
async fn agent(question: &str) -> Result<String> {
    Ok(question.into())
}

#[task(cases = "tests/cases.jsonl")]
async fn echo(t: Trial, row: Row) -> Result<()> {
    let reply = t.ask(&row.input).await?;
    t.check(&reply, &row.checks);
    Ok(())
}

forge_harness::main!();
