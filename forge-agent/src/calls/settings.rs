//! The settings of a run's model calls: prices, the budget, the cache and retries.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use forge_harness_core::{ModelCall, Spend};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use crate::{ProviderError, ProviderErrorKind};

/// The settings of a [`RunContext`](super::RunContext).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CacheSettings {
    /// Which calls it serves.
    pub mode: CacheMode,
    /// Its folder, by default `.forge/cache` in the package folder.
    pub dir: PathBuf,
    /// How long a reply is served, by default 7 days. A replay ignores it.
    #[serde(deserialize_with = "duration", serialize_with = "duration_text")]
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RetrySettings {
    /// Requests after the first, by default 8.
    pub times: u32,
    /// The first wait, by default 250 ms. It doubles up to 32 times that, less up to half at random.
    #[serde(deserialize_with = "duration", serialize_with = "duration_text")]
    pub backoff: Duration,
    /// The longest wait, whatever the server asks for, by default 60 s.
    #[serde(deserialize_with = "duration", serialize_with = "duration_text")]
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

fn duration_text<S: Serializer>(time: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&humantime::format_duration(*time))
}

/// What a run may spend. Cached calls are free, and a call counts once however often it is retried.
///
/// Tokens and dollars are known only afterwards, so the calls in flight may go past them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    /// Calls to any host. If it is unset, only remote calls are capped, at
    /// [`REMOTE_CALLS`](Self::REMOTE_CALLS).
    pub calls: Option<u64>,
    /// Tokens, read and written.
    pub tokens: Option<u64>,
    /// Dollars.
    #[serde(deserialize_with = "some_dollars", skip_serializing_if = "Option::is_none")]
    pub dollars: Option<f64>,
}

impl Budget {
    /// The default cap on calls to hosts other than loopback.
    pub const REMOTE_CALLS: u64 = 2000;

    /// Whether the `planned` calls fit on top of what is `spent`; `remote` of them leave loopback.
    pub fn admits(&self, spent: &Spend, planned: u64, remote: u64) -> Result<(), ProviderError> {
        let (limit, setting) = match *self {
            Self { calls: Some(most), .. } if spent.calls.saturating_add(planned) > most => {
                (format!("{most} calls"), "calls")
            }
            Self { calls: None, .. }
                if spent.remote_calls.saturating_add(remote) > Self::REMOTE_CALLS =>
            {
                (format!("{} calls to hosts other than loopback", Self::REMOTE_CALLS), "calls")
            }
            Self { tokens: Some(most), .. } if spent.tokens >= most => {
                (format!("{most} tokens"), "tokens")
            }
            Self { dollars: Some(most), .. } if spent.dollars >= most => {
                (format!("${most}"), "dollars")
            }
            _ => return Ok(()),
        };
        let message =
            format!("the run needs more than its budget of {limit}; raise `budget.{setting}`");
        Err(ProviderError::new(ProviderErrorKind::Budget, message))
    }

    /// Fails if the budget needs a figure that the call lacks, since the call would count as free.
    pub(super) fn can_count(&self, call: &ModelCall) -> Result<(), ProviderError> {
        let model = &call.model;
        let message = if self.tokens.is_some() && call.usage.is_none() {
            format!("`budget.tokens` can't be kept: {model} does not report its tokens")
        } else if self.dollars.is_some() && call.cost.is_none() {
            format!(
                "`budget.dollars` can't be kept: the cost of {model} is unknown; add it to `prices`"
            )
        } else {
            return Ok(());
        };
        Err(ProviderError::new(ProviderErrorKind::Budget, message))
    }
}

/// A model's price, in dollars a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Price {
    /// Tokens that the model reads.
    #[serde(deserialize_with = "dollars")]
    pub input: f64,
    /// Tokens that it writes.
    #[serde(deserialize_with = "dollars")]
    pub output: f64,
    /// Input that the provider reads from its prompt cache, if that costs less.
    #[serde(default, deserialize_with = "some_dollars", skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<f64>,
    /// Input that the provider writes to its prompt cache, if that costs more.
    #[serde(default, deserialize_with = "some_dollars", skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
}

impl Price {
    /// Dollars a million tokens read, and written.
    pub fn new(input: f64, output: f64) -> Self {
        Self { input, output, cache_read: None, cache_write: None }
    }
}

/// Reads an amount of dollars. NaN or a negative amount would keep a budget from ever being spent.
fn dollars<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    match f64::deserialize(deserializer)? {
        amount if amount.is_finite() && amount >= 0.0 => Ok(amount),
        amount => Err(Error::custom(format!("{amount} is not an amount of dollars"))),
    }
}

fn some_dollars<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    dollars(from).map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_remote_calls_are_capped_by_default_and_the_setting_lifts_the_cap() {
        let mut spent = Spend::default();
        (spent.calls, spent.remote_calls) = (5000, 1999);
        assert!(Budget::default().admits(&spent, 5000, 1).is_ok());
        let error = Budget::default().admits(&spent, 2, 2).unwrap_err().to_string();
        assert!(error.contains("2000 calls") && error.contains("`budget.calls`"), "{error}");
        assert!(Budget { calls: Some(9000), ..Budget::default() }.admits(&spent, 2, 2).is_ok());
    }
}
