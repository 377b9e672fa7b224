use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// The run that pays for a reply, as the cache notes it. A resumed run is served all that it paid for
/// before, so that no conversation starts over.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CacheOwner {
    run: String,
    /// When this process took the run up.
    since: SystemTime,
    #[serde(skip)]
    resumed: bool,
}

impl CacheOwner {
    /// The run with this id, from now on.
    pub fn new(run: &str, resumed: bool) -> Self {
        Self { run: run.into(), since: SystemTime::now(), resumed }
    }

    pub(crate) fn is_resumed(&self) -> bool {
        self.resumed
    }

    pub(crate) fn resumes(&self, earlier: &Self) -> bool {
        self.run == earlier.run && self.since != earlier.since
    }
}
