//! The index of a job's artifact. A suite could have written it, so the job that publishes uses it
//! for nothing but the text of the comment.

use std::path::Path;

use anyhow::{Result, ensure};
use forge_harness_core::whole_file;
use serde::{Deserialize, Serialize};

use super::last_run::LastRun;
use crate::driver::is_cargo_name;

const FILE: &str = "contents.json";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ArtifactIndex {
    Judged {
        suites: Vec<IndexedSuite>,
        /// The changes to suites and workflows that a reviewer should know of.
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
pub struct IndexedSuite {
    pub name: String,
    /// The name of the run's folder.
    pub slug: String,
}

impl ArtifactIndex {
    pub fn write(&self, artifact: &Path) -> Result<()> {
        Ok(whole_file::write_json(artifact.join(FILE), self)?)
    }

    pub fn read(artifact: &Path) -> Result<Self> {
        let index = whole_file::read_json(artifact.join(FILE))?;
        if let Self::Judged { suites, .. } = &index {
            let is_inside = |suite: &IndexedSuite| suite.slug.split('.').all(is_cargo_name);
            ensure!(suites.iter().all(is_inside), "{FILE} names a folder outside the artifact");
        }
        Ok(index)
    }
}
