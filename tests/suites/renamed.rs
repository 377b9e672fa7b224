//! Tasks that their digests don't tell apart. Tests give them other names in the snapshot.

use forge_harness::prelude::*;

#[path = "scripted/agent.rs"]
mod agent;

#[candidate]
async fn new(prompt: &str) -> Result<String> {
    agent::answer("candidate", prompt).await
}

#[task]
async fn greets(t: Trial) -> Result<()> {
    t.check(&t.ask("hello").await?, equals("right"));
    Ok(())
}

#[task]
async fn thanks(t: Trial) -> Result<()> {
    t.check(&t.ask("thanks").await?, equals("right"));
    Ok(())
}

#[task(cases = [("row", "right")])]
async fn strict(t: Trial, case: Case) -> Result<()> {
    t.check(&t.ask(&format!("strict_{}", case.input)).await?, equals(&case.expected));
    Ok(())
}

#[task(cases = [("row", "right")])]
async fn loose(t: Trial, case: Case) -> Result<()> {
    t.check(&t.ask(&format!("loose_{}", case.input)).await?, contains(&case.expected));
    Ok(())
}

#[derive(serde::Deserialize)]
struct Order {
    id: String,
}

#[task(cases = "tests/cases.jsonl")]
async fn orders(t: Trial, order: Order) -> Result<()> {
    t.check(&t.ask(&order.id).await?, equals("right"));
    Ok(())
}

forge_harness::main!();
