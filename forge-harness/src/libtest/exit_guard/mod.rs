//! An agent shares its process with the harness. Its `process::exit(0)` would end the suite green,
//! and its stack overflow would end it without a word.
//!
//! The process guards itself. With a parent to watch it, a debugger would attach to the wrong
//! process, and `kill -9` would leave the run going on.

#![allow(unsafe_code, reason = "std has no hook on an exit or a crash")]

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

#[cfg(unix)]
use unix::install;
#[cfg(windows)]
use windows::install;

use forge_harness_gate::Verdict;

const EXITED: &str = "an agent or a task ended the process";

const OFF: u8 = 0;
const ARMED: u8 = 1;
const DYING: u8 = 2;
static STATE: AtomicU8 = AtomicU8::new(OFF);

/// Until it is dropped, the end of the process is an invalid run.
pub struct ExitGuard(());

impl ExitGuard {
    /// On Unix, `last_words` is told why the process ends and what was captured. It returns the text
    /// for standard error.
    pub fn arm(
        last_words: impl FnOnce(String, &str) -> String + Send + 'static,
    ) -> io::Result<Self> {
        install(last_words)?;
        STATE.store(ARMED, SeqCst);
        Ok(Self(()))
    }
}

impl Drop for ExitGuard {
    fn drop(&mut self) {
        disarm();
    }
}

/// Ends the process as an invalid run that is no agent's fault.
pub fn give_up() -> ! {
    disarm();
    std::process::exit(Verdict::Invalid.exit_code().into())
}

fn disarm() {
    // A crash that is being reported has the last word.
    while STATE.compare_exchange(ARMED, OFF, SeqCst, SeqCst) == Err(DYING) {
        thread::park();
    }
}

/// Whether the guard is responsible for the end of the process, which has begun.
fn start_dying() -> bool {
    STATE.compare_exchange(ARMED, DYING, SeqCst, SeqCst) != Err(OFF)
}

/// Says why the process ends without taking a lock or any memory.
fn say_briefly(mut stderr: &File, why: &str) {
    let _ = ["\nINVALID ", why, "\n"].map(|text| stderr.write_all(text.as_bytes()));
}
