//! Merges `forge.toml` with its variables, and says which of them is misspelt or holds a bad value.

use std::{collections::BTreeMap, env, ffi::OsString, fs, io, path::Path};

use forge_harness_agent::__private::{Budget, RetrySettings};
use forge_harness_core::near_miss;
use forge_harness_dataset::field_names;
use forge_harness_gate::Policy;
use serde::de::DeserializeOwned;
use toml::{Spanned, Table, Value};

use super::RunSettings;
use crate::suite::Invalid;

pub const FILE: &str = "forge.toml";
/// The settings that name a run. In the file they would keep every later run from asking the agent.
const RUN_IDS: [&str; 2] = ["resume", "rescore"];
/// Like a run id, these stay text although they can look like a number or a truth value.
const TEXTS: [&str; 4] = ["against", "base_setup", "base_dir", "recordings_dir"];

/// A setting's value, and the line or the variable that gave it.
struct RawSetting {
    origin: String,
    value: Value,
}

/// Parses the file's `text`, with the overrides that `variable` looks up.
pub fn parse(
    text: &str,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<(RunSettings, Policy), Invalid> {
    let keys = keys();
    let mut given = from_file(text, &keys)?;
    let read = |key: &str| {
        let origin = variable_of(key);
        let text = variable(&origin).filter(|text| !text.is_empty())?;
        let value = text.parse().ok().filter(|_| !RUN_IDS.contains(&key) && !TEXTS.contains(&key));
        Some(RawSetting { origin, value: value.unwrap_or(Value::String(text)) })
    };
    given.extend(keys.into_iter().filter_map(|key| Some((key.to_owned(), read(key)?))));
    for (table, keys) in tables() {
        for key in keys {
            let Some(RawSetting { origin, value }) = read(&format!("{table}_{key}")) else {
                continue;
            };
            let earlier = given.remove(table).and_then(|given| given.value.try_into().ok());
            let mut values: Table = earlier.unwrap_or_default();
            values.insert((*key).into(), value);
            given.insert(table.into(), RawSetting { origin, value: values.into() });
        }
    }
    let (mut run, mut gate): (RunSettings, Policy) = (section(&given)?, section(&given)?);
    gate.accepts = std::mem::take(&mut run.accept);
    gate.validate().map_err(|error| {
        let key = error.key.split('.').next().and_then(|key| given.get(key));
        Invalid(format!("{}: {error}", key.map_or(FILE, |given| &given.origin)))
    })?;
    Ok((run, gate))
}

/// Refuses a file that sets what only a variable may.
pub fn refuse_run_ids(text: &str) -> Result<(), Invalid> {
    let given = from_file(text, &keys())?;
    let Some((key, given)) = RUN_IDS.iter().find_map(|&key| given.get_key_value(key)) else {
        return Ok(());
    };
    let (origin, variable) = (&given.origin, variable_of(key));
    Err(Invalid(format!("{origin}: `{key}` is for one run; set {variable} instead")))
}

fn keys() -> Vec<&'static str> {
    let mut keys = [field_names::<RunSettings>(), field_names::<Policy>()].concat();
    keys.sort_unstable();
    keys
}

