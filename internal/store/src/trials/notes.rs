use std::{io, path::Path};

use forge_harness_gate::{Finding, Side};

use super::passes::Requirements;
use crate::{
    escape::clip,
    journal::{Journal, JournalOffset, TrialRecord},
    report::{EvidenceCollector, MAX_CASES_WITH_EVIDENCE, Report},
    snapshot::{ObservedCase, Snapshot},
};

/// What the snapshot and the report need of a run's trials, besides the scores that the gate keeps.
pub struct TrialNotes {
    /// What each case asked and checked.
    pub observed: Vec<ObservedCase>,
    /// For each case.
    evidence: Vec<EvidenceCollector>,
    /// The best of any trial.
    requirements: Requirements,
    /// How many trials were attempted more than once.
    retried: usize,
    /// One of the candidate's own errors that another attempt got past.
    own_error: Option<String>,
}

impl TrialNotes {
    /// Notes on this many cases.
    pub fn new(cases: usize) -> Self {
        Self {
            observed: (0..cases).map(|_| ObservedCase::default()).collect(),
            evidence: (0..cases).map(|_| EvidenceCollector::default()).collect(),
            requirements: Requirements::None,
            retried: 0,
            own_error: None,
        }
    }

    /// Notes a trial of the case at this position, whose line in the journal starts at `offset`.
    pub fn add(&mut self, case: usize, trial: &TrialRecord, offset: JournalOffset) {
        self.observed[case].add(trial);
        self.evidence[case].add(trial, offset);
        if self.requirements != Requirements::Met {
            self.requirements = self.requirements.max(Requirements::of_trial(trial));
        }
        self.retried += usize::from(trial.retries > 0);
        if self.own_error.is_none() && trial.side == Side::Candidate {
            self.own_error = trial.own_error.as_ref().map(|error| clip(error, 300).into());
        }
    }

    /// Whether an error message would have passed all that these trials and the snapshot pass.
    pub fn pass_only_prohibitions(&self, snapshot: Option<&Snapshot>) -> bool {
        self.requirements == Requirements::Unmet
            && snapshot.is_none_or(|it| Requirements::of_snapshot(it) != Requirements::Met)
    }

    /// Adds to a report the kinds of failure, the retries, and evidence read back from `journal`.
    pub fn add_to(&self, report: &mut Report, journal: &Path) -> io::Result<()> {
        report.group_failures(self.evidence.iter().map(|evidence| &*evidence.diagnoses));
        if report.needs_review {
            let note = "this promotion has regressions, so a person should review it";
            report.notes.push(note.into());
        }
        if self.retried > 0 {
            let example = self.own_error.as_ref().map(|error| format!(", such as: {error}"));
            let (retried, example) = (self.retried, example.unwrap_or_default());
            report.notes.push(format!("trials retried after an error: {retried}{example}"));
        }
        let (mut journal, mut shown) = (Journal::open(journal)?, [0; 2]);
        for (case, evidence) in report.cases.iter_mut().zip(&self.evidence) {
            evidence.fill_in_means(case);
            let shown = &mut shown[usize::from(case.result.red)];
            let passed = matches!(case.result.finding, Finding::Passed | Finding::Fixed);
            if !passed && *shown < MAX_CASES_WITH_EVIDENCE {
                *shown += 1;
                case.evidence = Some(Box::new(evidence.read(&mut journal)?));
            }
        }
        Ok(())
    }
}
