//! The settings of how trials run. Those of how they are judged are the gate's `Policy`.

use std::{
    collections::BTreeMap,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Duration,
};

use forge_harness_agent::{
    __private::{Budget, CacheMode, CacheSettings, CallSettings, RetrySettings},
    calls::Price,
};
use forge_harness_gate::Accept;
use serde::{Deserialize, Deserializer, de::Error as _};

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
    pub(super) accept: Vec<Accept>,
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
            retry: RetrySettings::default(),
        }
    }
}

impl RunSettings {
    /// The settings of model calls.
    pub fn calls(&self, root: &Path) -> CallSettings {
        let (mode, dir, expiry) = (self.cache, root.join(&self.cache_dir), self.cache_expiry);
        let cache = CacheSettings { mode, dir, expiry };
        CallSettings { budget: self.budget, cache, prices: self.prices.clone(), retry: self.retry }
    }
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let time = String::deserialize(deserializer)
        .ok()
        .and_then(|text| humantime::parse_duration(&text).ok().filter(|time| !time.is_zero()));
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
