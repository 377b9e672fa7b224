//! A queue that wakes its consumer by the batch. Waking the runner for each finished trial would
//! cost more than a quick trial does.

use std::{
    collections::VecDeque,
    mem,
    sync::{Condvar, Mutex, PoisonError},
    time::Duration,
};

use forge_harness_core::lock;

/// The consumer is woken when this many items are queued.
const BATCH: usize = 512;
/// Producers block at this many items, since they outnumber the consumer and would fill the memory.
const FULL: usize = 4 * BATCH;

pub struct BatchQueue<T> {
    state: Mutex<QueueState<T>>,
    ready: Condvar,
    emptied: Condvar,
}

struct QueueState<T> {
    items: VecDeque<T>,
    ready: bool,
    closed: bool,
}

impl<T> BatchQueue<T> {
    pub fn new() -> Self {
        let state = Mutex::new(QueueState { items: VecDeque::new(), ready: false, closed: false });
        Self { state, ready: Condvar::new(), emptied: Condvar::new() }
    }

    /// Adds an item, and blocks while the queue is full.
    pub fn push(&self, item: T) {
        let mut state = lock(&self.state);
        state.items.push_back(item);
        if state.items.len() >= BATCH {
            self.wake(&mut state);
            drop(self.emptied.wait_while(state, |it| it.items.len() >= FULL && !it.closed));
        }
    }

    /// Wakes the consumer for the queued items, without waiting for a whole batch.
    pub fn flush(&self) {
        self.wake(&mut lock(&self.state));
    }

    fn wake(&self, state: &mut QueueState<T>) {
        if !state.items.is_empty() && !mem::replace(&mut state.ready, true) {
            self.ready.notify_one();
        }
    }

    /// Waits for a batch, a flush or the timeout, and then moves all items to `batch`.
    pub fn take(&self, batch: &mut VecDeque<T>, timeout: Duration) {
        let waited = self.ready.wait_timeout_while(lock(&self.state), timeout, |it| !it.ready);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        if state.items.len() >= FULL {
            self.emptied.notify_all();
        }
        batch.append(&mut state.items);
        state.ready = false;
    }

    /// Unblocks the producers for good, because the consumer is gone.
    pub fn close(&self) {
        lock(&self.state).closed = true;
        self.emptied.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn every_item_arrives_and_no_more_than_a_full_queue_waits() {
        const THREADS: usize = 8;
        let (queue, mut taken, mut largest) = (&BatchQueue::new(), VecDeque::new(), 0);
        thread::scope(|scope| {
            for thread in 0..THREADS {
                scope.spawn(move || (0..FULL).for_each(|item| queue.push(thread * FULL + item)));
            }
            while taken.len() < THREADS * FULL {
                thread::sleep(Duration::from_millis(2));
                let before = taken.len();
                queue.take(&mut taken, Duration::ZERO);
                largest = largest.max(taken.len() - before);
            }
        });
        taken.make_contiguous().sort_unstable();
        assert!(taken.into_iter().eq(0..THREADS * FULL));
        assert!(largest < FULL + THREADS, "{largest}");
    }
}
