mod prompts;
mod verdicts;

use crate::score::{Check, Judge, ScoreError, Scorer, checks};
use forge_harness_agent::{
    Reply,
    mock::{Answer, Mock},
};

const PASS: &str = r#"{"reason": "It does.", "pass": true}"#;
const FAIL: &str = r#"{"reason": "It does not.", "pass": false}"#;

/// A judge that always says this.
fn saying(text: &str) -> (Judge, Mock) {
    let text = text.to_owned();
    let mock = Mock::with(move |_| Answer::text(&text));
    (Judge::new(mock.model()), mock)
}

fn reply(text: &str) -> Reply {
    Reply::new(text).answering("Where is my order?")
}

async fn check(scorer: impl Scorer, reply: &Reply) -> Result<Check, ScoreError> {
    checks(scorer, reply).remove(0).await
}
