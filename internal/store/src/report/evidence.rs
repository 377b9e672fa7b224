//! The trials that a report shows for a case.

use std::{io, path::PathBuf};

use forge_harness_core::Message;
use forge_harness_gate::Side;
use serde::{Deserialize, Serialize};

use super::{CaseReport, inert::clip};
use crate::journal::{Category, Diagnosis, Journal, Offset, Outcome, Stop, TrialRecord};

/// How many red cases, and how many others, a report gives evidence for.
pub const EVIDENCE: usize = 200;
/// The journal has the rest of an answer.
const ANSWER_CHARS: usize = 600;
/// Enough to tell which case it is.
const QUESTION_CHARS: usize = 200;

/// The candidate's worst trial of a case, and the baseline's best.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// The live baseline's trial.
    pub baseline: Option<Exhibit>,
    /// The candidate's trial.
    pub candidate: Option<Exhibit>,
}

impl Evidence {
    /// What the candidate was asked. An id that was made from a row's content does not tell.
    pub(super) fn question(&self) -> Option<&str> {
        self.candidate.as_ref()?.question.as_deref().filter(|text| !text.trim().is_empty())
    }
}

/// One trial in brief.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exhibit {
    /// What came of it.
    pub outcome: Outcome,
    /// Each check that fell short and why, then what stopped the trial.
    pub problems: Vec<String>,
    /// The start of the last question.
    pub question: Option<String>,
    /// The start of the agent's last answer.
    pub answer: Option<String>,
    /// Its folder, if that was kept, from the run's.
    pub folder: Option<PathBuf>,
}

impl From<TrialRecord> for Exhibit {
    fn from(trial: TrialRecord) -> Self {
        let short = trial.checks.iter().filter(|(_, check)| !check.passed || check.score < 1.0);
        let short = short.map(|(_, check)| format!("{}: {}", check.label, check.why));
        let stop = trial.stop.iter().filter_map(|stop| match stop {
            // It is among the checks.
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

/// Where in the journal a case's most telling trials are so far, and what its trials took.
#[derive(Debug, Default)]
pub struct Exhibits {
    picks: [Option<(f32, Offset)>; 2],
    latency_us: [Mean; 2],
    cost: [Mean; 2],
    /// Those of the candidate's pick.
    pub diagnoses: Box<[Diagnosis]>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Mean {
    sum: f64,
    count: u32,
}

impl Mean {
    fn add(&mut self, value: f64) {
        self.sum += value;
        self.count += 1;
    }

    fn get(self) -> Option<f64> {
        if self.count == 0 { None } else { Some(self.sum / f64::from(self.count)) }
    }
}

impl Exhibits {
    pub fn offer(&mut self, trial: &TrialRecord, offset: Offset) {
        if trial.outcome != Outcome::Error {
            self.latency_us[trial.side as usize].add(trial.transcript.latency.as_micros() as f64);
            if let Some(cost) = trial.transcript.cost() {
                self.cost[trial.side as usize].add(cost);
            }
        }
        let critical = trial.checks.iter().any(|(_, check)| check.critical && !check.passed);
        let merit = trial.score.unwrap_or(0.0) as f32 + f32::from(trial.outcome == Outcome::Pass);
        let interest = match (trial.side, trial.outcome) {
            (Side::Candidate, Outcome::Fail) if critical => 4.0,
            (_, Outcome::Error) => 3.0,
            (Side::Candidate, _) => -merit,
            (Side::Baseline, _) => merit,
        };
        let pick = &mut self.picks[trial.side as usize];
        if pick.is_none_or(|(best, _)| interest > best) {
            *pick = Some((interest, offset));
            if trial.side == Side::Candidate && trial.outcome == Outcome::Fail {
                self.diagnoses = trial.diagnoses().into();
            }
        }
    }

    /// Gives `case` its latency and cost.
    pub fn measure(&self, case: &mut CaseReport) {
        for side in [0, 1] {
            case.latency_us[side] = self.latency_us[side].get().map(|mean| mean as u64);
            case.cost[side] = self.cost[side].get();
        }
    }

    pub fn read(&self, journal: &mut Journal) -> io::Result<Evidence> {
        let [baseline, candidate] = self.picks.map(|pick| {
            pick.map(|(_, offset)| journal.trial(offset).map(Exhibit::from)).transpose()
        });
        Ok(Evidence { baseline: baseline?, candidate: candidate? })
    }
}
