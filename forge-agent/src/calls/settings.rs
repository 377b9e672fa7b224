use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use serde::{Deserialize, Deserializer, de::Error};

use super::{Budget, Price};

/// The settings of a [`RunContext`](super::RunContext).
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CallSettings {
    /// What the run may spend.
    pub budget: Budget,
    /// The call cache.
    pub cache: CacheSettings,
    /// Prices by the model's name.
    pub prices: BTreeMap<String, Price>,
    /// How calls are retried, unless their client says otherwise.
    pub retry: RetrySettings,
}

/// Where the call cache is, and what it serves.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CacheSettings {
    /// Which calls it serves.
    pub mode: CacheMode,
    /// Its folder, by default `.forge/cache` in the package folder.
    pub dir: PathBuf,
    /// How long a reply is served, by default 7 days. A replay ignores it.
    #[serde(deserialize_with = "duration")]
    pub expiry: Duration,
}

impl Default for CacheSettings {
    fn default() -> Self {
        Self {
            mode: CacheMode::Auto,
            dir: ".forge/cache".into(),
            expiry: Duration::from_hours(7 * 24),
        }
    }
}

/// Which calls the cache serves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CacheMode {
    /// The baseline's screening trials and judges. All calls are stored.
    #[default]
    Auto,
    /// Every call that it holds.
    All,
    /// Every call; a miss stops the run, and nothing is sent or stored.
    Replay,
    /// None, and nothing is stored.
    Off,
}

/// How a call is retried after a rate limit, a server error or a broken connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RetrySettings {
    /// Requests after the first, by default 8.
    pub times: u32,
    /// The first wait, by default 250 ms. It doubles up to 32 times that, less up to half at random.
    #[serde(deserialize_with = "duration")]
    pub backoff: Duration,
    /// The longest wait, whatever the server asks for, by default 60 s.
    #[serde(deserialize_with = "duration")]
    pub max_wait: Duration,
}

impl Default for RetrySettings {
    fn default() -> Self {
        Self { times: 8, backoff: Duration::from_millis(250), max_wait: Duration::from_secs(60) }
    }
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    humantime::parse_duration(&String::deserialize(deserializer)?).map_err(Error::custom)
}
