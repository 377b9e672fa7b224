//! `forge.toml`, and the `FORGE_<KEY>` variables that override it.

mod parse;

use std::{
    collections::{BTreeMap, BTreeSet},
    env, mem,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Duration,
};

use forge_harness_agent::{
    __private::{Budget, CacheMode, CacheSettings, CallSettings, RetrySettings},
    calls::Price,
};
use forge_harness_dataset::field_names;
use forge_harness_gate::{Accept, Policy};
use forge_harness_store::report::BarChange;
use parse::{FILE, parse, read_file, variable_of, variable_value};
use serde::{Deserialize, Deserializer, de::Error as _};
use toml::{Table, Value};

use super::Invalid;
use crate::exchanges::Masks;

/// All settings. Each key of the file has a variable, as has each key of `[budget]` and `[retry]`.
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
        let text = read_file(root)?;
        parse::refuse_run_ids(&text)?;
        parse::refuse_near_misses()?;
        parse::refuse_committed(root)?;
        let (mut run, mut gate) = parse(&text, |name| env::var(name).ok())?;
        let base = variable_value("FORGE_BASE")
            .map(|folder| BaseBranch::impose(root.join(folder), &text, &mut run, &mut gate))
            .transpose()?;
        let anyway = env::var("FORGE_RESUME_ANYWAY").unwrap_or_default();
        Ok(Self { run, gate, base, resume_anyway: !["", "0", "false"].contains(&&*anyway) })
    }

    /// The setting `report` alone, so that a report can be left even if other settings are wrong.
    pub fn report_path(root: &Path) -> Option<PathBuf> {
        let in_file = || {
            let table: toml::Table = read_file(root).ok()?.parse().ok()?;
            Some(table.get("report")?.as_str()?.into())
        };
        variable_value("FORGE_REPORT").or_else(in_file).map(Into::into)
    }
}

/// How trials run; how they are judged is in [`Policy`].
/// Each field is a key of `forge.toml`, and gets its `FORGE_<KEY>` variable by being here.
#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub struct RunSettings {
    pub concurrency: Option<NonZeroUsize>,
    #[serde(deserialize_with = "duration")]
    pub timeout: Duration,
    pub trial_retries: u32,
    pub spec: Option<PathBuf>,
    pub report: Option<PathBuf>,
    pub keep_runs: NonZeroUsize,
    /// Whether a baseline may pass nothing.
    pub allow_no_passes: bool,
    /// The id of a run to resume, or `last`.
    pub resume: Option<String>,
    /// The id of a run whose replies to score again, or `last`.
    pub rescore: Option<String>,
    /// The revision whose agent is the live baseline, or `off`.
    pub against: Option<String>,
    /// A shell command that installs the base's dependencies.
    pub base_setup: Option<String>,
    /// Where the base is checked out and built.
    pub base_dir: Option<PathBuf>,
    pub recordings: Recordings,
    /// Where the recordings are that are not in git.
    pub recordings_dir: PathBuf,
    /// How long a recording saves calls.
    #[serde(deserialize_with = "duration")]
    pub recordings_expiry: Duration,
    pub mask: Masks,
    accept: Vec<Accept>,
    #[cfg(feature = "http")]
    pub pairwise: Option<PairwiseSettings>,
    budget: Budget,
    cache: CacheMode,
    cache_dir: PathBuf,
    #[serde(deserialize_with = "duration")]
    cache_expiry: Duration,
    prices: BTreeMap<String, Price>,
    retry: RetrySettings,
}

/// The setting `recordings`: where they are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Recordings {
    Local,
    /// Locally, and a snapshot's also beside it.
    Git,
    Off,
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
            against: None,
            base_setup: None,
            base_dir: None,
            recordings: Recordings::Local,
            recordings_dir: ".forge/recordings".into(),
            recordings_expiry: Duration::from_hours(90 * 24),
            mask: Masks::default(),
            accept: Vec::new(),
            #[cfg(feature = "http")]
            pairwise: None,
            budget: Budget::default(),
            cache: cache.mode,
            cache_dir: cache.dir,
            cache_expiry: cache.expiry,
            prices: BTreeMap::new(),
            retry: RetrySettings::default(),
        }
    }
}

impl RunSettings {
    /// Whether recordings are read, and left. Without the cache no reply is stored anywhere.
    pub fn has_recordings(&self) -> bool {
        self.recordings != Recordings::Off && self.cache != CacheMode::Off
    }

    /// Whether `against` lets a run have a base.
    pub fn may_have_base(&self) -> bool {
        self.against.as_deref() != Some("off")
    }

    /// Whether every model call has to be answered from what is stored.
    pub fn sends_nothing(&self) -> bool {
        self.cache == CacheMode::Replay
    }

