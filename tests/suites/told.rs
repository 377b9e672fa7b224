//! One agent on a model, whose prompt is the spec.

use forge_harness::prelude::*;

#[candidate]
fn told() -> impl Agent {
    LlmAgent::new("small")
}

#[task(cases = "tests/cases.jsonl")]
async fn asks(t: Trial, case: Case) -> Result<()> {
    t.check(&t.ask(&case.input).await?, contains(&case.expected));
    Ok(())
}

forge_harness::main!();
