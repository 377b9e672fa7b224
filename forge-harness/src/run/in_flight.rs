//! The trials that are under way, kept where the report of a crash can find them.

#![cfg_attr(not(unix), allow(dead_code, reason = "only Unix has such a report"))]

use std::{
    ptr,
    sync::{Arc, Mutex},
};

use forge_harness_core::lock;
use forge_harness_gate::TrialId;

use super::Stage;

/// No more trials than this are named.
const NAMED: usize = 32;

struct Entry {
    thread: usize,
    agent: &'static str,
    case: Arc<str>,
}

static TRIALS: Mutex<Vec<Entry>> = Mutex::new(Vec::new());

/// Takes its thread's trial off the list when it is dropped.
pub struct Listed(usize);

/// Lists the trial that this thread runs.
pub(super) fn list(stage: &Stage, id: TrialId) -> Listed {
    let (thread, case) = (this_thread(), stage.cases[id.case].id.clone());
    lock(&TRIALS).push(Entry { thread, agent: stage.label(id.side), case });
    Listed(thread)
}

impl Drop for Listed {
    fn drop(&mut self) {
        lock(&TRIALS).retain(|entry| entry.thread != self.0);
    }
}

/// Tells threads apart. Unlike `thread::current`, it works in a signal handler and an exit handler.
pub fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| ptr::from_ref(mark).addr())
}

/// Ends a sentence about what happened on `thread` with its trial, if it has one, and the others.
pub fn describe(thread: usize) -> String {
    let trials = lock(&TRIALS);
    let name = |entry: &Entry| format!("the {}'s trial of `{}`", entry.agent, entry.case);
    let own = trials.iter().find(|entry| entry.thread == thread);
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