    /// The settings of model calls.
    pub fn calls(&self, root: &Path) -> CallSettings {
        let (mode, dir, expiry) = (self.cache, root.join(&self.cache_dir), self.cache_expiry);
        let cache = CacheSettings { mode, dir, expiry };
        CallSettings { budget: self.budget, cache, prices: self.prices.clone(), retry: self.retry }
    }
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let text = String::deserialize(deserializer).unwrap_or_default();
    let time = humantime::parse_duration(&text).ok().filter(|time| !time.is_zero());
    time.ok_or_else(|| D::Error::custom(r#"expected a time above 0 with its unit, such as "90s""#))
}

/// The `[pairwise]` table.
#[cfg(feature = "http")]
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PairwiseSettings {
    pub model: String,
    #[serde(default = "default_rubric")]
    pub rubric: String,
    pub provider: Option<forge_harness_agent::Provider>,
    pub base_url: Option<String>,
    /// Fields of the request, such as `temperature`.
    #[serde(default)]
    pub parameters: serde_json::Map<String, serde_json::Value>,
}

#[cfg(feature = "http")]
fn default_rubric() -> String {
    "It does what the user asked, correctly and completely, and says so clearly.".into()
}

/// `FORGE_BASE`: the base branch's settings, so that a change can't lower its own bar.
pub struct BaseBranch {
    /// Holds the base branch's `forge.toml` and `base.snap`, if it has them.
    pub folder: PathBuf,
    /// How the package's own settings differ from the base branch's.
    pub departures: Vec<BarChange>,
    /// Whether the change is merged already, which a file `merged` in the folder says.
    pub is_merged: bool,
}

impl BaseBranch {
    /// Replaces the settings of how strictly the candidate is judged with those in `folder`. `text`
    /// is the package's own file.
    fn impose(
        folder: PathBuf,
        text: &str,
        run: &mut RunSettings,
        gate: &mut Policy,
    ) -> Result<Self, Invalid> {
        if !folder.is_dir() {
            return Err(Invalid(format!("FORGE_BASE: {} is no folder", folder.display())));
        }
        refuse_overrides(run)?;
        let base_text = read_file(&folder)?;
        let blame = |error: &dyn std::fmt::Display| Invalid(format!("on the base branch, {error}"));
        let (base_run, base_gate) = parse(&base_text, |_| None).map_err(|error| blame(&error))?;
        let table = |text| toml::from_str::<Table>(text).map_err(|error| blame(&error.message()));
        let (base_table, own_table) = (table(&base_text)?, table(text)?);

        let accepts = mem::take(&mut gate.accepts);
        let new = accepts.iter().filter(|entry| !base_gate.accepts.contains(entry));
        let new = new.map(|entry| BarChange::Accept { entry: entry.clone() });
        let departures = new.chain(changed(&base_table, &own_table)).collect();
        (*gate, run.timeout) = (Policy { accepts, ..base_gate }, base_run.timeout);
        (run.against, run.base_setup) = (base_run.against, base_run.base_setup);
        run.mask = base_run.mask;
        Ok(Self { is_merged: folder.join("merged").exists(), folder, departures })
    }
}

/// The keys that say how strictly the candidate is judged.
fn held_keys() -> impl Iterator<Item = &'static str> {
    field_names::<Policy>().iter().copied().chain(["timeout", "against", "base_setup", "mask"])
}

/// A change can set or unset any variable, and the base branch's variables are not known.
fn refuse_overrides(run: &RunSettings) -> Result<(), Invalid> {
    for key in held_keys() {
        let variable = variable_of(key);
        if variable_value(&variable).is_some() {
            return Err(Invalid(format!(
                "{variable} is set, but this run is held to the base branch's settings; \
                 unset it, and put `{key}` in {FILE}"
            )));
        }
    }
    if run.resume.is_some() || run.rescore.is_some() {
        let why = "a run that is held to the base branch can't `resume` or `rescore`";
        return Err(Invalid(why.into()));
    }
    Ok(())
}

fn changed<'a>(base: &'a Table, own: &'a Table) -> impl Iterator<Item = BarChange> {
    let keys: BTreeSet<_> = base.keys().chain(own.keys()).filter(|key| *key != "accept").collect();
    let shown = |value: Option<&Value>| value.and_then(|value| serde_json::to_string(value).ok());
    keys.into_iter().filter(|key| base.get(*key) != own.get(*key)).map(move |key| {
        let (from, to) = (shown(base.get(key)), shown(own.get(key)));
        BarChange::Setting { key: key.clone(), from, to, held: held_keys().any(|it| it == key) }
    })
}
