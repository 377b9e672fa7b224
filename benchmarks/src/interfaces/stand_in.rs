//! What stands in for a model and a worker. Each runs in a process of its own, since the mock
//! keeps every request and the measuring process has to stay small.

use std::io::{self, Write};

use anyhow::Result;
use forge_harness::agent::mock::Mock;
use serde::{Deserialize, Serialize};

/// Serves a model that repeats the question, and says where, as `forge-harness proxy` does.
pub fn model() -> Result<()> {
    let mock = Mock::with(|request| request.question());
    println!("OPENAI_BASE_URL={}", mock.url());
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(())
}

/// Answers each turn of the worker protocol with its question.
pub fn worker() -> Result<()> {
    #[derive(Deserialize, Serialize)]
    struct Echo {
        id: String,
        #[serde(rename(deserialize = "input"))]
        answer: String,
    }

    for line in io::stdin().lines() {
        let echo: Echo = serde_json::from_str(&line?)?;
        io::stdout().write_all((serde_json::to_string(&echo)? + "\n").as_bytes())?;
    }
    Ok(())
}
