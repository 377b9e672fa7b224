use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, atomic::AtomicBool},
};

use forge_harness_core::lock;
use tokio::sync::Notify;

use super::adjust::Adjustment;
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

/// Limits the calls in flight to one model. There is no limit until the server throttles. Then the
/// limit halves, and grows by one after as many successes as it allows calls.
#[derive(Debug, Default)]
pub(super) struct Limiter {
    state: Mutex<LimiterState>,
    /// Keeps waiting calls in order. Only the one that holds it waits for `room`.
    queue: tokio::sync::Mutex<()>,
    room: Notify,
}

#[derive(Debug, Default)]
struct LimiterState {
    limit: Option<f64>,
    in_flight: u32,
    /// How often the limit was halved. Calls sent before the last time say nothing about the new
    /// limit.
    decreases: u64,
}

pub(super) struct Permit<'a> {
    limiter: &'a Limiter,
    decreases: u64,
}

impl Limiter {
    /// A permit, if there is no limit and so no need to queue.
    pub fn unlimited(&self) -> Option<Permit<'_>> {
        self.admit(|state| state.limit.is_none())
    }

    pub async fn queue(&self) -> Permit<'_> {
        let _first = self.queue.lock().await;
        let has_room = |state: &LimiterState| {
            state.limit.is_none_or(|most| f64::from(state.in_flight + 1) <= most)
        };
        loop {
            match self.admit(has_room) {
                Some(permit) => return permit,
                None => self.room.notified().await,
            }
        }
    }

    fn admit(&self, has_room: impl Fn(&LimiterState) -> bool) -> Option<Permit<'_>> {
        let mut state = lock(&self.state);
        has_room(&state).then(|| {
            state.in_flight += 1;
            Permit { limiter: self, decreases: state.decreases }
        })
    }
}

impl Permit<'_> {
    pub fn succeeded(self) {
        if let Some(limit) = &mut lock(&self.limiter.state).limit {
            *limit += limit.recip();
        }
    }

    pub fn throttled(self) {
        let mut state = lock(&self.limiter.state);
        if state.decreases == self.decreases {
            state.decreases += 1;
            state.limit = Some((f64::from(state.in_flight) / 2.0).max(1.0));
        }
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        lock(&self.limiter.state).in_flight -= 1;
        self.limiter.room.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_burst_of_throttled_calls_halves_the_limit_once_and_successes_raise_it() {
        let limiter = Limiter::default();
        let burst: Vec<_> = (0..16).map(|_| limiter.unlimited().unwrap()).collect();
        burst.into_iter().for_each(Permit::throttled);
        assert_eq!(lock(&limiter.state).limit, Some(8.0));
        for _ in 0..9 {
            limiter.queue().await.succeeded();
        }
        assert_eq!(lock(&limiter.state).limit.map(f64::floor), Some(9.0));
    }
}
