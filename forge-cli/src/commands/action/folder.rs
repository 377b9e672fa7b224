//! The files that the action keeps during a job. `action.yml` names some of these paths too.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use forge_harness_core::whole_file;
use forge_harness_store::run::RunFolder;
use serde::{Deserialize, Serialize};

use super::api::LastRun;
use crate::{driver::CommittedSuite, file_suite::is_plain_name};

const INDEX: &str = "contents.json";
/// In a shard's artifact: the digest of its inputs.
pub const KEY: &str = "inputs.key";
/// In a shard's artifact: the name of the branch whose bar it was held to.
pub const BASE_BRANCH: &str = "base-branch.txt";
/// In a kept run's folder: the id of the workflow run that made it.
pub const ORIGIN: &str = "origin.txt";

#[derive(Debug, Serialize, Deserialize)]
pub struct JobFolder(pub PathBuf);

impl JobFolder {
    /// The base branch's settings, snapshot and commit for a suite, as `FORGE_BASE` takes them.
    pub fn base(&self, suite: &CommittedSuite) -> PathBuf {
        self.0.join("base").join(suite.slug())
    }

    /// Where the base is checked out and built.
    pub fn base_builds(&self) -> PathBuf {
        self.0.join("base-builds")
    }

    /// The folder that is uploaded as the job's artifact.
    pub fn artifact(&self) -> PathBuf {
        self.0.join("reports")
    }

    /// A suite's run in the artifact.
    pub fn uploaded(&self, suite: &CommittedSuite) -> RunFolder {
        RunFolder::at(self.artifact().join(suite.slug()))
    }

    /// A suite's run in the cache of verdicts, which stands for any job with the same inputs.
    pub fn kept(&self, suite: &CommittedSuite) -> RunFolder {
        RunFolder::at(self.0.join("kept").join(suite.slug()))
    }

    /// Where the shards' artifacts are downloaded to.
    pub fn shards(&self) -> PathBuf {
        self.0.with_extension("shards")
    }
}

/// What a job's artifact holds. A suite could have written it, so the job that publishes uses it for
/// nothing but the text of the comment.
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
        Ok(whole_file::write_json(artifact.join(INDEX), self)?)
    }

    pub fn read(artifact: &Path) -> Result<Self> {
        let index = whole_file::read_json(artifact.join(INDEX))?;
        if let Self::Judged { suites, .. } = &index {
            let is_inside = |suite: &IndexedSuite| suite.slug.split('.').all(is_plain_name);
            ensure!(suites.iter().all(is_inside), "{INDEX} names a folder outside the artifact");
        }
        Ok(index)
    }
}
