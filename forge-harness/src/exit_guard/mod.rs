//! Makes the run invalid if the process ends before the verdict. An agent shares its process with
//! the harness, so its `process::exit(0)` would otherwise pass the suite, and its stack overflow
//! would end the run with no report.
//!
//! The process guards itself. Under a watching parent, a debugger would attach to the wrong
//! process, and `kill -9` would leave the run going.

#![allow(unsafe_code, reason = "std has no hook on an exit or a crash")]

mod in_flight;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::{
    fs::File,
    io::{self, Write},
    sync::atomic::{AtomicU8, Ordering::SeqCst},
    thread,
};

pub use in_flight::InFlight;
#[cfg(unix)]
use unix::install;
#[cfg(windows)]
use windows::install;

use forge_harness_gate::Verdict;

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
