//! Two models at `OPENAI_BASE_URL`.

mod tasks;

use forge_harness::prelude::*;

#[baseline]
fn old() -> impl Agent {
    LlmAgent::new("old")
}

#[candidate]
fn new() -> impl Agent {
    LlmAgent::new("new")
}

forge_harness::main!();
