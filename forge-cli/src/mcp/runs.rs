//! A suite's runs in `.forge/runs`, and what they show of its visible cases.

use std::{collections::BTreeMap, fs, path::PathBuf};

use forge_harness_gate::Side;
use forge_harness_store::{
    journal::{Header, Journal, Outcome},
    report::Report,
    runs::{JOURNAL, REPORT},
};

use super::{
    answers::{Diagnosed, Trials},
    trouble::{Result, Trouble},
    visible::{CaseId, Visible},
};
use crate::improve::{Failure, Said, binary::Suite};

pub struct Runs {
    folder: PathBuf,
    /// As the ids of its runs end.
    pub suite: String,
}

/// A visible case in one run.
pub struct Seen {
    pub diagnosed: Diagnosed,
    /// The score of its worst trial.
    pub worst: f64,
    /// What its trials said to the agent.
    pub inputs: Vec<String>,
}

impl Runs {
    pub fn of(suite: &Suite) -> Self {
        Self { folder: suite.root.join(".forge/runs"), suite: suite.name_in_runs.clone() }
    }

    /// Newest first.
    fn ids(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut ids: Vec<_> = entries.filter_map(|it| it.file_name().into_string().ok()).collect();
        ids.retain(|id| id.splitn(3, '-').nth(2) == Some(&self.suite));
        ids.sort_by(|a, b| b.cmp(a));
        ids
    }

    /// The one finished run whose id starts with `id`, or all of them, newest first. An id never
    /// becomes a path.
    pub fn finished(&self, id: Option<&str>) -> Vec<String> {
        let mut ids = self.ids();
        let start = id.unwrap_or_default();
        ids.retain(|it| it.starts_with(start) && self.folder.join(it).join(REPORT).exists());
        if id.is_some() && ids.len() > 1 {
            ids.clear();
        }
        ids
    }

    /// The run with this id, or the last.
    pub fn report(&self, id: Option<&str>) -> Result<(Report, Header)> {
        let id = self.finished(id).into_iter().next().ok_or(Trouble::NoRun)?;
        let report = Report::read(&self.folder.join(&id).join(REPORT));
        Ok((report.map_err(|_| Trouble::Unreadable)?, self.journal(&id)?.header))
    }

    /// One case in this run, or in the last that has it.
    pub fn diagnose(&self, visible: &Visible, case: &str, id: Option<&str>) -> Result<Diagnosed> {
        let runs = self.finished(id);
        if runs.is_empty() {
            return Err(Trouble::NoRun);
        }
        let case = visible.case(case).ok_or(Trouble::NoCase)?;
        for run in runs {
            if let Some(seen) = self.seen(&run, visible)?.remove(&case) {
                return Ok(seen.diagnosed);
            }
        }
        Err(Trouble::NoCase)
    }

    /// Each visible case in the last run that has it and can be read.
    pub fn latest(&self, visible: &Visible) -> Vec<Seen> {
        let mut latest = BTreeMap::new();
        for mut earlier in self.finished(None).iter().flat_map(|run| self.seen(run, visible)) {
            earlier.append(&mut latest);
            latest = earlier;
            if latest.len() == visible.count() {
                break;
            }
        }
        latest.into_values().collect()
    }

    fn seen(&self, run: &str, visible: &Visible) -> Result<BTreeMap<CaseId, Seen>> {
        let mut cases = BTreeMap::new();
        for entry in self.journal(run)? {
            let (_, trial) = entry.map_err(|_| Trouble::Unreadable)?;
            if trial.side != Side::Candidate || trial.variant.is_some() {
                continue;
            }
            let failure = Failure::of(&trial);
            let Some(case) = visible.case_of(&trial.case, &failure.conversation) else { continue };
            let seen = cases.entry(case.clone()).or_insert_with(|| Seen {
                diagnosed: Diagnosed {
                    case,
                    run: run.into(),
                    trials: Trials::default(),
                    failure: None,
                },
                worst: 1.0,
                inputs: failure.conversation.iter().filter_map(input).collect(),
            });
            let Trials { passed, failed, errors } = &mut seen.diagnosed.trials;
            *match trial.outcome {
                Outcome::Pass => passed,
                Outcome::Fail => failed,
                Outcome::Error => errors,
            } += 1;
            if let Some(score) = trial.score.filter(|&score| score < seen.worst) {
                (seen.worst, seen.diagnosed.failure) = (score, Some(failure));
            }
        }
        Ok(cases)
    }

    fn journal(&self, run: &str) -> Result<Journal> {
        Journal::open(&self.folder.join(run).join(JOURNAL)).map_err(|_| Trouble::Unreadable)
    }

    /// The journal of the run that this process made.
    pub fn journal_of(&self, process: u32) -> Option<PathBuf> {
        let process = process.to_string();
        let id = self.ids().into_iter().find(|id| id.split('-').nth(1) == Some(&process))?;
        Some(self.folder.join(id).join(JOURNAL))
    }
}

fn input(said: &Said) -> Option<String> {
    if let Said::Input(text) = said { Some(text.clone()) } else { None }
}
