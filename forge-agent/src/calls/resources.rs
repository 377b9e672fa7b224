use std::{
    any::{Any, TypeId},
    collections::HashMap,
    mem,
    sync::{Arc, Mutex},
};

use forge_harness_core::lock;

/// Values that live as long as a run or a trial, such as its worker processes. It holds one of each
/// type.
#[derive(Debug, Default)]
pub(crate) struct Resources(Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>);

impl Resources {
    pub fn get<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut resources = lock(&self.0);
        let value = resources.entry(TypeId::of::<T>()).or_insert_with(|| Arc::<T>::default());
        value.clone().downcast().expect("a value is filed under its type")
    }

    pub fn clear(&self) {
        // Dropping may take a while, so it happens outside the lock.
        let _values = mem::take(&mut *lock(&self.0));
    }
}
