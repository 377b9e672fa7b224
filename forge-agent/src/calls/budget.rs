use forge_harness_core::{ModelCall, Spend};
use serde::Deserialize;

use crate::{ProviderError, ProviderErrorKind};

/// What a run may spend. Cached calls are free, and a call counts once however often it is retried.
///
/// Tokens and dollars are known only afterwards, so the calls in flight may go past them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    /// Calls to any host. If it is unset, only remote calls are capped, at
    /// [`REMOTE_CALLS`](Self::REMOTE_CALLS).
    pub calls: Option<u64>,
    /// Tokens, read and written.
    pub tokens: Option<u64>,
    /// Dollars.
    #[serde(deserialize_with = "super::price::some_dollars")]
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
