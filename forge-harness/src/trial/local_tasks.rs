//! Runs what an agent starts with `spawn_local`.

use std::{
    future::poll_fn,
    pin::{Pin, pin},
};

use super::Trial;

impl Trial {
    /// Unlike `LocalSet::run_until`, this lets `work` call `block_in_place`, as sync agents do.
    pub(super) async fn beside_local_tasks<T>(&self, work: impl Future<Output = T>) -> T {
        let (tasks, mut work) = (&self.0.local_tasks, pin!(work));
        poll_fn(|context| {
            let _spawning = tasks.try_borrow().map(|tasks| tasks.enter());
            let polled = work.as_mut().poll(context);
            if polled.is_pending()
                && let Ok(mut tasks) = tasks.try_borrow_mut()
            {
                // It is ready whenever it has no task, and wakes this one when it gets another.
                let _ = self.0.setting.scope.enter_blocking(|| Pin::new(&mut *tasks).poll(context));
            }
            polled
        })
        .await
    }
}
