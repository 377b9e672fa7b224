//! Merges `forge.toml` with its variables, and says which of them holds a bad value.

use std::{collections::BTreeMap, fs, io, path::Path};

use forge_harness_agent::__private::{Budget, RetrySettings};
use forge_harness_core::near_miss;
use forge_harness_dataset::field_names;
use forge_harness_gate::Policy;
use serde::de::DeserializeOwned;
use toml::{Spanned, Table, Value};

use super::{run::RunSettings, variables};
use crate::suite::Invalid;

pub const FILE: &str = "forge.toml";
/// The settings that name a run. In the file they would keep every later run from asking the agent.
const RUN_IDS: [&str; 2] = ["resume", "rescore"];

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
        let origin = variables::of(key);
        let text = variable(&origin).filter(|text| !text.is_empty())?;
        // A run id stays text, although its start can look like a number.
        let value = text.parse().ok().filter(|_| !RUN_IDS.contains(&key));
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
    let (origin, variable) = (&given.origin, variables::of(key));
    Err(Invalid(format!("{origin}: `{key}` is for one run; set {variable} instead")))
}

/// The keys that have a variable, such as `timeout` and `budget_calls`.
pub fn variable_keys() -> Vec<String> {
    let of_tables =
        tables().flat_map(|(table, keys)| keys.iter().map(move |key| format!("{table}_{key}")));
    keys().into_iter().map(String::from).chain(of_tables).collect()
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
            let hint = near_miss(&key, keys.iter().copied())
                .map(|key| format!(" (did you mean `{key}`?)"));
            let (hint, keys) = (hint.unwrap_or_default(), keys.join(", "));
            return Err(Invalid(format!(
                "{origin}: unknown key `{key}`{hint}; the keys are {keys}"
            )));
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
