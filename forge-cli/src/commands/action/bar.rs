//! What a suite is held to: the base branch's settings, snapshot and agent.

use std::{fs, path::Path};

use anyhow::{Result, bail, ensure};
use forge_harness_core::whole_file;
use forge_harness_store::{
    report::{BaseStatus, Report},
    snapshot::{Snapshot, read_if_there},
};

use crate::driver::{CommitTree, CommittedSuite};

/// The files of the folder that `FORGE_BASE` names.
const SETTINGS: &str = "forge.toml";
const SNAPSHOT: &str = "base.snap";
const COMMIT: &str = "commit";
const MERGED: &str = "merged";

pub struct Bar {
    pub settings: Option<String>,
    pub snapshot: Option<String>,
    /// The commit whose agent is the base.
    pub commit: Option<String>,
}

impl Bar {
    /// The bar that the commit `base` sets for a suite of `head`.
    pub fn of(suite: &CommittedSuite, base: &CommitTree, head: &CommitTree) -> Result<Self> {
        let old = base.ancestor(head, suite)?;
        let settings = match base.settings(&old.unwrap_or(suite).folder)? {
            None => head.settings(&suite.folder)?,
            settings => settings,
        };
        let snapshot = old.map(|old| base.snapshot(old)).transpose()?.flatten();
        let commit = (old.is_some() && base.id() != head.id()).then(|| base.id().into());
        Ok(Self { settings, snapshot, commit })
    }

    /// What `is_merged` is judged live, and not by recordings.
    pub fn write(&self, folder: &Path, is_merged: bool) -> Result<()> {
        fs::create_dir_all(folder)?;
        if is_merged {
            fs::write(folder.join(MERGED), "")?;
        }
        let files =
            [(SETTINGS, &self.settings), (SNAPSHOT, &self.snapshot), (COMMIT, &self.commit)];
        for (file, text) in files {
            text.iter().try_for_each(|text| fs::write(folder.join(file), text))?;
        }
        Ok(())
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let read = |file| read_if_there(&folder.join(file));
        Ok(Self { settings: read(SETTINGS)?, snapshot: read(SNAPSHOT)?, commit: read(COMMIT)? })
    }

    /// Fails if the base is all of this bar and a run has passed without it. That run went by a
    /// snapshot or a `#[baseline]` that the change itself brought.
    pub fn ensure_held(&self, report: &Report) -> Result<()> {
        let failed = report.base.as_ref().filter(|it| matches!(it.status, BaseStatus::Failed(_)));
        match failed.filter(|_| self.snapshot.is_none() && report.verdict.passes()) {
            None => Ok(()),
            Some(base) => bail!(
                "the base branch has no snapshot, and {base}; to start afresh from this change's \
                 own snapshot, name the suite in the action's `retired` input"
            ),
        }
    }

    /// Puts this bar's snapshot back and fails, if a recording has lowered one of its lines in `file`.
    pub fn undo_lowering(&self, file: &Path) -> Result<()> {
        let Some(text) = &self.snapshot else { return Ok(()) };
        // The suite has refused a snapshot that can't be read.
        let (Ok(old), Some(now)) = (text.parse::<Snapshot>(), read_if_there(file)?) else {
            return Ok(());
        };
        let new = now.parse::<Snapshot>()?;
        let lowered = old.cases.iter().filter(|(id, old)| {
            new.cases.get(*id).is_some_and(|new| new.candidate.mean < old.candidate.mean)
        });
        let lowered: Vec<_> = lowered.map(|(id, _)| &**id).collect();
        if !lowered.is_empty() {
            whole_file::write(file, text)?;
        }
        ensure!(
            lowered.is_empty(),
            "the recording would lower the bar of {}, so the snapshot is left as it was; if that \
             is meant, run `forge-harness record` and commit the result",
            lowered.join(", ")
        );
        Ok(())
    }
}
