//! `forge.toml`, and the `FORGE_<KEY>` variables that override it.

use std::{
    collections::BTreeMap,
    env, fs, io,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Duration,
};

use forge_harness_agent::calls::{self, Budget, CacheMode, CacheSettings, Price, Retry};
use forge_harness_core::near_miss;
use forge_harness_dataset::field_names;
use forge_harness_gate::{Accept, Policy};
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, Error as _},
};
use toml::{Spanned, Table, Value};

use super::{Invalid, base::Base, variables};

pub(super) const FILE: &str = "forge.toml";
/// The settings that name a run. In the file they would keep every later run from asking the agent.
const RUN_IDS: [&str; 2] = ["resume", "rescore"];

/// All settings. Each key of the file has its variable, and so has each key of `[budget]` and `[retry]`.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub run: RunSettings,
    pub gate: Policy,
    /// Where `gate` is the base branch's.
    pub base: Option<Base>,
    /// Whether to resume a run whatever files and variables have changed.
    pub resume_anyway: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub struct RunSettings {
    pub concurrency: Option<NonZeroUsize>,
    #[serde(deserialize_with = "time")]
    pub timeout: Duration,
    pub trial_retries: u32,
    pub spec: Option<PathBuf>,
    pub report: Option<PathBuf>,
    pub keep_runs: NonZeroUsize,
    /// Whether a baseline may pass nothing.
    pub allow_no_passes: bool,
    /// The id of a run to go on with, or `last`.
    pub resume: Option<String>,
    /// The id of a run whose replies to score again, or `last`.
    pub rescore: Option<String>,
    accept: Vec<Accept>,
    #[cfg(feature = "http")]
    pub pairwise: Option<super::PairwiseSettings>,
    budget: Budget,
    cache: CacheMode,
    cache_dir: PathBuf,
    #[serde(deserialize_with = "time")]
    cache_expiry: Duration,
    prices: BTreeMap<String, Price>,
    retry: Retry,
}

impl Default for RunSettings {
    fn default() -> Self {
        let cache = CacheSettings::default();
        Self {
            concurrency: None,
            timeout: Duration::from_secs(300),
            trial_retries: 2,
            spec: None,
            report: None,
            keep_runs: const { NonZeroUsize::new(20).unwrap() },
            allow_no_passes: false,
            resume: None,
            rescore: None,
            accept: Vec::new(),
            #[cfg(feature = "http")]
            pairwise: None,
            budget: Budget::default(),
            cache: cache.mode,
            cache_dir: cache.dir,
            cache_expiry: cache.expiry,
            prices: BTreeMap::new(),
            retry: Retry::default(),
        }
    }
}

impl RunSettings {
    /// The settings of model calls.
    pub fn calls(&self, root: &Path) -> calls::Settings {
        let (mode, dir, expiry) = (self.cache, root.join(&self.cache_dir), self.cache_expiry);
        let cache = CacheSettings { mode, dir, expiry };
        calls::Settings {
            budget: self.budget,
            cache,
            prices: self.prices.clone(),
            retry: self.retry,
        }
    }
}

/// One setting, and where it was given.
struct Given {
    origin: String,
    value: Value,
}

impl Settings {
    /// Reads the package's file, which is optional, and the environment.
    pub fn load(root: &Path) -> Result<Self, Invalid> {
        let text = read_file(root)?;
        let given = from_file(&text, &keys())?;
        if let Some((key, Given { origin, .. })) =
            RUN_IDS.iter().find_map(|&key| given.get_key_value(key))
        {
            let variable = variables::of(key);
            return Err(Invalid(format!(
                "{origin}: `{key}` is for one run; set {variable} instead"
            )));
        }
        let of_tables =
            tables().flat_map(|(table, keys)| keys.iter().map(move |key| format!("{table}_{key}")));
        let names: Vec<_> = keys().into_iter().map(String::from).chain(of_tables).collect();
        variables::refuse_near_misses(&names)?;
        variables::refuse_committed(root)?;

        let mut settings = Self::parse(&text, |name| env::var(name).ok())?;
        let anyway = env::var("FORGE_RESUME_ANYWAY").unwrap_or_default();
        settings.resume_anyway = !["", "0", "false"].contains(&&*anyway);
        settings.hold_to_base(root, &text)?;
        Ok(settings)
    }

