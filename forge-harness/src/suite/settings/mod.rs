//! `forge.toml`, and the `FORGE_<KEY>` variables that override it.

mod base;
mod parse;
mod run;
mod variables;

use std::{
    env,
    path::{Path, PathBuf},
};

use base::BaseBranch;
#[cfg(feature = "http")]
pub use run::PairwiseSettings;
use run::RunSettings;

use super::Invalid;
use forge_harness_gate::Policy;

/// All settings. Each key of the file has a variable, as has each key of `[budget]` and `[retry]`.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub run: RunSettings,
    pub gate: Policy,
    /// Set if the run is held to a base branch, whose policy `gate` then is.
    pub base: Option<BaseBranch>,
    /// Whether to resume a run even if files and variables have changed.
    pub resume_anyway: bool,
}

impl Settings {
    /// Reads the package's file, which is optional, and the environment.
    pub fn load(root: &Path) -> Result<Self, Invalid> {
        let text = parse::read_file(root)?;
        parse::refuse_run_ids(&text)?;
        variables::refuse_near_misses(&parse::variable_keys())?;
        variables::refuse_committed(root)?;
        let (mut run, mut gate) = parse::parse(&text, |name| env::var(name).ok())?;
        let base = variables::value("FORGE_BASE")
            .map(|folder| BaseBranch::impose(root.join(folder), &text, &mut run, &mut gate))
            .transpose()?;
        let anyway = env::var("FORGE_RESUME_ANYWAY").unwrap_or_default();
        Ok(Self { run, gate, base, resume_anyway: !["", "0", "false"].contains(&&*anyway) })
    }

    /// The setting `report` alone, so that a report can be left even if other settings are wrong.
    pub fn report_path(root: &Path) -> Option<PathBuf> {
        let in_file = || {
            let table: toml::Table = parse::read_file(root).ok()?.parse().ok()?;
            Some(table.get("report")?.as_str()?.into())
        };
        variables::value("FORGE_REPORT").or_else(in_file).map(Into::into)
    }
}
