//! Runs with trials, made without running anything.

use forge_harness::agent::{Message, Transcript};
use forge_harness_core::Digest;
use forge_harness_team::upload::RunUpload;
use serde_json::json;

use super::sample;

/// A case's id, its question, the answer, and whether that passed.
pub type Trial<'a> = (&'a str, &'a str, &'a str, bool);

/// A [`sample::run`] with one trial a case.
pub fn run(minute: i64, commit: &str, trials: &[Trial]) -> RunUpload {
    let cases: Vec<_> = trials.iter().map(|it| format!("{}={}/1", it.0, u8::from(it.3))).collect();
    let mut run = sample::run(minute, commit, &cases.join(" "));
    run.page.trials = trials.iter().map(line).enumerate().collect();
    run
}

fn line(&(case, question, answer, passed): &Trial) -> String {
    let mut transcript = Transcript::default();
    transcript.messages.extend([Message::user(question), Message::assistant(answer)]);
    let (outcome, score) = if passed { ("pass", 1.0) } else { ("fail", 0.0) };
    let check = json!({
        "name": "contains", "label": "contains(\"the expected words\")", "digest": Digest::of(case),
        "score": score, "passed": passed, "why": "not found",
    });
    let trial = json!({
        "case": case, "side": "candidate", "number": 0, "purpose": "screen", "outcome": outcome,
        "score": score, "checks": [[1, check]], "transcript": transcript,
    });
    format!("{trial}\n")
}
