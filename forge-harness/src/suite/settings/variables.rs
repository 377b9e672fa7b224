//! Refuses `FORGE_` variables that are misspelt, or that are meant for one run and set for all.

use std::{env, ffi::OsString, fs, path::Path};

use forge_harness_core::near_miss;
use toml::Table;

use crate::suite::Invalid;

/// The variables that keep a run from judging the whole suite afresh.
const FOR_ONE_RUN: [&str; 5] = ["resume", "resume_anyway", "rescore", "shard", "tags"];
/// The other variables that have no key in `forge.toml`.
const WITHOUT_KEY: [&str; 3] = ["base", "plan", "openai_protocol"];
/// The tables for which a user may guess a variable `FORGE_<TABLE>_<KEY>`.
const TABLES: [&str; 5] = ["budget", "min_scorer_score", "min_tag_score", "pairwise", "prices"];

/// The name of a setting's variable.
pub fn of(key: &str) -> String {
    format!("FORGE_{}", key.to_uppercase())
}

/// The value of a variable, unless it is unset or empty.
pub fn value(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// Other tools use `FORGE_` variables too, so only near misses of our own are refused.
pub fn refuse_near_misses(keys: &[String]) -> Result<(), Invalid> {
    let keys = || keys.iter().map(String::as_str).chain(FOR_ONE_RUN).chain(WITHOUT_KEY);
    for (name, value) in env::vars_os().filter(|(_, value)| !value.is_empty()) {
        let (name, lower) = (name.to_string_lossy(), name.to_string_lossy().to_lowercase());
        let Some(key) = lower.strip_prefix("forge_") else { continue };
        // Windows finds a variable whatever its case.
        if keys().any(|known| known == key) && (cfg!(windows) || name == of(key)) {
            let is_text = value.to_str().is_some() || ["base", "plan"].contains(&key);
            is_text.then_some(()).ok_or_else(|| Invalid(format!("{name} is not UTF-8")))?;
            continue;
        }
        let key = key.strip_prefix("harness_").unwrap_or(key);
        let table = || TABLES.into_iter().find(|table| key.starts_with(&format!("{table}_")));
        if let Some(meant) = near_miss(key, keys()).or_else(table) {
            return Err(Invalid(format!("{name} is no setting; did you mean {}?", of(meant))));
        }
    }
    Ok(())
}

/// Refuses a one-run variable in the `[env]` of a `.cargo/config.toml`, which sets it for all runs.
pub fn refuse_committed(root: &Path) -> Result<(), Invalid> {
    for name in FOR_ONE_RUN.map(of).into_iter().filter(|name| value(name).is_some()) {
        let files = [".cargo/config.toml", ".cargo/config"];
        let mut files = root.ancestors().flat_map(|folder| files.map(|file| folder.join(file)));
        let sets_it = |file: &Path| {
            let table: Table = fs::read_to_string(file).ok()?.parse().ok()?;
            table.get("env")?.get(&name).map(drop)
        };
        if let Some(file) = files.find(|file| sets_it(file).is_some()) {
            let file = file.display();
            return Err(Invalid(format!("{file}: {name} is for one run; set it in the command")));
        }
    }
    Ok(())
}
