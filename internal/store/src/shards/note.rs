use std::io;

use forge_harness_core::{Digest, Format, whole_file};
use forge_harness_gate::{GateInputs, Shard};
use serde::{Deserialize, Serialize};

use crate::run::RunFolder;

/// All that a merge needs of a shard, besides its report and journal. It is written after the last
/// trial, so a shard that was killed has none.
#[derive(Debug, Serialize, Deserialize)]
pub struct ShardNote {
    /// The version of this file.
    pub format: Format<1>,
    /// Which shard it is.
    pub shard: Shard,
    /// What it must share with the other shards.
    pub identity: ShardIdentity,
    /// Where in the whole suite each case of `gate` is.
    pub positions: Vec<usize>,
    /// What its gate was made from.
    #[serde(rename = "terms")]
    pub gate: GateInputs,
    /// Whether the command line chose other cases than the default ones.
    pub filtered: bool,
    /// The setting of that name.
    #[serde(default)]
    pub allow_no_passes: bool,
    /// Why it stopped early.
    pub halt: Option<String>,
    /// The arguments with which cargo finds the suite.
    pub target: String,
}

impl ShardNote {
    /// Reads the note in a run's folder.
    pub fn read(run: &RunFolder) -> io::Result<Self> {
        whole_file::read_json(run.shard_note())
    }

    /// Writes it into a run's folder.
    pub fn write(&self, run: &RunFolder) -> io::Result<()> {
        whole_file::write_json(run.shard_note(), self)
    }
}

/// What the shards of one run have in common. They are built on different machines, so it goes by
/// content alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShardIdentity {
    /// The package's name.
    pub package: String,
    /// The suite's name.
    pub suite: String,
    /// The version of forge-harness.
    pub version: String,
    /// Covers all cases of the suite, with their marks.
    pub cases: Digest,
    /// Covers the spec.
    pub spec: Option<Digest>,
    /// Covers the agents' names and definitions.
    pub agents: Digest,
    /// Covers the suite's snapshot and the base branch's.
    pub snapshot: Digest,
    /// Covers the gate's settings and the timeout.
    pub settings: Digest,
    /// Covers the files that git tracks. `None` outside a repository.
    pub sources: Option<Digest>,
}

impl ShardIdentity {
    /// The first thing in which the two differ.
    pub(super) fn difference(&self, other: &Self) -> Option<&'static str> {
        let differences = [
            (self.package != other.package || self.suite != other.suite, "suite"),
            (self.version != other.version, "version of forge-harness"),
            (self.cases != other.cases, "cases"),
            (self.spec != other.spec, "spec"),
            (self.agents != other.agents, "agents"),
            (self.snapshot != other.snapshot, "snapshot"),
            (self.settings != other.settings, "settings"),
            (self.sources != other.sources, "sources"),
        ];
        differences.into_iter().find_map(|(differs, what)| differs.then_some(what))
    }
}
