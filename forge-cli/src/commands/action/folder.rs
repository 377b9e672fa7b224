//! Where the action keeps its files during a job. `action.yml` names some of these paths too.

use std::path::PathBuf;

use forge_harness_store::run::RunFolder;
use serde::{Deserialize, Serialize};

use crate::driver::CommittedSuite;

/// In a shard's artifact: the digest of its inputs.
pub const KEY: &str = "inputs.key";
/// In a shard's artifact: the name of the branch whose bar it was held to.
pub const BASE_BRANCH: &str = "base-branch.txt";
/// In a kept run's folder: the id of the workflow run that made it.
pub const ORIGIN: &str = "origin.txt";

#[derive(Debug, Serialize, Deserialize)]
pub struct JobFolder(pub PathBuf);

impl JobFolder {
    /// The base branch's settings and snapshot for a suite, as `FORGE_BASE` takes them.
    pub fn base(&self, suite: &CommittedSuite) -> PathBuf {
        self.0.join("base").join(suite.slug())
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
