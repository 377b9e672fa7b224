use std::{
    future,
    sync::{Arc, Mutex},
};

use forge_harness_core::lock;
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

use crate::{Result, Tool, schema};

/// A value that tools read and change, and that a task can check afterwards. Clones are handles to
/// the same value.
///
/// ```
/// use forge_harness_agent::{State, schemars::{self, JsonSchema}};
///
/// #[derive(serde::Deserialize, JsonSchema)]
/// struct Item {
///     name: String,
/// }
///
/// let cart = State::new(Vec::new());
/// let add = cart.tool("add", "Puts an item in the cart.", |cart, item: Item| {
///     cart.push(item.name);
///     Ok(cart.len())
/// });
/// assert_eq!(add.parameters()["required"][0], "name");
/// assert!(cart.get().is_empty());
/// ```
#[derive(Debug, Default)]
pub struct State<T>(Arc<Mutex<T>>);

impl<T> State<T> {
    /// State that starts as `value`.
    pub fn new(value: T) -> Self {
        Self(Arc::new(Mutex::new(value)))
    }

    /// A copy of the value as it is now.
    pub fn get(&self) -> T
    where
        T: Clone,
    {
        self.with(|value| value.clone())
    }

    /// Reads or changes the value. It takes a closure, so that no lock can be held by mistake while
    /// an agent runs.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        work(&mut lock(&self.0))
    }

    /// A tool that works on the value, with a schema from the struct `A`. Calls hold a lock and
    /// should be quick. For a tool that awaits, use [`Tool::new`] with a clone of the state.
    pub fn tool<A, O>(
        &self,
        name: &str,
        description: &str,
        run: impl Fn(&mut T, A) -> Result<O> + Send + Sync + 'static,
    ) -> Tool
    where
        T: Send + 'static,
        A: DeserializeOwned + JsonSchema + 'static,
        O: Serialize + Send + 'static,
    {
        let state = self.clone();
        Tool::new(name, description, schema::of_arguments::<A>(), move |arguments| {
            future::ready(state.with(|value| run(value, arguments)))
        })
    }
}

impl<T> Clone for State<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
