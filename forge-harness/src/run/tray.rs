//! Where finished trials wait for the runner, which takes them by the batch. Waking it for each
//! would cost more than a quick trial does.

use std::{
    collections::VecDeque,
    mem,
    sync::{Condvar, Mutex, PoisonError},
    time::Duration,
};

use forge_harness_core::lock;

/// This many wake the runner.
const BATCH: usize = 512;
/// At this many the threads wait for it, since they outnumber it and would fill the memory.
const FULL: usize = 4 * BATCH;

pub struct Tray<T> {
    state: Mutex<State<T>>,
    rung: Condvar,
    emptied: Condvar,
}

struct State<T> {
    items: VecDeque<T>,
    rung: bool,
    closed: bool,
}

impl<T> Tray<T> {
    pub fn new() -> Self {
        let state = Mutex::new(State { items: VecDeque::new(), rung: false, closed: false });
        Self { state, rung: Condvar::new(), emptied: Condvar::new() }
    }

    /// Adds an item, and waits for as long as the tray is full.
    pub fn put(&self, item: T) {
        let mut state = lock(&self.state);
        state.items.push_back(item);
        if state.items.len() >= BATCH {
            self.wake(&mut state);
            drop(self.emptied.wait_while(state, |it| it.items.len() >= FULL && !it.closed));
        }
    }

    /// Has what is there taken now.
    pub fn ring(&self) {
        self.wake(&mut lock(&self.state));
    }

    fn wake(&self, state: &mut State<T>) {
        if !state.items.is_empty() && !mem::replace(&mut state.rung, true) {
            self.rung.notify_one();
        }
    }

    /// Moves all items to `batch`, when it has rung or after `patience`.
    pub fn take(&self, batch: &mut VecDeque<T>, patience: Duration) {
        let waited = self.rung.wait_timeout_while(lock(&self.state), patience, |it| !it.rung);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        if state.items.len() >= FULL {
            self.emptied.notify_all();
        }
        batch.append(&mut state.items);
        state.rung = false;
    }

    /// Nobody will take anything again.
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
    fn every_item_arrives_and_no_more_than_a_full_tray_waits() {
        const THREADS: usize = 8;
        let (tray, mut taken, mut largest) = (&Tray::new(), VecDeque::new(), 0);
        thread::scope(|scope| {
            for thread in 0..THREADS {
                scope.spawn(move || (0..FULL).for_each(|item| tray.put(thread * FULL + item)));
            }
            while taken.len() < THREADS * FULL {
                thread::sleep(Duration::from_millis(2));
                let before = taken.len();
                tray.take(&mut taken, Duration::ZERO);
                largest = largest.max(taken.len() - before);
            }
        });
        taken.make_contiguous().sort_unstable();
        assert!(taken.into_iter().eq(0..THREADS * FULL));
        assert!(largest < FULL + THREADS, "{largest}");
    }
}
