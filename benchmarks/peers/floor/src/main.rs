//! The least that the work takes: a bare loop that asks two models, checks, and keeps nothing.

use std::{env, fs};

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use regex::Regex;
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
struct Case {
    input: String,
    expected: String,
}

#[derive(Deserialize)]
struct Completion {
    choices: [Choice; 1],
}

#[derive(Deserialize)]
struct Choice {
    message: Message,
}

#[derive(Deserialize)]
struct Message {
    content: String,
}

#[tokio::main]
async fn main() -> Result<()> {
    let url = env::var("OPENAI_BASE_URL")? + "/chat/completions";
    let rows = fs::read_to_string("cases.jsonl")?;
    let cases = rows.lines().map(serde_json::from_str).collect::<Result<Vec<Case>, _>>()?;
    let (client, number) = (reqwest::Client::builder().no_proxy().build()?, Regex::new(r"\d+\.$")?);

    let trial = async |(case, model): (&Case, &str)| {
        let body = json!({"model": model, "messages": [{"role": "user", "content": case.input}]});
        let Completion { choices: [choice] } =
            client.post(&url).json(&body).send().await?.json().await?;
        let text = choice.message.content;
        ensure!(text == case.expected && text.contains("answer") && number.is_match(&text));
        Ok(())
    };
    let trials = cases.iter().flat_map(|case| [(case, "old"), (case, "new")]);
    stream::iter(trials).map(trial).buffer_unordered(64).try_collect().await
}
