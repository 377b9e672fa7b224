//! The trials that are running, so that the report of a crash can name them.

#![cfg_attr(not(unix), allow(dead_code, reason = "only Unix has such a report"))]

use std::{
    ptr,
    sync::{Arc, Mutex},
};

use forge_harness_core::lock;

/// The most trials that a report names.
const NAMED: usize = 32;

struct RunningTrial {
    thread: usize,
    agent: &'static str,
    case: Arc<str>,
}

static TRIALS: Mutex<Vec<RunningTrial>> = Mutex::new(Vec::new());

/// Lists the current thread's trial as running, until this is dropped.
pub struct InFlight(usize);

impl InFlight {
    pub fn new(agent: &'static str, case: Arc<str>) -> Self {
        let thread = this_thread();
        lock(&TRIALS).push(RunningTrial { thread, agent, case });
        Self(thread)
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        lock(&TRIALS).retain(|trial| trial.thread != self.0);
    }
}

/// An id of the current thread. Unlike `thread::current`, it works in signal and exit handlers.
pub fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| ptr::from_ref(mark).addr())
}

/// The end of a sentence about a crash on `thread`: the trial that it ran, and the other trials.
pub fn describe(thread: usize) -> String {
    let trials = lock(&TRIALS);
    let name = |trial: &RunningTrial| format!("the {}'s trial of `{}`", trial.agent, trial.case);
    let own = trials.iter().find(|trial| trial.thread == thread);
    let mut others: Vec<_> = trials.iter().filter(|it| it.thread != thread).map(name).collect();
    if others.len() > NAMED {
        let more = others.split_off(NAMED).len();
        others.push(format!("{more} more"));
    }
    match (own.map(name), others.join(", ").as_str()) {
        (None, "") => " while no trial was in flight".into(),
        (None, others) => format!("; in flight: {others}"),
        (Some(own), "") => format!(" in {own}"),
        (Some(own), others) => format!(" in {own}; also in flight: {others}"),
    }
}
