//! Two agents that answer at once.

mod tasks;

use forge_harness::prelude::*;

#[baseline]
async fn old(question: &str) -> String {
    format!("The answer to {question} is 42.")
}

#[candidate]
async fn new(question: &str) -> String {
    format!("The answer to {question} is 42.")
}

forge_harness::main!();
