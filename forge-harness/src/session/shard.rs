//! One shard's run, and the note that it leaves for the merge.

use std::{env, fs, io, path::Path, sync::Arc};

use forge_harness_agent::Spec;
use forge_harness_core::{Digest, version, whole_file};
use forge_harness_gate::{Shard, ShardError, Terms};
use forge_harness_store::report::{Report, git};
use serde::{Deserialize, Serialize};

use super::Session;
use crate::suite::{Case, Invalid};

const FORMAT: u32 = 1;
/// The file that marks a run's folder as a shard's.
pub const SHARD_NOTE: &str = "shard.json";
/// A small suite may be split this many ways along with larger ones. Any more ways need the cases.
const SHARDS_OF_ANY_SUITE: usize = 64;

/// The part of a suite that `FORGE_SHARD` asks for.
pub struct Slice {
    pub shard: Shard,
    /// Where in the whole suite each of its cases is.
    positions: Vec<usize>,
    /// How many cases the whole suite has, and their digest.
    suite: (usize, Digest),
}

impl Slice {
    pub fn from_env() -> Result<Option<Self>, Invalid> {
        let Some(text) = env::var_os("FORGE_SHARD").filter(|text| !text.is_empty()) else {
            return Ok(None);
        };
        let shard = text.to_string_lossy().parse();
        let shard = shard.map_err(|error: ShardError| Invalid(format!("FORGE_SHARD: {error}")))?;
        Ok(Some(Self { shard, positions: Vec::new(), suite: Default::default() }))
    }

    /// Takes note of the suite's next case, and says whether it is in the slice.
    pub fn admit(&mut self, case: &Arc<Case>) -> bool {
        let ((count, digest), marks) = (&mut self.suite, case.for_gate());
        *digest = digest.and(&*case.id).join(case.digest()).and([u8::from(marks.held_out)]);
        *digest = marks.tags.iter().fold(*digest, |digest, tag| digest.and(&**tag));
        let held = self.shard.holds(&case.id);
        self.positions.extend(held.then_some(*count));
        *count += 1;
        held
    }

    /// Whether no case was selected for any shard.
    pub fn is_of_nothing(&self) -> bool {
        self.suite.0 == 0
    }
}

/// What the shards of one run have in common. They are built on different machines, so it goes by
/// content alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Identity {
    pub package: String,
    pub suite: String,
    version: String,
    cases: Digest,
    spec: Option<Digest>,
    agents: Digest,
    snapshot: Digest,
    settings: Digest,
    /// Covers the files that git tracks. `None` outside a repository.
    pub sources: Option<Digest>,
}

impl Identity {
    /// The first thing in which the two differ.
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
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

/// All that a merge needs of a shard, besides its report and journal. It is written last, so a
/// shard that was killed has none.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Note {
    format: u32,
    pub shard: Shard,
    pub identity: Identity,
    /// Goes with the cases of `terms`.
    pub positions: Vec<usize>,
    pub terms: Terms,
    /// Whether the command line chose other cases than the default ones.
    pub filtered: bool,
    #[serde(default)]
    pub allow_no_passes: bool,
    /// Why it stopped early.
    pub halt: Option<String>,
    /// The arguments with which cargo finds the suite.
    pub target: String,
}

impl Note {
    pub fn read(folder: &Path) -> io::Result<Self> {
        let text = fs::read_to_string(folder.join(SHARD_NOTE))?;
        version::check(&text, FORMAT)?;
        Ok(serde_json::from_str(&text)?)
    }
}

impl Session<'_> {
    /// Refuses a shard that no merge could use. Otherwise gives its identity, which is taken before
    /// an agent can touch a file.
    pub(super) fn identify(
        &self,
        spec: Option<&Spec>,
        snapshots: Digest,
    ) -> Result<Option<Identity>, Invalid> {
        let Some(slice) = &self.request.slice else { return Ok(None) };
        if self.settings.run.rescore.is_some() {
            return Err(Invalid("set FORGE_RESCORE or FORGE_SHARD, not both".into()));
        }
        // Nearly all such shards are empty, and green. The action merges those that it asks for.
        let (shards, cases) = (usize::from(slice.shard.count().get()), slice.suite.0);
        if shards > cases.max(SHARDS_OF_ANY_SUITE) && self.settings.base.is_none() {
            return Err(Invalid(format!(
                "FORGE_SHARD: {shards} shards are more than there are cases"
            )));
        }
        if self.agents.baseline.is_none() && self.accepted.is_none() {
            let record = self.package.command("INSTA_UPDATE=always cargo test");
            return Err(Invalid(format!(
                "there is no baseline agent and no snapshot, and a shard records none; run `{record}`"
            )));
        }
        let (candidate, gate) = (self.agents.candidate, &self.settings.gate);
        let settings = (gate, &gate.accepts, self.settings.run.timeout);
        let settings = serde_json::to_vec(&settings).map_err(|error| Invalid(error.to_string()))?;
        Ok(Some(Identity {
            package: self.package.compiled.package.into(),
            suite: self.package.suite().into(),
            version: env!("CARGO_PKG_VERSION").into(),
            cases: slice.suite.1,
            spec: spec.map(|spec| Digest::of_lines(spec.text())),
            agents: Digest::of(self.agents.baseline_identity().unwrap_or_default())
                .and(candidate.name)
                .and(candidate.definition),
            snapshot: snapshots,
            settings: Digest::of(settings),
            sources: tracked(&self.package.root),
        }))
    }

    /// Leaves a shard's note for the merge.
    pub(super) fn leave_shard_note(&self, halt: Option<String>) -> io::Result<()> {
        let (Some(slice), Some(identity)) = (&self.request.slice, self.identity.clone()) else {
            return Ok(());
        };
        let note = Note {
            format: FORMAT,
            shard: slice.shard,
            identity,
            positions: slice.positions.clone(),
            terms: self.gate.terms(),
            filtered: self.request.partial,
            allow_no_passes: self.settings.run.allow_no_passes,
            halt,
            target: self.package.command("").trim_start().into(),
        };
        whole_file::write(self.folder.path.join(SHARD_NOTE), serde_json::to_vec(&note)?)
    }

    /// Makes `report` that of a shard. `noted` is what came of leaving the note.
    pub(super) fn conclude_shard(&self, report: &mut Report, noted: io::Result<()>) {
        let Some(slice) = &self.request.slice else { return };
        (report.shard, report.partial, report.difference) = (Some(slice.shard), true, None);
        report.suggest("merge", "forge-harness merge <the folders of all shards>".into());
        if let Err(error) = noted {
            report.invalidate(format!("can't write {SHARD_NOTE}: {error}"));
        }
    }
}

/// A digest of the commit's files, and of the changes made to them since.
fn tracked(root: &Path) -> Option<Digest> {
    let commands = ["rev-parse HEAD^{tree}", "diff-index --binary --full-index HEAD"];
    commands.into_iter().try_fold(Digest::default(), |all, words| Some(all.and(git(root, words)?)))
}
