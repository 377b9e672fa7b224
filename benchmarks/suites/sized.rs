//! The suite that the `interfaces` benchmark runs. Its rows say how much each case does, and the
//! variable `AGENT` who answers.

use std::{env, sync::LazyLock};

use forge_harness::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

static AGENT: LazyLock<String> = LazyLock::new(|| env::var("AGENT").unwrap_or_default());

#[baseline]
async fn old(turn: &Turn) -> Result<Reply> {
    match AGENT.as_str() {
        "model" => LlmAgent::new("mock").ask(turn).await,
        "stream" => LlmAgent::new("mock").stream(turn, |_| {}).await,
        "worker" => WorkerAgent::new(env::var("WORKER")?).arg("worker").respond(turn).await,
        "command" => CommandAgent::new("cat").respond(turn).await,
        "tools" => {
            let call = |reply: Reply, (at, word): (usize, &str)| {
                reply.with_tool_call(tool(at), json!({"at": at, "word": word}), "found")
            };
            Ok(turn.text().split(' ').enumerate().fold(Reply::new(turn.text()), call))
        }
        _ => Ok(Reply::new(turn.text())),
    }
}

#[candidate]
async fn new(turn: &Turn) -> Result<Reply> {
    match AGENT.as_str() {
        "worse" if turn.text().len().is_multiple_of(5) => Ok(Reply::new("?")),
        "broken" => Ok(Reply::new("?")),
        _ => old(turn).await,
    }
}

fn tool(step: usize) -> String {
    format!("tool_{}", step % 7)
}

#[derive(Deserialize)]
struct Row {
    input: String,
    expected: String,
    #[serde(default)]
    each_word: Option<EachWord>,
}

/// What a case does with each word of its input.
#[derive(Deserialize)]
enum EachWord {
    Check,
    Ask,
    Call,
    Field,
}

#[task(cases = "cases/*")]
async fn asks(t: Trial, row: Row) -> Result<()> {
    let reply = t.ask(&row.input).await?;
    t.check(&reply, contains(&row.expected));
    let words = row.input.split(' ');
    match row.each_word {
        None => t.check(&reply, not(matches(r"(?i)\bsorry\b"))),
        Some(EachWord::Check) => {
            for word in words {
                t.check(&Reply::new(word), equals(word));
            }
        }
        Some(EachWord::Ask) => {
            for word in words {
                t.ask(word).await?;
            }
        }
        Some(EachWord::Field) => {
            let fields: Value = words.zip(0..).map(|(word, at)| (format!("f{at}"), word)).collect();
            let answer = if reply.text == row.input { fields.to_string() } else { "{}".into() };
            t.check(&Reply::new(answer), json_fields(&fields));
        }
        Some(EachWord::Call) => {
            let expect = |(at, word)| call(tool(at)).with(json!({"at": at, "word": word}));
            let mut calls: Vec<_> = words.enumerate().map(expect).collect();
            calls.reverse();
            t.check(&reply, calls_in_any_order(calls));
        }
    }
    Ok(())
}

forge_harness::main!();
