//! What came of replaying the base's recording.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Report;
use crate::journal::Divergence;

/// The recording that a change was judged with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReplayReport {
    /// What it is of, as a phrase. `None` where there was none to use.
    pub recording: Option<String>,
    /// The commonest way in which the candidate's replays differ from it.
    pub divergence: Option<Divergence>,
}

impl ReplayReport {
    #[doc(hidden)]
    pub fn new(recording: Option<String>, divergence: Option<Divergence>) -> Self {
        Self { recording, divergence }
    }

    /// The line on it in `report`.
    pub(crate) fn describe(&self, report: &Report) -> String {
        let Some(recording) = &self.recording else {
            return "there is no recording of the base that is whole and recent, so every case ran live".into();
        };
        let same = report.cases.iter().filter(|case| case.result.not_reached).count();
        let all = report.cases.len();
        let said = format!("{same} of {all} cases replay {recording}, and so cost no call");
        match &self.divergence {
            None if same == all => said,
            None => format!("{said}; the others have no recorded trials that could stand for them"),
            Some(first @ Divergence::Request { .. }) if same == 0 => {
                format!("no case replays {recording}: {first}; `mask` hides what does not matter")
            }
            Some(first) => format!("{said}; in others {first}"),
        }
    }
}

/// Counts the ways in which replays differ.
#[derive(Debug, Default)]
pub(crate) struct Divergences(BTreeMap<String, (usize, Divergence)>);

impl Divergences {
    pub fn add(&mut self, divergence: &Divergence) {
        self.0.entry(divergence.to_string()).or_insert_with(|| (0, divergence.clone())).0 += 1;
    }

    pub fn commonest(&self) -> Option<&Divergence> {
        self.0.values().max_by_key(|(count, _)| *count).map(|(_, divergence)| divergence)
    }
}
