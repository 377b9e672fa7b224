use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// The run that paid for a cached reply. A resumed run is served every reply that it paid for
/// before, so that an interrupted conversation need not start over.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CacheOwner {
    run: String,
    /// When this process started or resumed the run.
    since: SystemTime,
    #[serde(skip)]
    resumed: bool,
}

impl CacheOwner {
    /// The run with this id, which starts or resumes now.
    pub fn new(run: &str, resumed: bool) -> Self {
        Self { run: run.into(), since: SystemTime::now(), resumed }
    }

    /// The same run, after a round trip through JSON, which drops whether it was resumed.
    #[must_use]
    pub fn with_resumed(self, resumed: bool) -> Self {
        Self { resumed, ..self }
    }

    /// Whether this process resumed the run.
    pub fn is_resumed(&self) -> bool {
        self.resumed
    }

    pub(crate) fn resumes(&self, earlier: &Self) -> bool {
        self.run == earlier.run && self.since != earlier.since
    }
}
