//! The in-process suite, on evalcore as a library. With `--reports` it writes them too.

use std::{env, fs};

use anyhow::{Result, ensure};
use evalcore_core::{RunOptions, Scorer, Target, TargetOutput, TestCase};
use evalcore_scorers::{ContainsScorer, ExactScorer, RegexScorer};

struct Agent;

#[async_trait::async_trait]
impl Target for Agent {
    async fn invoke(&self, case: &TestCase) -> Result<TargetOutput> {
        let text = format!("The answer to {} is 42.", case.input);
        Ok(TargetOutput { text, latency_ms: 0, tokens: None, trajectory: None })
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let cases = evalcore_core::load_jsonl("cases.jsonl".as_ref())?;
    let scorers: [Box<dyn Scorer>; 3] = [
        Box::new(ExactScorer::new(None)),
        Box::new(ContainsScorer::new("answer".into(), true)),
        Box::new(RegexScorer::new(r"\d+\.$")?),
    ];
    let options = RunOptions { concurrency: 64, ..RunOptions::default() };
    let old = evalcore_core::run_suite(&Agent, cases.clone(), &scorers, options.clone()).await;
    let new = evalcore_core::run_suite(&Agent, cases, &scorers, options).await;
    let difference = evalcore_core::compare(&old, &new);
    if env::args().any(|argument| argument == "--reports") {
        fs::write("old.json", evalcore_report::json(&old)?)?;
        fs::write("new.json", evalcore_report::json(&new)?)?;
        fs::write("report.html", evalcore_report::html(&new, Some(&difference)))?;
    }
    ensure!(old.failed() + new.failed() == 0 && difference.regressions.is_empty(), "cases failed");
    Ok(())
}
