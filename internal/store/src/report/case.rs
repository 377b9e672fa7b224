//! One case of a report, and the trials that are picked to show its finding.

use std::{io, path::PathBuf, sync::Arc};

use forge_harness_core::Message;
use forge_harness_gate::{CaseResult, Finding, Side};
use serde::{Deserialize, Serialize};

use crate::{
    escape::clip,
    journal::{
        Category, Diagnosis, Divergence, Journal, JournalOffset, Outcome, Stop, TrialRecord,
    },
};

/// One case of a report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CaseReport {
    /// What the gate found.
    #[serde(flatten)]
    pub result: CaseResult,
    /// Its row, or else its task, as `file:line` relative to the workspace.
    pub place: String,
    /// The tags of its task and its row.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<Arc<str>>,
    /// The marks of its task and its row.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<CaseMark>,
    /// Its weight in the suite's score, unless that is 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weight: Option<f64>,
    /// The mean latency of its trials in microseconds: the baseline's, then the candidate's.
    pub latency_us: [Option<u64>; 2],
    /// The mean cost of its trials in dollars, in the same order.
    #[serde(default, skip_serializing_if = "is_unknown")]
    pub cost: [Option<f64>; 2],
    /// Trials that show the finding. Only the first 200 red cases have them, and the first 200
    /// others that did not pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Box<Evidence>>,
}

/// How a case counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CaseMark {
    /// One failed trial rejects the run.
    Critical,
    /// The run is rejected if most of its trials fail.
    MustPass,
    /// Its score is also reported separately.
    HeldOut,
}

fn is_unknown(cost: &[Option<f64>; 2]) -> bool {
    matches!(cost, [None, None])
}

impl CaseReport {
    pub(super) fn new(result: CaseResult) -> Self {
        Self {
            result,
            place: String::new(),
            tags: Vec::new(),
            marks: Vec::new(),
            weight: None,
            latency_us: [None; 2],
            cost: [None; 2],
            evidence: None,
        }
    }

    /// Adds to its evidence what replaying a trial of the baseline showed.
    #[doc(hidden)]
    pub fn explain(&mut self, baseline: Option<TrialExcerpt>, divergence: Option<Divergence>) {
        if let Some(evidence) = &mut self.evidence {
            evidence.baseline = evidence.baseline.take().or(baseline);
            evidence.divergence = divergence;
        }
    }

    /// Whether the case fails the run, has regressed or is suspected of it.
    pub(crate) fn needs_attention(&self) -> bool {
        use Finding::{CriticalFailure, Regressed, Suspected};
        self.result.red
            || matches!(self.result.finding, Regressed(_) | CriticalFailure(_) | Suspected)
    }
}

/// How many red cases, and how many others, a report gives evidence for.
pub(crate) const MAX_CASES_WITH_EVIDENCE: usize = 200;
/// How much of an answer a report keeps. The journal has the rest.
const ANSWER_CHARS: usize = 600;
/// Enough of a question to recognize the case by.
const QUESTION_CHARS: usize = 200;
/// How much of a request a report keeps.
const SENT_CHARS: usize = 4000;

/// The candidate's worst trial of a case, and the baseline's best.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evidence {
    /// The live baseline's trial or, without one, a recording's.
    pub baseline: Option<TrialExcerpt>,
    /// The candidate's trial.
    pub candidate: Option<TrialExcerpt>,
    /// For a red case, the start of the first request that the candidate's trial sent to a model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sent: Option<String>,
    /// Where the candidate first differs from the baseline, when it gets the baseline's replies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub divergence: Option<Divergence>,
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

/// Follows one case's trials, to pick its [`Evidence`] and to average its latency and cost.
#[derive(Debug, Default)]
pub(crate) struct EvidenceCollector {
    /// For each side, the interest and the offset of the most interesting trial so far.
    picks: [Option<(f32, JournalOffset)>; 2],
    latency_us: [Mean; 2],
    cost: [Mean; 2],
    /// The diagnoses of the candidate's picked trial.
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
        (self.count > 0).then(|| self.sum / f64::from(self.count))
    }
}

impl EvidenceCollector {
    /// Takes into account the trial that is at `offset` in the journal.
    pub fn add(&mut self, trial: &TrialRecord, offset: JournalOffset) {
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

    pub fn fill_in_means(&self, case: &mut CaseReport) {
        for side in [0, 1] {
            case.latency_us[side] = self.latency_us[side].get().map(|mean| mean as u64);
            case.cost[side] = self.cost[side].get();
        }
    }

    /// Where the picked trial of a side is in the journal.
    pub fn pick(&self, side: Side) -> Option<JournalOffset> {
        self.picks[side as usize].map(|(_, offset)| offset)
    }

    /// Reads the picked trials back from the journal.
    pub fn read(&self, journal: &mut Journal, is_red: bool) -> io::Result<Evidence> {
        let mut read = |side| self.pick(side).map(|offset| journal.trial(offset)).transpose();
        let (baseline, candidate) = (read(Side::Baseline)?, read(Side::Candidate)?);
        let sent = candidate.as_ref().filter(|_| is_red).and_then(TrialRecord::first_request);
        Ok(Evidence {
            sent: sent.map(|request| clip(&request.to_string(), SENT_CHARS).into()),
            baseline: baseline.map(Into::into),
            candidate: candidate.map(Into::into),
            divergence: None,
        })
    }
}
