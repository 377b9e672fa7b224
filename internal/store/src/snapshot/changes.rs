use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// How the cases differ from those in the snapshot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SnapshotChanges {
    /// Cases that the snapshot lacks. They must pass until they are recorded.
    pub added: Vec<Arc<str>>,
    /// Cases that only the snapshot has.
    pub removed: Vec<Arc<str>>,
    /// Cases that were edited since they were recorded, each with what changed.
    pub edited: Vec<(Arc<str>, String)>,
}

impl SnapshotChanges {
    /// Whether the snapshot has to be reviewed before a run can pass.
    pub fn is_out_of_date(&self) -> bool {
        !self.removed.is_empty() || !self.edited.is_empty()
    }
}
