//! What a shard tells the merge about itself.

use std::path::Path;

use forge_harness_core::{Digest, Format, Git};
use forge_harness_gate::Gate;
use forge_harness_store::shards::{ShardIdentity, ShardNote};

use super::config::RunConfig;
use crate::suite::Invalid;

/// Any suite may be split into this many shards, along with larger ones. More need as many cases.
const SHARDS_OF_ANY_SUITE: usize = 64;

/// The identity of a run that is a shard, taken before an agent can touch a file. Refuses a shard
/// that no merge could use.
pub fn identify(config: &RunConfig) -> Result<Option<ShardIdentity>, Invalid> {
    let RunConfig { package, settings, agents, .. } = config;
    let Some(slice) = &config.request.slice else { return Ok(None) };
    if settings.run.rescore.is_some() {
        return Err(Invalid("set FORGE_RESCORE or FORGE_SHARD, not both".into()));
    }
    // Nearly all such shards would be empty, and pass. The action always merges, so it is exempt.
    let shards = usize::from(slice.shard.count().get());
    if shards > slice.suite_cases.max(SHARDS_OF_ANY_SUITE) && settings.base.is_none() {
        return Err(Invalid(format!("FORGE_SHARD: {shards} shards are more than there are cases")));
    }
    if !config.has_baseline() {
        let record = format!(
            "INSTA_UPDATE=always {}",
            forge_harness_store::report::run_command(&package.target())
        );
        return Err(Invalid(format!(
            "there is no baseline agent and no snapshot, and a shard records none; run `{record}`"
        )));
    }
    let settings = (&settings.gate, &settings.gate.accepts, settings.run.timeout);
    let settings = serde_json::to_vec(&settings).map_err(|error| Invalid(error.to_string()))?;
    Ok(Some(ShardIdentity {
        package: package.name.into(),
        suite: package.suite().into(),
        version: env!("CARGO_PKG_VERSION").into(),
        cases: slice.suite_digest,
        spec: config.spec.as_ref().map(|spec| Digest::of_lines(spec.text())),
        agents: Digest::of(agents.baseline_identity().unwrap_or_default())
            .and(agents.candidate.name)
            .and(agents.candidate.definition),
        snapshot: config.snapshots.digest,
        settings: Digest::of(settings),
        sources: tracked_files(&package.root),
        base: config.inputs.base,
    }))
}

/// The note for the merge, if the run is a shard. `stop` is why it stopped early.
pub fn note(
    config: &RunConfig,
    identity: ShardIdentity,
    gate: &Gate,
    stop: Option<String>,
) -> Option<ShardNote> {
    let slice = config.request.slice.as_ref()?;
    Some(ShardNote {
        format: Format,
        shard: slice.shard,
        identity,
        positions: slice.positions.clone(),
        gate: gate.inputs(),
        filtered: config.request.partial,
        allow_no_passes: config.settings.run.allow_no_passes,
        halt: stop,
        target: config.package.target(),
    })
}

/// A digest of the commit's files, and of the changes made to them since.
fn tracked_files(root: &Path) -> Option<Digest> {
    let printed = |words| Git::at(root).run(words, &[]).ok();
    let tree = printed("rev-parse HEAD^{tree}")?;
    Some(Digest::of(tree).and(printed("diff-index --binary --full-index HEAD")?))
}
