//! The `secrets` input. Unlike a step's `env`, it reaches neither builds nor GitHub's own actions.

use std::{collections::BTreeMap, env};

use anyhow::{Context, Result};

use super::runner::variable;

/// The variable in which the input arrives.
pub const INPUT: &str = "INPUT_SECRETS";

/// Values by name. They may be keys, so they are neither stored nor shown.
pub type Variables = BTreeMap<String, String>;

/// The variables that the input sets.
pub fn given() -> Result<Variables> {
    parse(&variable(INPUT).unwrap_or_default())
}

/// The variables that a suite will find: the job's, and over them the input's.
pub fn with_environment() -> Result<Variables> {
    let own = env::vars_os().filter_map(|(name, value)| {
        Some((name.into_string().ok()?, value.to_string_lossy().into_owned()))
    });
    Ok(own.chain(given()?).collect())
}

fn parse(text: &str) -> Result<Variables> {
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
