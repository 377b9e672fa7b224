//! The trials that a report shows for a case.

use std::path::PathBuf;

use forge_harness_core::Message;
use serde::{Deserialize, Serialize};

use crate::{
    escape::clip,
    journal::{Category, Outcome, Stop, TrialRecord},
};

/// How many red cases, and how many others, a report gives evidence for.
pub const MAX_CASES_WITH_EVIDENCE: usize = 200;
/// How much of an answer a report keeps. The journal has the rest.
const ANSWER_CHARS: usize = 600;
/// Enough of a question to recognize the case by.
const QUESTION_CHARS: usize = 200;

/// The candidate's worst trial of a case, and the baseline's best.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evidence {
    /// The live baseline's trial.
    pub baseline: Option<TrialExcerpt>,
    /// The candidate's trial.
    pub candidate: Option<TrialExcerpt>,
}

impl Evidence {
    /// What the candidate was asked. Views show it because a case's id may be just a digest.
    pub(crate) fn question(&self) -> Option<&str> {
        self.candidate.as_ref()?.question.as_deref().filter(|text| !text.trim().is_empty())
    }
}

/// One trial in brief.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TrialExcerpt {
    /// Whether the trial passed.
    pub outcome: Outcome,
    /// Each check that fell short and why, then what stopped the trial.
    pub problems: Vec<String>,
    /// The start of the last question.
    pub question: Option<String>,
    /// The start of the agent's last answer.
    pub answer: Option<String>,
    /// The trial's folder relative to the run's, if it was kept.
    pub folder: Option<PathBuf>,
}

impl From<TrialRecord> for TrialExcerpt {
    fn from(trial: TrialRecord) -> Self {
        let short = trial.checks.iter().filter(|(_, check)| !check.passed || check.score < 1.0);
        let short = short.map(|(_, check)| format!("{}: {}", check.label, check.why));
        let stop = trial.stop.iter().filter_map(|stop| match stop {
            // A failed assertion is among the checks already.
            Stop::Failed { category: Category::Assertion, .. } => None,
            Stop::Failed { why, .. } => Some(why.clone()),
            Stop::Error { why, .. } => Some(format!("error: {why}")),
        });
        let asked = trial.transcript.messages.iter().rfind(|it| matches!(it, Message::User { .. }));
        Self {
            outcome: trial.outcome,
            problems: short.chain(stop).map(|text| clip(&text, 2 * ANSWER_CHARS).into()).collect(),
            question: asked.map(|asked| clip(asked.text(), QUESTION_CHARS).into()),
            answer: trial.answer().map(|answer| clip(answer, ANSWER_CHARS).into()),
            folder: trial.folder,
        }
    }
}
