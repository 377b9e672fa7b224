use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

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
    /// Cases that the snapshot has under another id: that id, and then today's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub renamed: Vec<(Arc<str>, Arc<str>)>,
}

impl SnapshotChanges {
    /// Whether the snapshot has to be reviewed before a run can pass.
    pub fn is_out_of_date(&self) -> bool {
        !self.removed.is_empty() || !self.edited.is_empty()
    }

    /// Drops the removals that are renames. Cases that took the same line count as edited, since
    /// it can be the line of only one.
    #[doc(hidden)]
    pub fn reconcile(&mut self) {
        let mut takers = HashMap::<_, u32>::new();
        for (former, _) in &self.renamed {
            *takers.entry(former).or_default() += 1;
        }
        self.removed.retain(|id| !takers.contains_key(id));
        let edited: HashSet<_> = self.edited.iter().map(|(id, _)| id.clone()).collect();
        for (former, id) in &self.renamed {
            if takers[former] > 1 && !edited.contains(id) {
                self.edited.push((id.clone(), format!("another case looks like {former} too")));
            }
        }
    }
}
