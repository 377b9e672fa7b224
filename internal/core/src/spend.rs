use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// What a run has spent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Spend {
    /// Calls that were sent.
    pub calls: u64,
    /// Those of them that went to a host other than loopback.
    pub remote_calls: u64,
    /// Calls that the cache served, which count nowhere else.
    pub cached_calls: u64,
    /// Tokens, as far as they are known.
    pub tokens: u64,
    /// Dollars, as far as they are known.
    pub dollars: f64,
    /// Replies whose cost is unknown.
    pub unpriced_calls: u64,
}

impl AddAssign for Spend {
    fn add_assign(&mut self, more: Self) {
        self.calls += more.calls;
        self.remote_calls += more.remote_calls;
        self.cached_calls += more.cached_calls;
        self.tokens += more.tokens;
        self.dollars += more.dollars;
        self.unpriced_calls += more.unpriced_calls;
    }
}
