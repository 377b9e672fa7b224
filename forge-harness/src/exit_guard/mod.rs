//! Makes the run invalid if the process ends before the verdict. An agent shares its process with
//! the harness, so its `process::exit(0)` would otherwise pass the suite, and its stack overflow
//! would end the run with no report.
//!
//! The process guards itself. Under a watching parent, a debugger would attach to the wrong
//! process, and `kill -9` would leave the run going.

#![allow(unsafe_code, reason = "std has no hook on an exit or a crash")]
#![cfg_attr(not(unix), allow(dead_code, reason = "only Unix reports the trials in flight"))]

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::{
    fs::File,
    io::{self, Write},
    ptr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU8, Ordering::SeqCst},
    },
    thread,
};

use forge_harness_core::lock;
use forge_harness_gate::Verdict;
#[cfg(unix)]
use unix::install;
#[cfg(windows)]
use windows::install;

const EXITED: &str = "an agent or a task ended the process";

const OFF: u8 = 0;
const ARMED: u8 = 1;
const EXITING: u8 = 2;
static STATE: AtomicU8 = AtomicU8::new(OFF);

/// Until it is dropped, the end of the process is an invalid run.
pub struct ExitGuard(());

impl ExitGuard {
    /// On Unix, `report` is called with why the process ends and with the captured output, and
    /// returns the text for standard error.
    pub fn arm(report: impl FnOnce(String, &str) -> String + Send + 'static) -> io::Result<Self> {
        install(report)?;
        STATE.store(ARMED, SeqCst);
        Ok(Self(()))
    }
}

impl Drop for ExitGuard {
    fn drop(&mut self) {
        disarm();
    }
}

/// Exits with the code of an invalid run, without blaming an agent.
pub fn exit_invalid() -> ! {
    disarm();
    std::process::exit(Verdict::Invalid.exit_code().into())
}

fn disarm() {
    // If a crash is being reported, wait for that report to end the process.
    while STATE.compare_exchange(ARMED, OFF, SeqCst, SeqCst) == Err(EXITING) {
        thread::park();
    }
}

/// Called as the process ends. Returns whether the guard is armed, and so has to handle that.
fn claim_exit() -> bool {
    STATE.compare_exchange(ARMED, EXITING, SeqCst, SeqCst) != Err(OFF)
}

/// Prints why the process ends, without locking or allocating.
fn print_reason(mut stderr: &File, why: &str) {
    let _ = ["\nINVALID ", why, "\n"].map(|text| stderr.write_all(text.as_bytes()));
}

/// The most trials that a report names.
const NAMED: usize = 32;

struct RunningTrial {
    thread: usize,
    agent: &'static str,
    case: Arc<str>,
}

static TRIALS: Mutex<Vec<RunningTrial>> = Mutex::new(Vec::new());

/// Lists the current thread's trial as running until dropped, so that a crash report can name it.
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
fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| ptr::from_ref(mark).addr())
}

/// The end of a sentence about a crash on `thread`: the trial that it ran, and the other trials.
fn describe_in_flight(thread: usize) -> String {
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
