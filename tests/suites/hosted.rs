//! An agent with a tool and a typed answer, and a judge, at the provider in `SCRIPT_PROVIDER`.

use forge_harness::{
    agent::{
        Model,
        schemars::{self, JsonSchema},
    },
    prelude::*,
};

#[derive(JsonSchema, serde::Deserialize)]
#[allow(dead_code, reason = "the fields are there for their schemas")]
struct Entry {
    meaning: String,
    register: Option<Register>,
    tags: std::collections::BTreeSet<String>,
}

#[derive(JsonSchema, serde::Deserialize)]
enum Register {
    Formal,
    Casual,
}

/// Looks a word up.
#[tool]
fn look_up(word: String) -> String {
    word.to_uppercase()
}

fn model(name: &str) -> Model {
    Model::new(name).provider(std::env::var("SCRIPT_PROVIDER").unwrap().parse().unwrap())
}

fn agent(name: &str) -> LlmAgent {
    LlmAgent::new(model(name)).system("Explain the word.").tool(look_up).output::<Entry>()
}

#[baseline]
fn old() -> impl Agent {
    agent("old")
}

#[candidate]
fn new() -> impl Agent {
    agent("new")
}

#[task(cases = "tests/cases.jsonl")]
async fn explains(t: Trial, case: Case) -> Result<()> {
    let reply = t.ask(&case.input).await?;
    if case.input == "forbidden" {
        t.check(&reply, refused());
        return Ok(());
    }
    t.check(&reply, called("look_up"));
    t.check(&reply, contains(case.input.to_uppercase()));
    t.check(&reply, Judge::new(model("judge")).rubric("Explains the word."));
    Ok(())
}

forge_harness::main!();
