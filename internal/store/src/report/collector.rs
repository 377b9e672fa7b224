use std::io;

use forge_harness_gate::Side;

use super::{CaseReport, Evidence, TrialExcerpt};
use crate::journal::{Diagnosis, Journal, JournalOffset, Outcome, TrialRecord};

/// Follows one case's trials, to pick its [`Evidence`] and to average its latency and cost.
#[derive(Debug, Default)]
pub struct EvidenceCollector {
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

    /// Gives `case` its latency and cost.
    pub fn fill_in_means(&self, case: &mut CaseReport) {
        for side in [0, 1] {
            case.latency_us[side] = self.latency_us[side].get().map(|mean| mean as u64);
            case.cost[side] = self.cost[side].get();
        }
    }

    /// Reads the picked trials back from the journal.
    pub fn read(&self, journal: &mut Journal) -> io::Result<Evidence> {
        let [baseline, candidate] = self.picks.map(|pick| {
            pick.map(|(_, offset)| journal.trial(offset).map(TrialExcerpt::from)).transpose()
        });
        Ok(Evidence { baseline: baseline?, candidate: candidate? })
    }
}
