//! A suite's runs, and what they show of its visible cases.

use std::{collections::BTreeMap, path::PathBuf};

use forge_harness_gate::Side;
use forge_harness_store::{
    journal::{JournalHeader, Outcome},
    loops::{FailedTrial, Utterance},
    report::Report,
    run::{RunFolder, RunStore, by_prefix},
};

use super::{
    answers::{CaseDiagnosis, TrialOutcomes},
    call::{Result, ToolError},
    visible::{VisibleCaseId, VisibleCases},
};
use crate::driver::SuiteTarget;

pub struct SuiteRuns {
    store: RunStore,
    suite: String,
}

/// A visible case in one run.
pub struct CaseInRun {
    pub diagnosis: CaseDiagnosis,
    /// The score of its worst trial.
    pub worst: f64,
    /// What its trials said to the agent.
    pub inputs: Vec<String>,
}

impl SuiteRuns {
    pub fn of(target: &SuiteTarget) -> Self {
        Self { store: RunStore::of_package(&target.root), suite: target.name_in_runs.clone() }
    }

    /// The one finished run whose id starts with `id`, or else all of them, newest first. An id is
    /// only compared, and never used as a path.
    pub fn finished(&self, id: Option<&str>) -> Vec<RunFolder> {
        let mut runs = self.store.of_suite(&self.suite);
        runs.retain(RunFolder::is_finished);
        match id {
            Some(id) => Vec::from_iter(by_prefix(runs, id).unwrap_or_default()),
            None => runs,
        }
    }

    /// The report and the journal's header of the run with this id, or of the last run.
    pub fn report(&self, id: Option<&str>) -> Result<(Report, JournalHeader)> {
        let run = self.finished(id).into_iter().next().ok_or(ToolError::NoRun)?;
        let read = run.read_report().and_then(|report| Ok((report, run.open_journal()?.header)));
        read.map_err(|_| ToolError::Unreadable)
    }

    /// One case in this run, or in the last that has it.
    pub fn diagnose(
        &self,
        visible: &VisibleCases,
        case: &str,
        id: Option<&str>,
    ) -> Result<CaseDiagnosis> {
        let runs = self.finished(id);
        if runs.is_empty() {
            return Err(ToolError::NoRun);
        }
        let case = visible.case(case).ok_or(ToolError::NoCase)?;
        for run in runs {
            if let Some(seen) = cases_in(&run, visible)?.remove(&case) {
                return Ok(seen.diagnosis);
            }
        }
        Err(ToolError::NoCase)
    }

    /// Each visible case in the last run that has it and can be read.
    pub fn latest(&self, visible: &VisibleCases) -> Vec<CaseInRun> {
        let mut latest = BTreeMap::new();
        for mut earlier in self.finished(None).iter().flat_map(|run| cases_in(run, visible)) {
            earlier.append(&mut latest);
            latest = earlier;
            if latest.len() == visible.count() {
                break;
            }
        }
        latest.into_values().collect()
    }

    /// Returns a way to find the journal of a run that starts after this call, by its process's id.
    /// The process of an older run may have had the same id.
    pub fn new_journal_finder(self) -> impl Fn(u32) -> Option<PathBuf> {
        let older = self.store.of_suite(&self.suite);
        move |process| {
            let is_its = |run: &RunFolder| run.id().is_some_and(|id| id.process == process);
            let mut runs = self.store.of_suite(&self.suite).into_iter();
            runs.find(|run| is_its(run) && !older.contains(run)).map(|run| run.journal())
        }
    }
}

fn cases_in(run: &RunFolder, visible: &VisibleCases) -> Result<BTreeMap<VisibleCaseId, CaseInRun>> {
    let mut cases = BTreeMap::new();
    for entry in run.open_journal().map_err(|_| ToolError::Unreadable)? {
        let (_, trial) = entry.map_err(|_| ToolError::Unreadable)?;
        if trial.side != Side::Candidate || trial.variant.is_some() {
            continue;
        }
        let failure = FailedTrial::of(&trial);
        let Some(case) = visible.case_of(&trial.case, &failure.conversation) else { continue };
        let seen = cases.entry(case.clone()).or_insert_with(|| {
            let (run, trials) = (run.name().into(), TrialOutcomes::default());
            let inputs = failure.conversation.iter().filter_map(input).collect();
            CaseInRun {
                diagnosis: CaseDiagnosis { case, run, trials, failure: None },
                worst: 1.0,
                inputs,
            }
        });
        let TrialOutcomes { passed, failed, errors } = &mut seen.diagnosis.trials;
        *match trial.outcome {
            Outcome::Pass => passed,
            Outcome::Fail => failed,
            Outcome::Error => errors,
        } += 1;
        if let Some(score) = trial.score.filter(|&score| score < seen.worst) {
            (seen.worst, seen.diagnosis.failure) = (score, Some(failure));
        }
    }
    Ok(cases)
}

fn input(utterance: &Utterance) -> Option<String> {
    if let Utterance::Input(text) = utterance { Some(text.clone()) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_run_with_the_same_process_id_is_not_taken_for_the_new_one() {
        let package = tempfile::tempdir().unwrap();
        let (store, process) = (RunStore::of_package(package.path()), std::process::id());
        let older = store.folder(&format!("20000101T000000.000-{process}-a"));
        std::fs::create_dir_all(older.path()).unwrap();
        let find = SuiteRuns { store: store.clone(), suite: "a".into() }.new_journal_finder();
        assert_eq!(find(process), None);
        let new = store.create("a").unwrap();
        assert_eq!(find(process), Some(new.journal()));
    }
}
