//! Replays that are no part of the verdict, and so stay out of the run's journal.

use std::{collections::BTreeMap, io};

use forge_harness_gate::{Planned, Purpose, TrialId};
use forge_harness_store::{
    journal::{Journal, JournalHeader, JournalOffset, JournalWriter, TrialRecord},
    run::RunFolder,
};
use tempfile::TempDir;

use super::{
    context::{Replays, RunnerContext},
    early_stop::EarlyStop,
    runner::Runner,
};

/// The finished trials, in a journal that is deleted with this.
pub struct AsideTrials {
    journal: Journal,
    offsets: BTreeMap<TrialId, JournalOffset>,
    _folder: TempDir,
}

impl AsideTrials {
    /// Runs these replays. One that the run's end cuts off, as by its budget, is left out.
    pub fn run(
        runner: &mut Runner,
        replays: Replays,
        ids: impl Iterator<Item = TrialId>,
    ) -> Result<Self, EarlyStop> {
        let (original, folder) = (runner.context().clone(), tempfile::tempdir()?);
        let path = RunFolder::at(folder.path()).journal();
        let journal = JournalWriter::create(&path, &JournalHeader::new("", "", None, ""))?;
        runner.switch_context(RunnerContext {
            replays: Some(replays),
            journal: journal.into(),
            folder: folder.path().into(),
            ..original.clone()
        });
        let plan = ids.map(|id| Planned { id, purpose: Purpose::Replay }).collect();
        let mut offsets = BTreeMap::new();
        let ran = runner.run(plan, |trial| offsets.extend([(trial.planned.id, trial.offset)]));
        runner.context().journal.flush()?;
        runner.switch_context(original);
        match ran {
            Err(stop @ (EarlyStop::Interrupted | EarlyStop::Io(_))) => Err(stop),
            _ => Ok(Self { journal: Journal::open(&path)?, offsets, _folder: folder }),
        }
    }

    pub fn get(&mut self, id: TrialId) -> io::Result<Option<TrialRecord>> {
        self.offsets.get(&id).map(|&offset| self.journal.trial(offset)).transpose()
    }
}
