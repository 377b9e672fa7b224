//! How often `number` agrees with OpenAI's verdicts on its models' solutions to GSM8K.

use std::{collections::BTreeMap, error::Error, fs, path::PathBuf, process::ExitCode};

use clap::Parser;
use forge_harness::{
    agent::Reply,
    score::{checks, number},
};
use serde::Deserialize;

const REQUIRED_PERCENT: usize = 99;

/// Compares `number` with graded GSM8K solutions, and fails if under 99% agree.
#[derive(Parser)]
struct Gsm8kArgs {
    /// JSONL rows of `id`, `answer` and `outputs`, which maps a model to `text` and `correct`.
    file: PathBuf,
}

#[derive(Deserialize)]
struct GradedProblem {
    id: String,
    answer: String,
    outputs: BTreeMap<String, Solution>,
}

#[derive(Deserialize)]
struct Solution {
    text: String,
    correct: bool,
}

fn main() -> ExitCode {
    let Gsm8kArgs { file } = Gsm8kArgs::parse();
    match fs::read_to_string(&file).map_err(Into::into).and_then(|rows| compare(&rows)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{}: {error}", file.display());
            ExitCode::FAILURE
        }
    }
}

fn compare(rows: &str) -> Result<(), Box<dyn Error>> {
    let (mut agreed, mut total) = (0, 0);
    for problem in serde_json::Deserializer::from_str(rows).into_iter() {
        let GradedProblem { id, answer, outputs } = problem?;
        for (model, Solution { text, correct }) in outputs {
            for checking in checks(number(&answer), &Reply::new(text)) {
                let check = checking.ready().ok_or("`number` did not answer at once")??;
                total += 1;
                if check.passed == correct {
                    agreed += 1;
                } else {
                    println!("{id} {model}: graded {correct}, but {} {}", check.label, check.why);
                }
            }
        }
    }
    if total == 0 {
        return Err("no solutions".into());
    }
    println!("{agreed} of {total} agree ({:.2}%)", 100.0 * agreed as f64 / total as f64);
    if agreed * 100 < total * REQUIRED_PERCENT {
        return Err(format!("under {REQUIRED_PERCENT}% agree").into());
    }
    Ok(())
}
