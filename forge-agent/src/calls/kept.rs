use std::{
    any::{Any, TypeId},
    collections::HashMap,
    mem,
    sync::{Arc, Mutex},
};

use forge_harness_core::lock;

/// What lives as long as a run or a trial, such as its processes: one value of each type.
#[derive(Debug, Default)]
pub(crate) struct Kept(Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>);

impl Kept {
    #[cfg(feature = "proxy")]
    pub fn get<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut kept = lock(&self.0);
        let value = kept.entry(TypeId::of::<T>()).or_insert_with(|| Arc::<T>::default());
        value.clone().downcast().expect("a value is filed under its type")
    }

    pub fn clear(&self) {
        // Dropping may take a while, so it happens outside the lock.
        let _values = mem::take(&mut *lock(&self.0));
    }
}
