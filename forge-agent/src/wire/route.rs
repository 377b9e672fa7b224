use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, atomic::AtomicBool},
};

use forge_harness_core::lock;

use super::{adjust::Adjustment, limiter::Limiter};
use crate::calls::RunContext;

/// What a run has learned about one model at one address.
#[derive(Debug, Default)]
pub(crate) struct Route {
    pub(super) limiter: Limiter,
    /// The adjustments that its server has asked for.
    pub(super) adjustments: Mutex<HashSet<Adjustment>>,
    /// Whether it needs the fallback protocol: for calls without tools, and for calls with them.
    pub switched: [AtomicBool; 2],
}

impl Route {
    /// The run's route of that name.
    pub fn of(run: &RunContext, name: String) -> Arc<Self> {
        let routes = run.resources().get::<Mutex<HashMap<String, Arc<Self>>>>();
        let mut routes = lock(&routes);
        // The proxy's clients may name any number of models.
        if routes.len() >= 1024 {
            routes.retain(|_, route| Arc::strong_count(route) > 1);
        }
        routes.entry(name).or_default().clone()
    }
}
