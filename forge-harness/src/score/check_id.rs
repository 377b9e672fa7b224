use std::{cell::RefCell, fmt, sync::Arc};

use serde::{Deserialize, Serialize};

/// Which check of a case this is: the scorer's name, and which one of that name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CheckId {
    /// The scorer's name, such as `contains`.
    pub name: Arc<str>,
    /// 1 for the first check of that name in a trial, 2 for the second.
    pub ordinal: u32,
}

/// A name that shares its memory with the latest like it. A run holds one for each check of each
/// case, and they are mostly the same few.
pub(super) fn shared(name: &str) -> Arc<str> {
    const LATEST: usize = 16;
    thread_local!(static NAMES: RefCell<Vec<Arc<str>>> = const { RefCell::new(Vec::new()) });
    NAMES.with_borrow_mut(|names| {
        if let Some(known) = names.iter().find(|known| ***known == *name) {
            return known.clone();
        }
        names.truncate(LATEST - 1);
        names.insert(0, name.into());
        names[0].clone()
    })
}

impl fmt::Display for CheckId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ordinal {
            1 => f.write_str(&self.name),
            ordinal => write!(f, "{}#{ordinal}", self.name),
        }
    }
}