    /// Where a copy of the report is wanted, even if other settings are wrong.
    pub fn report_path(root: &Path) -> Option<PathBuf> {
        let in_file =
            || Some(read_file(root).ok()?.parse::<Table>().ok()?.get("report")?.as_str()?.into());
        env::var_os("FORGE_REPORT").filter(|path| !path.is_empty()).or_else(in_file).map(Into::into)
    }

    pub(super) fn parse(
        text: &str,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, Invalid> {
        let keys = keys();
        let mut given = from_file(text, &keys)?;
        let read = |key: &str| {
            let origin = variables::of(key);
            let text = variable(&origin).filter(|text| !text.is_empty())?;
            // The start of an id can look like a number.
            let value = text.parse().ok().filter(|_| !RUN_IDS.contains(&key));
            Some(Given { origin, value: value.unwrap_or(Value::String(text)) })
        };
        given.extend(keys.into_iter().filter_map(|key| Some((key.to_owned(), read(key)?))));
        for (table, keys) in tables() {
            for key in keys {
                let Some(Given { origin, value }) = read(&format!("{table}_{key}")) else {
                    continue;
                };
                let earlier = given.remove(table).and_then(|given| given.value.try_into().ok());
                let mut values: Table = earlier.unwrap_or_default();
                values.insert((*key).into(), value);
                given.insert(table.into(), Given { origin, value: values.into() });
            }
        }
        let (mut run, mut gate): (RunSettings, Policy) = (section(&given)?, section(&given)?);
        gate.accepts = std::mem::take(&mut run.accept);
        gate.validate().map_err(|error| {
            let key = error.key.split('.').next().and_then(|key| given.get(key));
            Invalid(format!("{}: {error}", key.map_or(FILE, |given| &given.origin)))
        })?;
        Ok(Self { run, gate, ..Self::default() })
    }
}

fn keys() -> Vec<&'static str> {
    let mut keys = [field_names::<RunSettings>(), field_names::<Policy>()].concat();
    keys.sort_unstable();
    keys
}

/// The tables whose keys have variables of their own.
fn tables() -> impl Iterator<Item = (&'static str, &'static [&'static str])> {
    [("budget", field_names::<Budget>()), ("retry", field_names::<Retry>())].into_iter()
}

pub(super) fn read_file(folder: &Path) -> Result<String, Invalid> {
    match fs::read_to_string(folder.join(FILE)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        read => read.map_err(|error| Invalid(format!("can't read {FILE}: {error}"))),
    }
}

fn from_file(text: &str, keys: &[&str]) -> Result<BTreeMap<String, Given>, Invalid> {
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
        Ok((key, Given { origin, value }))
    });
    entries.collect()
}

/// The settings that are fields of `T`. They are added one at a time, to know which one is wrong.
fn section<T: DeserializeOwned + Default>(given: &BTreeMap<String, Given>) -> Result<T, Invalid> {
    let (mut table, mut section) = (Table::new(), T::default());
    for (key, Given { origin, value }) in given {
        if field_names::<T>().contains(&key.as_str()) {
            table.insert(key.clone(), value.clone());
            section = T::deserialize(table.clone())
                .map_err(|error| Invalid(format!("{origin}: bad `{key}`: {}", error.message())))?;
        }
    }
    Ok(section)
}

fn time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let time = String::deserialize(deserializer)
        .ok()
        .and_then(|text| humantime::parse_duration(&text).ok().filter(|time| !time.is_zero()));
    time.ok_or_else(|| D::Error::custom(r#"expected a time above 0 with its unit, such as "90s""#))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str, variables: &[(&str, &str)]) -> Result<Settings, String> {
        let variable = |name: &str| {
            variables.iter().find(|(known, _)| *known == name).map(|(_, value)| value.to_string())
        };
        Settings::parse(text, variable).map_err(|error| error.0)
    }

    #[test]
    fn variables_override_the_file() {
        let variables = [("FORGE_TIMEOUT", "90s"), ("FORGE_RERUNS", "off"), ("FORGE_OTHER", "x")];
        let settings = parse("\u{feff}timeout = '1s'\r\nconcurrency = 4\r\n", &variables).unwrap();
        assert_eq!(settings.run.timeout, Duration::from_secs(90));
        assert_eq!(settings.run.concurrency, NonZeroUsize::new(4));
        assert!(!settings.gate.reruns);
    }

    #[test]
    fn a_variable_sets_one_key_of_a_table() {
        let variables = [("FORGE_BUDGET_CALLS", "7"), ("FORGE_CACHE", "off")];
        let settings = parse("[budget]\ncalls = 1\ndollars = 2", &variables).unwrap();
        let calls = settings.run.calls(Path::new("."));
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
