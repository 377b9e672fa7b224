//! OLD: use `forge_harness_store::run`. Delete this file once it has no caller.
#![allow(missing_docs)]

use std::path::{Path, PathBuf};

use anyhow::Result;
use forge_harness_store::{report::Report, run::FoundRun};

#[derive(Clone, Debug)]
pub struct Run {
    pub folder: PathBuf,
    found: FoundRun,
}

impl Run {
    pub fn find(name: &str) -> Result<Self> {
        let found = FoundRun::find(name)?;
        Ok(Self { folder: found.folder.path().into(), found })
    }

    pub fn report(&self) -> Result<Report> {
        Ok(self.found.report()?)
    }

    pub fn journal_path(&self) -> Result<Option<PathBuf>> {
        Ok(self.found.journal_path()?)
    }
}

pub fn folders_under(scope: &Path) -> impl Iterator<Item = PathBuf> {
    forge_harness_store::run::package_folders(scope).into_iter()
}