/// The tables whose keys have variables of their own.
fn tables() -> impl Iterator<Item = (&'static str, &'static [&'static str])> {
    [("budget", field_names::<Budget>()), ("retry", field_names::<RetrySettings>())].into_iter()
}

/// The text of the folder's `forge.toml`, which is empty if there is none.
pub fn read_file(folder: &Path) -> Result<String, Invalid> {
    match fs::read_to_string(folder.join(FILE)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        read => read.map_err(|error| Invalid(format!("can't read {FILE}: {error}"))),
    }
}

fn from_file(text: &str, keys: &[&str]) -> Result<BTreeMap<String, RawSetting>, Invalid> {
    let at = |offset: usize| {
        format!("{FILE}:{}", text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1)
    };
    let table: BTreeMap<Spanned<String>, Value> = toml::from_str(text).map_err(|error| {
        Invalid(format!("{}: {}", at(error.span().unwrap_or(0..0).start), error.message()))
    })?;
    let entries = table.into_iter().map(|(key, value)| {
        let (origin, key) = (at(key.span().start), key.into_inner());
        if !keys.contains(&key.as_str()) {
            let keys: Vec<_> = keys.iter().copied().filter(|key| !RUN_IDS.contains(key)).collect();
            let meant = near_miss(&key, keys.iter().copied());
            let hint = meant.map_or(String::new(), |key| format!(" (did you mean `{key}`?)"));
            let why = format!("unknown key `{key}`{hint}; the keys are {}", keys.join(", "));
            return Err(Invalid(format!("{origin}: {why}")));
        }
        Ok((key, RawSetting { origin, value }))
    });
    entries.collect()
}

/// Deserializes the settings that are fields of `T`, adding one at a time to learn which is wrong.
fn section<T: DeserializeOwned + Default>(
    given: &BTreeMap<String, RawSetting>,
) -> Result<T, Invalid> {
    let (mut table, mut section) = (Table::new(), T::default());
    for (key, RawSetting { origin, value }) in given {
        if field_names::<T>().contains(&key.as_str()) {
            table.insert(key.clone(), value.clone());
            section = T::deserialize(table.clone())
                .map_err(|error| Invalid(format!("{origin}: bad `{key}`: {}", error.message())))?;
        }
    }
    Ok(section)
}

/// The variables that keep a run from judging the whole suite afresh.
const FOR_ONE_RUN: [&str; 6] = ["record", "resume", "resume_anyway", "rescore", "shard", "tags"];
/// The other variables that have no key in `forge.toml`.
const WITHOUT_KEY: [&str; 4] = ["withheld", "base", "plan", "openai_protocol"];
/// The tables for which a user may guess a variable `FORGE_<TABLE>_<KEY>`.
const TABLES: [&str; 5] = ["budget", "min_scorer_score", "min_tag_score", "pairwise", "prices"];

pub fn variable_of(key: &str) -> String {
    format!("FORGE_{}", key.to_uppercase())
}

/// The value of a variable, unless it is unset or empty.
pub fn variable_value(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// Other tools use `FORGE_` variables too, so only near misses of our own are refused.
pub fn refuse_near_misses() -> Result<(), Invalid> {
    let of_tables =
        tables().flat_map(|(table, keys)| keys.iter().map(move |key| format!("{table}_{key}")));
    let keys: Vec<_> = keys().into_iter().map(String::from).chain(of_tables).collect();
    let keys = || keys.iter().map(String::as_str).chain(FOR_ONE_RUN).chain(WITHOUT_KEY);
    for (name, value) in env::vars_os().filter(|(_, value)| !value.is_empty()) {
        let (name, lower) = (name.to_string_lossy(), name.to_string_lossy().to_lowercase());
        let Some(key) = lower.strip_prefix("forge_") else { continue };
        // Windows finds a variable whatever its case.
        if keys().any(|known| known == key) && (cfg!(windows) || name == variable_of(key)) {
            let is_text = value.to_str().is_some() || ["base", "plan"].contains(&key);
            is_text.then_some(()).ok_or_else(|| Invalid(format!("{name} is not UTF-8")))?;
            continue;
        }
        let key = key.strip_prefix("harness_").unwrap_or(key);
        let table = || TABLES.into_iter().find(|table| key.starts_with(&format!("{table}_")));
        if let Some(meant) = near_miss(key, keys()).or_else(table) {
            return Err(Invalid(format!(
                "{name} is no setting; did you mean {}?",
                variable_of(meant)
            )));
        }
    }
    Ok(())
}

/// Refuses a one-run variable in the `[env]` of a `.cargo/config.toml`, which sets it for all runs.
pub fn refuse_committed(root: &Path) -> Result<(), Invalid> {
    for name in
        FOR_ONE_RUN.map(variable_of).into_iter().filter(|name| variable_value(name).is_some())
    {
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

#[cfg(test)]
mod tests {
    use std::{num::NonZeroUsize, time::Duration};

    use forge_harness_agent::__private::CacheMode;

    use super::*;

    fn parse(text: &str, variables: &[(&str, &str)]) -> Result<(RunSettings, Policy), String> {
        let variable = |name: &str| {
            variables.iter().find(|(known, _)| *known == name).map(|(_, value)| value.to_string())
        };
        super::parse(text, variable).map_err(|error| error.0)
    }

    #[test]
    fn variables_override_the_file() {
        let variables = [("FORGE_TIMEOUT", "90s"), ("FORGE_RERUNS", "off"), ("FORGE_OTHER", "x")];
        let (run, gate) =
            parse("\u{feff}timeout = '1s'\r\nconcurrency = 4\r\n", &variables).unwrap();
        assert_eq!(run.timeout, Duration::from_secs(90));
        assert_eq!(run.concurrency, NonZeroUsize::new(4));
        assert!(!gate.reruns);
    }

    #[test]
    fn a_variable_sets_one_key_of_a_table() {
        let variables = [("FORGE_BUDGET_CALLS", "7"), ("FORGE_CACHE", "off")];
        let (run, _) = parse("[budget]\ncalls = 1\ndollars = 2", &variables).unwrap();
        let calls = run.calls(Path::new("."));
        assert_eq!((calls.budget.calls, calls.budget.dollars), (Some(7), Some(2.0)));
        assert_eq!(calls.cache.mode, CacheMode::Off);
    }

    #[test]
    fn errors_name_the_place() {
        let unknown = parse("\nroundz = 2", &[]).unwrap_err();
        assert!(unknown.starts_with("forge.toml:2: unknown key `roundz`"), "{unknown}");
        assert!(unknown.contains("rounds, "), "{unknown}");
        assert!(parse("\n\nrounds = ", &[]).unwrap_err().starts_with("forge.toml:3: "));
        assert!(parse("\nrounds = 0", &[]).unwrap_err().starts_with("forge.toml:2: `rounds` must"));
        for (name, value) in [("FORGE_TIMEOUT", "90"), ("FORGE_CONCURRENCY", "0")] {
            assert!(parse("", &[(name, value)]).unwrap_err().starts_with(name));
        }
    }
}
