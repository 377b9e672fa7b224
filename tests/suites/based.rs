//! An agent with no `#[baseline]`. A case's input says which of the repo's files its answer is from.

use std::{env, fs};

use forge_harness::{
    agent::{Attachment, Message, State},
    prelude::*,
};

#[path = "scripted/agent.rs"]
mod agent;

const ANSWER: &str = "wrong";

#[setup]
fn greeting() -> Result<String> {
    Ok(fs::read_to_string("greeting.txt")?)
}

#[candidate]
async fn new(turn: &Turn) -> Result<Reply> {
    let variable = |name| env::var(name).unwrap_or_default();
    let text = match turn.text() {
        "rust" => ANSWER.into(),
        "spec" => turn.spec.as_ref().map_or("", |spec| spec.text()).into(),
        "worker" => return WorkerAgent::new("python3").arg("worker.py").respond(turn).await,
        "command" => return CommandAgent::new("sh").arg("agent.sh").respond(turn).await,
        "script" => return CommandAgent::new("sh").arg(variable("SCRIPT_PATH")).respond(turn).await,
        "http" => return HttpAgent::new(variable("SCRIPT_URL")).answer_at("/object").respond(turn).await,
        "variable" => variable("SCRIPT_MODEL"),
        "build" => format!("{} {}", env!("CARGO_TARGET_TMPDIR"), variable("CARGO_PKG_NAME")),
        "everything" => {
            let (file, tool) = (turn.attachments[0].bytes(), turn.tool("add").ok_or("no tool")?);
            fs::write(turn.dir().join("copy"), file)?;
            let sum = tool.call(serde_json::json!({"amount": 2})).await?;
            format!("{} {} {sum}", greeting(), turn.history[0].text())
        }
        prompt if prompt.starts_with("model") => {
            return LlmAgent::new("m").base_url(variable("SCRIPT_URL")).respond(turn).await;
        }
        prompt => agent::answer("candidate", prompt).await?,
    };
    Ok(Reply::new(text))
}

#[task(cases = "tests/cases.jsonl")]
async fn asks(t: Trial, case: Case) -> Result<()> {
    match case.input.as_str() {
        "everything" => {
            let total = State::new(1);
            t.history([Message::user("earlier"), Message::assistant("yes")]);
            let counted = total.clone();
            t.tool(Tool::new("add", "", serde_json::json!({}), move |call: serde_json::Value| {
                let amount = call["amount"].as_u64().unwrap_or(0);
                std::future::ready(Ok(counted.with(|total| { *total += amount; *total })))
            }));
            let file = Attachment::new("scan", "image/png", [0, 255]);
            t.check(&t.ask("everything").attachment(file).await?, equals("hello earlier 3"));
            t.ensure("uses the tool", total.get() == 3);
            t.ensure("writes to its folder", fs::read(t.dir().join("copy"))? == [0, 255]);
        }
        "helped" => t.ensure("is good", is_good(&t.ask("helped").await?)),
        input => t.check(&t.ask(input).await?, equals(&case.expected)),
    }
    Ok(())
}

/// Stands for a helper that can be edited without a new build.
fn is_good(reply: &Reply) -> bool {
    fs::exists("lenient").unwrap() || reply.text == "good"
}

forge_harness::main!();
