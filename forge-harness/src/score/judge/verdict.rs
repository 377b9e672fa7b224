//! Turns a judge's answer into a score. A missing or contradictory verdict is an error.

use serde::Deserialize;
use serde_json::json;

use super::{FinalAnswer, JudgePrompt};
use crate::score::Score;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VerdictScale {
    PassOrFail,
    Graded,
}

/// A model may give both fields, though it was asked for one.
#[derive(Deserialize)]
struct JudgeAnswer {
    reason: Option<String>,
    pass: Option<bool>,
    score: Option<f64>,
}

impl VerdictScale {
    /// The reason comes first, so that the verdict follows from it.
    pub fn prompt(self, instructions: &str) -> JudgePrompt {
        let reason = ("reason", json!({"type": "string"}), "the evidence, in a sentence or two");
        let verdict = match self {
            Self::PassOrFail => {
                ("pass", json!({"type": "boolean"}), "true if the criterion is met, else false")
            }
            Self::Graded => (
                "score",
                json!({"type": "number"}),
                "from 0, the criterion is not met at all, to 1, it is fully met",
            ),
        };
        JudgePrompt::new(instructions, &[reason, verdict])
    }

    pub fn read(self, answer: FinalAnswer<'_>) -> Result<Score, String> {
        if let (Self::PassOrFail, FinalAnswer::Word { word, reply }) = (self, answer) {
            return match &*word.to_ascii_lowercase() {
                "yes" | "pass" | "true" => Ok(Score::pass(reply.trim().to_owned())),
                "no" | "fail" | "false" => Ok(Score::fail(reply.trim().to_owned())),
                _ => Err(format!("the verdict `{word}` is neither yes nor no")),
            };
        }
        let JudgeAnswer { reason, pass, score } = answer.json()?;
        let why = reason.unwrap_or_else(|| "the judge gave no reason".into());
        match (self, pass, score) {
            (_, _, Some(score)) if !(0.0..=1.0).contains(&score) => {
                Err(format!("the score {score} is not from 0 to 1"))
            }
            (_, Some(pass), Some(score)) if pass != (score >= 0.5) => {
                Err(format!("`pass` is {pass}, which contradicts the score {score}"))
            }
            (Self::PassOrFail, Some(pass), _) => Ok(Score::new(pass, why)),
            (Self::Graded, _, Some(score)) => Ok(Score::graded(score, why)),
            (Self::PassOrFail, None, _) => Err("it has no `pass`".into()),
            (Self::Graded, _, None) => Err("it has no `score`".into()),
        }
    }
}
