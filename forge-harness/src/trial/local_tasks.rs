//! Runs the futures that an agent starts with `spawn_local`.

use std::{
    cell::RefCell,
    future::poll_fn,
    pin::{Pin, pin},
};

use forge_harness_agent::calls::Scope;
use tokio::task::LocalSet;

#[derive(Default)]
pub struct LocalTasks(RefCell<LocalSet>);

impl LocalTasks {
    /// Polls `work`, and the local tasks in the agent's `scope` whenever `work` is pending. Unlike
    /// `LocalSet::run_until`, this lets `work` call `block_in_place`, as sync agents do.
    pub async fn run_until<T>(&self, scope: &Scope, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|context| {
            let _spawning = self.0.try_borrow().map(|tasks| tasks.enter());
            let polled = work.as_mut().poll(context);
            if polled.is_pending()
                && let Ok(mut tasks) = self.0.try_borrow_mut()
            {
                // An empty `LocalSet` is ready, but still wakes us when a task is spawned on it.
                let _ = scope.enter_blocking(|| Pin::new(&mut *tasks).poll(context));
            }
            polled
        })
        .await
    }
}
