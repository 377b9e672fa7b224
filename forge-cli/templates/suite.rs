use forge_harness::prelude::*;

/// The agent under test. Call yours here.
#[candidate]
async fn agent(prompt: &str) -> Result<String> {
    let answer = if prompt.contains("refund") {
        "Refunds take 5 days."
    } else if prompt.contains("open") {
        "We are open from 9 to 17."
    } else {
        "I can't help with that."
    };
    Ok(answer.to_owned())
}

/// One case a row.
#[task(cases = "tests/data/$SUITE.jsonl")]
async fn questions(t: Trial, case: Case) -> Result<()> {
    let reply = t.ask(&case.input).await?;
    t.check(&reply, contains(&case.expected));
    Ok(())
}

forge_harness::main!();
