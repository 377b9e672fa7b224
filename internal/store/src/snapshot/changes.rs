use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// How the cases differ from those in the snapshot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Changes {
    /// Cases that it lacks. They need no recording, and must pass until they have one.
    pub added: Vec<Arc<str>>,
    /// Cases that only it has.
    pub removed: Vec<Arc<str>>,
    /// Cases that are not as it recorded them, each with what changed.
    pub edited: Vec<(Arc<str>, String)>,
}

impl Changes {
    /// Whether the snapshot has to be reviewed before a run can pass.
    pub fn is_out_of_date(&self) -> bool {
        !self.removed.is_empty() || !self.edited.is_empty()
    }
}
