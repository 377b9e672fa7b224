//! Agents on a model, which is wherever `OPENAI_BASE_URL` points.

use forge_harness::prelude::*;

fn told(name: &str) -> Option<String> {
    std::env::var(format!("SCRIPT_{name}")).ok()
}

/// Looks a word up.
#[tool]
fn look_up(word: String) -> String {
    word.to_uppercase()
}

#[baseline]
fn old() -> impl Agent {
    told("REF").into_iter().fold(LlmAgent::new("old"), |old, at| old.spec_at("AGENT.md", at))
}

/// Hands on nothing but text, and hides every error unless it is told to be frank.
#[candidate]
async fn new(turn: &Turn) -> Result<String> {
    let reply = LlmAgent::new("new").tool(look_up).ask(turn).await;
    if told("FRANK").is_some() {
        return Ok(reply?.text);
    }
    let text = reply.map_or("Sorry, try later.".into(), |reply| reply.text);
    println!("{text}");
    Ok(text)
}

#[task(cases = "tests/cases.jsonl")]
async fn asks(t: Trial, case: Case) -> Result<()> {
    let mut reply = t.ask(&case.input).await?;
    if told("FOLLOW_UP").is_some() {
        reply = t.ask(format!("Is it {}?", reply.text)).await?;
    }
    match told("CHECK").as_deref() {
        Some("polite") => t.check(&reply, not(contains("rude"))),
        Some(word) => t.check(&reply, contains(word)),
        None => t.check(&reply, contains(&case.expected)),
    }
    Ok(())
}

forge_harness::main!();
