use std::{io, path::Path};

use forge_harness_gate::{Finding, Side};
use forge_harness_store::{
    journal::{Journal, Offset, TrialRecord},
    report::{EVIDENCE, Exhibits, Report, inert::clip},
    snapshot::Shape,
};

use super::no_passes::Demands;

/// What the snapshot and the report need of the trials, besides what the gate keeps.
pub struct Notes {
    /// For each case.
    pub shapes: Vec<Shape>,
    /// For each case.
    pub exhibits: Vec<Exhibits>,
    /// The best of any trial.
    pub demands: Demands,
    /// How many trials were attempted more than once.
    pub retried: usize,
    /// One of the candidate's own errors that another attempt got past.
    own_error: Option<String>,
    /// What else the report should say.
    pub remarks: Vec<String>,
}

impl Notes {
    pub fn new(cases: usize) -> Self {
        Self {
            shapes: (0..cases).map(|_| Shape::default()).collect(),
            exhibits: (0..cases).map(|_| Exhibits::default()).collect(),
            demands: Demands::None,
            retried: 0,
            own_error: None,
            remarks: Vec::new(),
        }
    }

    pub fn add(&mut self, case: usize, trial: &TrialRecord, offset: Offset) {
        self.shapes[case].add(trial);
        self.exhibits[case].offer(trial, offset);
        if self.demands != Demands::Met {
            self.demands = self.demands.max(Demands::of_trial(trial));
        }
        self.retried += usize::from(trial.retries > 0);
        if self.own_error.is_none() && trial.side == Side::Candidate {
            self.own_error = trial.own_error.as_ref().map(|error| clip(error, 300).into());
        }
    }

    /// Adds to a report what the trials in `journal` show besides their scores.
    pub fn attest(&self, report: &mut Report, journal: &Path) -> io::Result<()> {
        report.group_failures(self.exhibits.iter().map(|exhibits| &*exhibits.diagnoses));
        if report.needs_review {
            let note = "this promotion has regressions, so a person should review it";
            report.notes.push(note.into());
        }
        report.notes.extend_from_slice(&self.remarks);
        if self.retried > 0 {
            let example = self.own_error.as_ref().map(|error| format!(", such as: {error}"));
            let (retried, example) = (self.retried, example.unwrap_or_default());
            report.notes.push(format!("trials retried after an error: {retried}{example}"));
        }
        let (mut journal, mut shown) = (Journal::open(journal)?, [0; 2]);
        for (case, exhibits) in report.cases.iter_mut().zip(&self.exhibits) {
            exhibits.measure(case);
            let shown = &mut shown[usize::from(case.result.red)];
            let passed = matches!(case.result.finding, Finding::Passed | Finding::Fixed);
            if !passed && *shown < EVIDENCE {
                *shown += 1;
                case.evidence = Some(Box::new(exhibits.read(&mut journal)?));
            }
        }
        Ok(())
    }
}
