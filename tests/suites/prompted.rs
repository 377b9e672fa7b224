//! An agent on a model, which sends every file in `prompts/` along with the question.

use std::{env, fs};

use forge_harness::prelude::*;

#[candidate]
async fn new(question: &str) -> Result<String> {
    let files = fs::read_dir("prompts").into_iter().flatten().flatten();
    let mut texts: Vec<_> = files.flat_map(|file| fs::read_to_string(file.path())).collect();
    texts.sort();
    let model = env::var("SCRIPT_MODEL").unwrap_or("usual".into());
    let turn = Turn::new(texts.concat() + question);
    let answer = LlmAgent::new(model).ask(&turn).await?.text;
    Ok(if env::var("SCRIPT_SHOUT").is_ok() { answer.to_uppercase() } else { answer })
}

#[task(cases = "tests/cases.jsonl")]
async fn asks(t: Trial, case: Case) -> Result<()> {
    t.check(&t.ask(&case.input).await?, contains(&case.expected));
    Ok(())
}

forge_harness::main!();
