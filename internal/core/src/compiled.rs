//! A bounded cache of what is slow to compile, such as regular expressions and JSON Schemas.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
    sync::{Arc, Mutex, OnceLock},
};

const CAPACITY: usize = 512;

/// What was compiled from a text, shared by all trials.
#[derive(Default)]
pub struct CompileCache<T>(Mutex<BTreeMap<Box<str>, Arc<OnceLock<T>>>>);

impl<T: Clone> CompileCache<T> {
    /// An empty cache.
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    /// The value for `text`, compiled on first use. That happens outside the lock, so only callers
    /// that need the same text wait.
    pub fn get(&self, text: &str, compile: impl FnOnce() -> T) -> T {
        self.slot(text).get_or_init(compile).clone()
    }

    fn slot(&self, text: &str) -> Arc<OnceLock<T>> {
        let mut slots = crate::lock(&self.0);
        if let Some(slot) = slots.get(text) {
            return Arc::clone(slot);
        }
        // Evict at random: a run cycles through its cases, so the oldest entry is the one needed
        // next.
        if slots.len() >= CAPACITY
            && let Some(any) =
                slots.keys().nth(RandomState::new().hash_one(text) as usize % CAPACITY)
        {
            let any = any.clone();
            slots.remove(&any);
        }
        Arc::clone(slots.entry(text.into()).or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_compiled_once_and_the_size_is_bounded() {
        let cache = CompileCache::new();
        assert_eq!(cache.get("a", || 1), 1);
        assert_eq!(cache.get("a", || 2), 1);
        for n in 0..CAPACITY * 2 {
            assert_eq!(cache.get(&n.to_string(), || n), n);
        }
        assert_eq!(cache.0.lock().unwrap().len(), CAPACITY);
    }
}
