//! The index of a job's artifact. The job that publishes reads it, and trusts it with no more than
//! what the comment says: a suite may have written it.

use std::{fs, path::Path};

use anyhow::{Result, ensure};
use forge_harness_core::whole_file;
use serde::{Deserialize, Serialize};

use super::{last_run::LastRun, suites::is_plain};

const FILE: &str = "contents.json";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Contents {
    Judged {
        suites: Vec<Entry>,
        /// What a reviewer should know that the change does to suites and workflows.
        notices: Vec<String>,
        /// Whether model calls came from the cache alone.
        replay: bool,
    },
    Repeated(LastRun),
    /// Why nothing was judged.
    Refused(String),
}

/// A suite that should have left a run.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    /// The name of the run's folder.
    pub slug: String,
}

impl Contents {
    pub fn write(&self, artifact: &Path) -> Result<()> {
        Ok(whole_file::write(artifact.join(FILE), serde_json::to_vec(self)?)?)
    }

    pub fn read(artifact: &Path) -> Result<Self> {
        let contents = serde_json::from_slice(&fs::read(artifact.join(FILE))?)?;
        if let Self::Judged { suites, .. } = &contents {
            let is_inside = |suite: &Entry| suite.slug.split('.').all(is_plain);
            ensure!(suites.iter().all(is_inside), "{FILE} names a folder outside the artifact");
        }
        Ok(contents)
    }
}
