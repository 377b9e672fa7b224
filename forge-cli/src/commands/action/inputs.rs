//! The action's inputs. They arrive as variables, so that no shell reads them.

use std::{collections::BTreeMap, env, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use forge_harness_gate::Shard;
use serde::{Deserialize, Serialize};

use super::runner::variable;

/// Where the `secrets` input arrives. Unlike a step's `env`, it reaches neither builds nor GitHub's own
/// actions.
pub const SECRETS_VARIABLE: &str = "INPUT_SECRETS";

#[derive(Debug, Serialize, Deserialize)]
pub struct ActionInputs {
    /// Distinguishes this use of the action from others in comments, artifacts and caches.
    pub name: String,
    pub mode: JobMode,
    pub folder: PathBuf,
    pub suites: Vec<String>,
    pub retired: Vec<String>,
    pub features: Vec<String>,
    pub reuse: bool,
    pub comment: bool,
    /// Paths that no verdict depends on.
    pub ignore: Vec<String>,
    /// Anything else that verdicts do depend on.
    pub key: String,
}

/// What a job was asked to do.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum JobMode {
    /// Runs every case.
    Whole,
    Shard(Shard),
    /// Gives the verdict of the shards that other jobs ran.
    Merge,
    /// Judges, and then records the snapshot afresh in the checkout.
    Record,
    /// Comments on what an earlier job uploaded. It runs and restores nothing.
    Publish,
}

impl ActionInputs {
    pub fn from_env() -> Result<Self> {
        let name = text("name");
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        ensure!(is_plain && !name.is_empty(), "`name` must be letters, digits, `_` and `-`");
        let shard = variable("INPUT_SHARD").map(|text| text.parse()).transpose();
        let mut asked = Vec::from_iter(shard.context("bad `shard`")?.map(JobMode::Shard));
        for (input, mode) in
            [("merge", JobMode::Merge), ("record", JobMode::Record), ("publish", JobMode::Publish)]
        {
            asked.extend(switch(input)?.then_some(mode));
        }
        let mode = match asked[..] {
            [] => JobMode::Whole,
            [mode] => mode,
            _ => bail!("give only one of `shard`, `merge`, `record` and `publish`"),
        };
        let ignore = text("ignore");
        let ignore = ignore.lines().map(str::trim).filter(|line| !line.is_empty());
        Ok(Self {
            name,
            mode,
            folder: text("working-directory").into(),
            suites: words("suites"),
            retired: words("retired"),
            features: words("features"),
            reuse: switch("reuse")? && mode != JobMode::Record,
            comment: switch("comment")?,
            ignore: ignore.map(Into::into).collect(),
            key: text("key"),
        })
    }
}

fn text(input: &str) -> String {
    let name = format!("INPUT_{}", input.to_uppercase().replace('-', "_"));
    variable(&name).unwrap_or_default().trim().into()
}

fn words(input: &str) -> Vec<String> {
    text(input).replace(',', " ").split_whitespace().map(Into::into).collect()
}

fn switch(input: &str) -> Result<bool> {
    text(input).parse().with_context(|| format!("bad `{input}`"))
}

/// Values by name. They may be keys, so they are neither stored nor shown.
pub type Variables = BTreeMap<String, String>;

/// The variables that a suite will find: the job's, and over them the `secrets`.
pub fn suite_variables() -> Result<Variables> {
    let own = env::vars_os().filter_map(|(name, value)| {
        Some((name.into_string().ok()?, value.to_string_lossy().into_owned()))
    });
    Ok(own.chain(secrets()?).collect())
}

/// The variables that the `secrets` input sets.
pub fn secrets() -> Result<Variables> {
    let text = variable(SECRETS_VARIABLE).unwrap_or_default();
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty());
    lines
        .map(|(line, number)| {
            let pair = line.split_once('=').filter(|(name, _)| is_name(name));
            let (name, value) = pair.with_context(|| {
                format!(
                    "line {number} of `secrets` is not NAME=value; \
                     give a secret that has several lines in the step's `env`"
                )
            })?;
            Ok((name.into(), value.into()))
        })
        .collect()
}
