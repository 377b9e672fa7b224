use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

/// Identifies a check within its case, from one trial or run to the next.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CheckId {
    /// The scorer's name, such as `contains`.
    pub name: Arc<str>,
    /// 1 for the first check of that name in a trial, 2 for the second.
    pub ordinal: u32,
}

impl fmt::Display for CheckId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ordinal {
            1 => f.write_str(&self.name),
            ordinal => write!(f, "{}#{ordinal}", self.name),
        }
    }
}
